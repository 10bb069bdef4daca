"""A gate makes one live call for each endpoint, model and key, so that a dead key or a retired model cannot pass."""

import threading
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from runners.reuse.requests import Request

LockT = TypeVar("LockT")
_VALID_SEC = 3600


class LiveChecks:
    """This holds what a gate's live calls in this process have shown. Any call that succeeds serves as a check."""

    def __init__(self) -> None:
        self.stopped_because: str | None = None
        """Once this is set, the agent's replies are no longer reused."""
        self._versions: dict[tuple[str, ...], set[str]] = {}
        self._heard_at: dict[tuple[str, ...], float] = {}
        self._locks: dict[object, Any] = {}
        self._guard = threading.Lock()

    def lock_for(self, request: Request, new_lock: Callable[[], LockT]) -> LockT:
        """Whoever holds it makes the check, and the others wait for what that shows."""
        with self._guard:
            lock: LockT = self._locks.setdefault((request.check_key, new_lock), new_lock())
        return lock

    def is_due(self, request: Request) -> bool:
        heard_at = self._heard_at.get(request.check_key)
        return heard_at is None or time.monotonic() - heard_at > _VALID_SEC

    def note_reply(self, request: Request, version: str) -> None:
        with self._guard:
            self._versions[request.check_key] = {*self._versions.get(request.check_key, ()), version}
            self._heard_at[request.check_key] = time.monotonic()

    def note_failed_check(self, request: Request) -> None:
        with self._guard:
            self._versions.pop(request.check_key, None)
            self._heard_at[request.check_key] = time.monotonic()

    def objection(self, request: Request, recorded_version: str) -> str | None:
        """Returns why a reply that this model version gave may not be reused."""
        versions = self._versions.get(request.check_key)
        if not versions:
            return f"The live check of {request.model} failed, so its calls were live."
        if others := versions - {recorded_version}:
            return (
                f"Reuse ended, since {request.model} now answers as {min(others) or 'an unnamed model'}, "
                f"and the recorded replies are from {recorded_version or 'an unnamed model'}."
            )
        return None


_creating = threading.Lock()


def checks_of(candidate_id: str) -> LiveChecks:
    """A gate's extra trials are scorecards of their own, and share their candidate's checks."""
    with _creating:
        return _checks_of(candidate_id)


@lru_cache(maxsize=256)
def _checks_of(candidate_id: str) -> LiveChecks:
    return LiveChecks()
