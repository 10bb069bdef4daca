"""A scorecard is owned by the servers' workers (""), or one embedded process, which alone has its secrets."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

from everdict.core.ids import new_id
from everdict.core.process import holding, is_held
from scorecards.models import Scorecard

_current = ""


def current() -> str:
    return _current


def _lock_file(owner_process: str) -> Path:
    return Path(settings.HOME_DIR, "locks", owner_process)


def is_alive(owner_process: str) -> bool:
    return not owner_process or is_held(_lock_file(owner_process))


@contextmanager
def own_scorecards() -> Iterator[None]:
    """While it lasts, the scorecards that this process starts or resumes are its alone."""
    global _current
    lock = _lock_file(new_id(20))
    lock.parent.mkdir(exist_ok=True)
    lock.touch()
    with holding(lock):
        _current = lock.name
        try:
            yield
        finally:
            _current = ""
            lock.unlink(missing_ok=True)


def is_interrupted(card: Scorecard) -> bool:
    return card.unfinished and (card.paused or not is_alive(card.owner_process))
