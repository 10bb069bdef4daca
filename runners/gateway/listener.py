"""A process has one gateway port, on its loopback. The token in a request's path says whose call it is."""

import logging
import select
import socket
import threading
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

logger = logging.getLogger(__name__)
_BACKLOG = 4096
_starting = threading.Lock()


class Listener:
    def __init__(self) -> None:
        self.callers: dict[str, Any] = {}
        """This maps each token that is in force to its Caller."""
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=_BACKLOG)
        self.port: int = self._socket.getsockname()[1]
        self._loop: AbstractEventLoop | None = None
        threading.Thread(target=self._serve, name="gateway", daemon=True).start()

    def _serve(self) -> None:
        # Importing the server takes a third of a second, which an agent that calls no model should not pay.
        waiting = select.poll()
        waiting.register(self._socket, select.POLLIN)
        waiting.poll()
        import asyncio
        from importlib import import_module

        self._loop = asyncio.new_event_loop()
        try:
            server = import_module("runners.gateway.server")
            self._loop.run_until_complete(server.serve(self._socket, self.callers, _BACKLOG))
        except Exception:
            logger.exception("The model gateway has stopped.")
            self._socket.close()

    def run(self, action: Callable[[], None]) -> None:
        """Runs `action` on the gateway's thread, between two of its steps, and waits for it."""
        from concurrent.futures import Future

        done: Future[None] = Future()

        def run_there() -> None:
            try:
                action()
                done.set_result(None)
            except Exception as error:
                done.set_exception(error)

        assert self._loop
        self._loop.call_soon_threadsafe(run_there)
        done.result()


@cache
def _listener() -> Listener:
    return Listener()


def listener() -> Listener:
    with _starting:
        return _listener()
