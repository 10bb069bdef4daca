"""A runner leases trials one by one, but keeps one harness for a scorecard, so that its workers stay warm."""

import threading
import time
from collections.abc import Collection

from runners.harnesses.base import Harness

_LINGER_SEC = 10


class OpenHarnesses:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._harnesses: dict[tuple[str, str], Harness] = {}
        self._used_at: dict[str, float] = {}

    def shared(self, harness: Harness) -> Harness:
        """Returns the one that is open for the same scorecard and secrets, which is this one if it is the first."""
        context = harness.context
        with self._lock:
            self._used_at[context.scorecard_id] = time.monotonic()
            return self._harnesses.setdefault((context.scorecard_id, context.secrets_seal), harness)

    def close_unused(self, in_use: Collection[str], linger_sec: float = _LINGER_SEC) -> None:
        """`in_use` names the scorecards of which the runner holds a trial."""
        with self._lock:
            now = time.monotonic()
            self._used_at |= dict.fromkeys(in_use, now)
            self._used_at = {card: used_at for card, used_at in self._used_at.items() if now - used_at < linger_sec}
            unused = [self._harnesses.pop(key) for key in list(self._harnesses) if key[0] not in self._used_at]
        for harness in unused:
            harness.close()
