"""This is what a batcher knows of its queue's work. Trials and judgments are claimed and leased alike."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol

from django.db.models import Q

from scorecards.queue.ledger import Ledger


class Leased(Protocol):
    @property
    def lease(self) -> str: ...


class Task(Protocol):
    """A task works on one claim. `run` gives a result that has the claim, or None if it was interrupted."""

    @property
    def claim(self) -> Leased: ...

    def run(self) -> Any: ...

    def interrupt(self, *, leave_running: bool = False) -> None: ...


class Work(ABC):
    """Work is a process's share of a scorecard's queue. Methods that take the ledger run under the scorecard's lock."""

    is_open: Q
    """This holds for the scorecard for as long as this work may go on."""
    metered = False
    """Each claim must see all the spending before it, so none is made ahead of need."""
    held_back = False
    """A limit allows no further claim just now."""

    @abstractmethod
    def start(self, claim: Any) -> Task: ...

    @abstractmethod
    def held(self, ledger: Ledger) -> set[str | None]:
        """Returns the leases that are still this worker's."""

    @abstractmethod
    def hand_in(self, ledger: Ledger, results: list[Any], unstarted: list[Any], interrupted: list[Any]) -> None: ...

    @abstractmethod
    def renew(self, ledger: Ledger, leases: list[str]) -> None: ...

    @abstractmethod
    def claim(self, ledger: Ledger, count: int, in_hand: set[str]) -> Sequence[Leased]: ...

    @abstractmethod
    def expects_more(self, ledger: Ledger) -> bool:
        """Says whether a slot that got nothing should wait a moment and ask again."""

    def needs_sync(self) -> bool:
        """Says whether it has news for other workers, though no result is waiting."""
        return False

    def after_sync(self) -> None:  # noqa: B027
        """Runs once the sync's transaction has committed."""

    def tend(self, running: Sequence[Any]) -> None:  # noqa: B027
        """Runs on each of the heartbeat's rounds."""

    def close(self) -> None:  # noqa: B027
        """Runs when the batcher is put away."""
