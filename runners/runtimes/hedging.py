"""A sandbox that is slow to start is raced against one on another runtime. The agent runs once, in the winner."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from typing import Any

from everdict.schemas.results import ExecutionManifest
from runners.sandboxes.base import Sandbox

_LOOK_SEC = 0.25


class HedgedSandbox:
    """This stands in for whichever sandbox started first."""

    def __init__(
        self, first: Sandbox, duplicate: Callable[[float], Sandbox | None], started: Callable[[bool, float], None]
    ) -> None:
        """`duplicate` is asked, with the seconds so far, until it gives one. `started` learns whether that won."""
        self._winner, self._candidates = first, [first]
        self._duplicate, self._started = duplicate, started
        self._interrupted = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._winner, name)

    def interrupt(self) -> None:
        self._interrupted = True
        for sandbox in self._candidates[:]:
            sandbox.interrupt()

    def start(self) -> ExecutionManifest:
        began, first, threads = time.monotonic(), self._winner, ThreadPoolExecutor(3)
        original = threads.submit(first.start)
        starts = {original: first}
        try:
            while not wait([original], _LOOK_SEC).done and len(starts) == 1:
                if second := self._duplicate(time.monotonic() - began):
                    self._candidates.append(second)
                    if self._interrupted:
                        second.interrupt()
                    starts[threads.submit(second.start)] = second
            won = next((start for start in as_completed(starts) if start.exception() is None), original)
            self._winner = starts[won]
            execution = won.result()
        finally:
            for start, sandbox in starts.items():
                if sandbox is not self._winner:
                    sandbox.interrupt()
                    threads.submit(_remove, sandbox, start)
            threads.shutdown(wait=False)
        self._started(self._winner is not first, time.monotonic() - began)
        return execution


def _remove(loser: Sandbox, start: Future[ExecutionManifest]) -> None:
    wait([start])
    loser.stop()
