"""This module speaks HTTP to a port inside a sandbox."""

from collections.abc import Callable
from typing import Any

import httpcore2

from everdict.outbound.addresses import AddressPolicy
from everdict.outbound.http import Outbound
from runners.failures import TrialError
from runners.sandboxes.base import Connection


def http_inside(dial: Callable[[int], Connection]) -> Outbound:
    """Returns a client that reaches nothing but the loopback of whatever `dial` opens."""

    def tunnel(port: int) -> httpcore2.NetworkStream:
        try:
            return _Dialled(dial(port))
        except (TrialError, OSError) as error:
            raise httpcore2.ConnectError(str(error)) from error

    return Outbound(AddressPolicy(), tunnel=tunnel)


class _Dialled(httpcore2.NetworkStream):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        try:
            self._connection.settimeout(timeout)
            return self._connection.recv(max_bytes)
        except (TimeoutError, BlockingIOError):
            raise httpcore2.ReadTimeout from None
        except OSError as error:
            raise httpcore2.ReadError(str(error)) from error

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        try:
            self._connection.settimeout(timeout)
            while buffer:
                buffer = buffer[self._connection.send(buffer) :]
        except OSError as error:
            raise httpcore2.WriteError(str(error)) from error

    def close(self) -> None:
        self._connection.close()

    def get_extra_info(self, info: str) -> Any:
        """The pool asks `is_readable` of an idle connection, and drops it if so, so nothing that is read is lost."""
        if info != "is_readable":
            return None
        try:
            self.read(1, 0)
        except httpcore2.NetworkError:
            return True
        except httpcore2.ReadTimeout:
            return False
        return True
