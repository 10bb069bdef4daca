"""A sync call often runs async code, as `run_sync` does in several frameworks.

An async client works only on the loop that it first met, so such calls share the worker's loop. Each call's thread gets
a stand-in for it as its default loop.
"""

from __future__ import annotations

import asyncio
import threading
from typing import Any, NoReturn

from .calls import Call, NeedsOwnProcess


class BorrowedLoop(asyncio.AbstractEventLoop):
    def __init__(self, shared: asyncio.AbstractEventLoop, call: Call) -> None:
        self._shared, self._call = shared, call
        self._may_go_on: threading.Event | None = None

    def create_task(self, coro: Any, **options: Any) -> Any:
        """A task must not start before its loop is run, and its maker may still use it. So the shared loop waits."""
        if threading.current_thread() is not self._call.thread:
            self.refuse()
        if self._may_go_on is None:
            waits, may_go_on = threading.Event(), threading.Event()
            self._may_go_on = may_go_on

            def wait() -> None:
                waits.set()
                may_go_on.wait()

            self._shared.call_soon_threadsafe(wait)
            waits.wait()
        return self._shared.create_task(coro, **options)

    def give_back(self) -> None:
        if self._may_go_on:
            self._may_go_on.set()
            self._may_go_on = None

    def run_until_complete(self, future: Any) -> Any:
        async def outcome() -> tuple[Any, BaseException | None]:
            self._call.task = future if asyncio.isfuture(future) else asyncio.current_task()  # type: ignore[assignment]
            try:
                return await future, None
            except BaseException as error:
                return None, error

        ending = asyncio.run_coroutine_threadsafe(outcome(), self._shared)
        self.give_back()
        value, error = ending.result()
        if error:
            raise error
        return value

    def is_running(self) -> bool:
        return False

    def is_closed(self) -> bool:
        return False

    def close(self) -> None:
        """The shared loop stays open for the other calls."""

    async def shutdown_asyncgens(self) -> None:
        """The shared loop's generators are other calls' too."""

    def refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        self._call.end("needs_own_process")
        raise NeedsOwnProcess


# Whatever else a call wants of its loop, it can have in a process of its own.
for _name in vars(asyncio.AbstractEventLoop).keys() - vars(BorrowedLoop).keys():
    if not _name.startswith("_"):
        setattr(BorrowedLoop, _name, BorrowedLoop.refuse)
