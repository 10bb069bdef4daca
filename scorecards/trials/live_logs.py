"""This module stores what running agents have printed, so a server can show it without reaching their sandboxes."""

import json
import time

from runners.sandboxes.base import Output
from scorecards.models import Run
from scorecards.trials.attempt import Attempt

_EVERY_SEC = 1.0
_RUNS_PER_SEC = 50


class LiveLogs:
    def __init__(self, worker: str) -> None:
        self._worker = worker
        self._stored: dict[str, Output] = {}
        self._due_at = 0.0

    def publish(self, running: list[Attempt]) -> None:
        """A run is stored from its second round on, so a quick one costs nothing."""
        if time.monotonic() < self._due_at:
            return
        stored, written = {}, 0
        for attempt in running:
            run_id = attempt.claim.run_id
            stored[run_id] = output = attempt.output() if run_id in self._stored else Output()
            if output != self._stored.get(run_id, output):
                mine = Run.objects.filter(pk=run_id, status="running", worker=self._worker)
                written += mine.update(log=json.dumps(output._asdict()))
        self._stored, self._due_at = stored, time.monotonic() + max(_EVERY_SEC, written / _RUNS_PER_SEC)
