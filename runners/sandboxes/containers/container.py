"""This module defines what an engine must provide for one sandbox."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from runners.failures import TrialError

INSTALLATION_LABEL = "everdict.installation"
SANDBOX_LABEL = "everdict.sandbox"
GROUP_SUFFIX = "-group"
STDOUT = 1

Pause = Callable[[float], None]
"""A pause sleeps, and raises Interrupted as soon as the sandbox is."""


def container_name(sandbox_id: str) -> str:
    return f"everdict-{sandbox_id}"


class Unreachable(TrialError):
    """A connection failed, which says nothing yet about the container."""

    def __init__(self, message: str) -> None:
        super().__init__("DRIVER_PROVISION_FAILED", message)


class Started(NamedTuple):
    image: str
    digest: str | None
    command: tuple[str, ...] = ()
    """This is the image's own command, if the engine tells."""


class Taken(TrialError):
    """Another worker has started a container of this name."""

    def __init__(self, started: Started) -> None:
        super().__init__("DRIVER_PROVISION_FAILED", "The container exists already.")
        self.started = started


class Stream(ABC):
    """These are the standard streams of a process in a container.

    One thread may send while another receives. Methods raise Unreachable.
    """

    @abstractmethod
    def send(self, data: bytes) -> None: ...

    @abstractmethod
    def receive(self, wait_sec: float) -> tuple[int, bytes] | None:
        """Returns a stream's number, such as STDOUT, and some of its bytes, or None if nothing came in time."""

    @abstractmethod
    def close(self) -> None: ...


class Container(ABC):
    """A container's name follows from the sandbox's id, so any worker can find it. Its methods raise TrialError."""

    driver: str

    @abstractmethod
    def start(self, command: list[str], pause: Pause) -> Started:
        """Returns once `command` runs, with a standard input that stays open between connections."""

    @abstractmethod
    def connect(self) -> Stream: ...

    @abstractmethod
    def execute(self, argv: list[str]) -> Stream:
        """Starts another process, whose standard input ends when the stream is closed."""

    @abstractmethod
    def address(self) -> str:
        """Returns the address at which the other containers of its group reach it."""

    @abstractmethod
    def require_alive(self) -> None:
        """Raises the reason for its end, or Unreachable if the engine cannot say."""

    def has_ended(self) -> bool:
        """Returns True only if it will never run again. An engine that cannot be reached does not say so."""
        try:
            self.require_alive()
        except TrialError as error:
            return not isinstance(error, Unreachable)
        return False

    def read_unlogged(self, script: str, most: int, pause: Pause) -> bytes | None:
        """Returns what a script prints, by a way that no log records, or None if the first process is such a way."""
        return None

    @abstractmethod
    def remove(self) -> None: ...
