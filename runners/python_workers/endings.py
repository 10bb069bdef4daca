"""This module holds what everdict knows of one call of the function, while it runs and once it has ended."""

import threading
from typing import Any, Literal, NamedTuple

from everdict.core import limits
from runners.sandboxes.base import Output
from runners.sandboxes.processes import Tail


class Ending(NamedTuple):
    kind: Literal["returned", "unreadable", "raised", "exited", "stopped", "died", "lost", "needs_own_process"]
    """A call `died` if it ended its process, and is `lost` if something else did."""
    ms: float | None = None
    text: str | None = None
    json: str | None = None
    problem: str = ""
    error: str = ""
    code: int = 0
    traceback: str = ""
    held_up_sec: float = 0
    blocks_loop: bool = False
    explained: bool = False
    """It is known which other call ended the process."""

    @classmethod
    def of(cls, message: dict[str, Any]) -> "Ending":
        return cls(**{name: value for name, value in message.items() if name != "id"})


class Printed:
    """This keeps the end of what a call prints. Any thread may read it."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.tails = {"stdout": Tail(limits.LOG_BYTES), "stderr": Tail(limits.STDERR_BYTES)}

    def output(self) -> Output:
        return Output(*(tail.end(limits.LOG_BYTES) for tail in self.tails.values()))


class PendingCall:
    ending: Ending

    def __init__(self, printed: Printed) -> None:
        self.printed = printed
        self.ended = threading.Event()

    def end(self, ending: Ending) -> None:
        self.ending = ending
        self.ended.set()
