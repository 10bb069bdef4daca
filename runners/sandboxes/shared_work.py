"""Slow work that many trials wait for, such as pulling an image, is done once, and each wait can be interrupted."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

ResultT = TypeVar("ResultT")


class SharedWork(Generic[ResultT]):
    """This keeps the latest `most` results. A failure is not kept, so a retry does the work again."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._futures: dict[Hashable, Future[ResultT]] = {}
        self._lock = threading.Lock()

    def result(self, key: Hashable, work: Callable[[], ResultT], check: Callable[[], None], seconds: float) -> ResultT:
        """`check` raises to end the wait early. After `seconds` it ends with TimeoutError."""
        with self._lock:
            future = self._futures.pop(key, None)
            if future is None or (future.done() and future.exception()):
                future = Future()
                threading.Thread(target=_fulfil, args=[future, work], daemon=True).start()
            self._futures[key] = future
            if len(self._futures) > self._most:
                del self._futures[next(iter(self._futures))]
        deadline = time.monotonic() + seconds
        while not wait([future], 0.1).done and time.monotonic() < deadline:
            check()
        return future.result(0)


def _fulfil(future: Future[ResultT], work: Callable[[], ResultT]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
