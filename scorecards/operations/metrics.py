"""Prometheus metrics are read from the database, so every server gives the same, and none names a tenant."""

import math
from collections.abc import Iterator

from django.db.models import Count
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from scorecards.lifecycle.outbox import failing
from scorecards.models import Schedule
from scorecards.models.operations import StuckTrial
from scorecards.operations import backlog

_BY_QUEUE = {
    "waiting": "Trials or judgments that have not started.",
    "running": "Trials or judgments that a worker holds.",
    "demand": "How many could run at once, given each scorecard's concurrency. Scale workers on this.",
    "workers": "Worker processes that were heard from lately.",
    "threads": "What those workers can run at once.",
}


class FleetMetrics(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        cards = backlog.unfinished()
        queues = backlog.queues(cards)
        for name, meaning in _BY_QUEUE.items():
            yield _by(f"queue_{name}", meaning, "queue", {queue.name: getattr(queue, name) or 0 for queue in queues})
        paused = sum(card.paused for card in cards)
        states = {"active": len(cards) - paused, "paused": paused}
        yield _by("scorecards_unfinished", "Scorecards with work left.", "state", states)
        owed = backlog.owed()
        kinds = dict.fromkeys(("analysis", "export", "webhook", "watch"), 0)
        kinds |= dict(owed.values_list("kind").annotate(Count("pk")).order_by())
        yield _by("outbox_owed", "Effects that are not yet delivered.", "kind", kinds)
        tick = backlog.seconds_since_tick()
        for name, meaning, value in (
            ("outbox_failing", "Owed effects whose last attempt failed.", failing(owed).count()),
            (
                "trials_stuck",
                "Trials that nothing took back, or that lose their workers.",
                StuckTrial.objects.count(),
            ),
            ("schedules_late", "Schedules that are over a minute late.", Schedule.objects.late().count()),
            ("beat_age_seconds", "Since a control worker got a tick from beat.", math.inf if tick is None else tick),
        ):
            yield GaugeMetricFamily(f"everdict_{name}", meaning, value)


def _by(name: str, meaning: str, label: str, values: dict[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"everdict_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
