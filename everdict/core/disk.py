"""When the disk is full or read-only, a server waits until it has room, but an embedded command says so and stops."""

import errno
import logging
import os
import sqlite3
from pathlib import Path

from everdict.core.home import home_path
from everdict.errors import CannotWrite

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_SQLITE_FAULTS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY")


def disk_fault(error: BaseException | None) -> CannotWrite | None:
    """Returns what to tell the user if the disk is the cause of this error, however it was wrapped."""
    while error is not None:
        if isinstance(error, CannotWrite):
            return error
        if isinstance(error, OSError) and (error.errno in _NO_ROOM or _is_denied_in_home(error)):
            # A write to an open file fails without its name.
            likely_place = f"the data folder {home_path()}" if _is_full(home_path()) else "a file"
            return _cannot_write(error.filename or likely_place, str(error.strerror))
        if isinstance(error, sqlite3.Error) and (reason := _why_sqlite_cannot_write(error)):
            return _cannot_write(f"the data folder {home_path()}", reason)
        error = error.__cause__
    return None


def require_room(folder: str | Path) -> None:
    if _is_full(folder):
        raise _cannot_write(folder, os.strerror(errno.ENOSPC))


def _cannot_write(place: object, reason: str) -> CannotWrite:
    return CannotWrite(f"Cannot write to {place}: {reason}. Free some space there, or make it writable.")


def _is_denied_in_home(error: OSError) -> bool:
    return isinstance(error, PermissionError) and Path(str(error.filename)).is_relative_to(home_path())


def _is_full(folder: str | Path) -> bool:
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    # Root may use the blocks that are kept from others, and some file systems report no size.
    free_blocks = disk.f_bfree if os.geteuid() == 0 else disk.f_bavail
    return disk.f_blocks > 0 and free_blocks == 0


def _why_sqlite_cannot_write(error: sqlite3.Error) -> str | None:
    name = getattr(error, "sqlite_errorname", "")
    if not name.startswith((*_SQLITE_FAULTS, "SQLITE_CANTOPEN")):
        return None
    # SQLite's own words, such as "disk I/O error", seldom name the cause.
    if not os.access(home_path(), os.W_OK):
        return "It is read-only"
    if _is_full(home_path()):
        return os.strerror(errno.ENOSPC)
    return str(error) if name.startswith(_SQLITE_FAULTS) else None


class DiskWatch(logging.Filter):
    """Carries a fault from an embedded command's worker threads to the thread that waits for them.

    Workers log each error that they outlive, so it also filters the log, where one message replaces their tracebacks.
    """

    started = False
    _fault: CannotWrite | None = None

    def start(self) -> None:
        self.started = True
        for handler in logging.getLogger().handlers:
            handler.addFilter(self)

    def note(self, error: BaseException | None) -> bool:
        """Remembers a fault of the disk, and returns whether this error will stop the command."""
        fault = disk_fault(error) if self.started else None
        self._fault = fault or self._fault
        return fault is not None

    def filter(self, record: logging.LogRecord) -> bool:
        if getattr(record, "status_code", None) == CannotWrite.status:
            return False
        mentioned = [*(record.exc_info or ()), *(record.args or ())]
        return not any(self.note(item) for item in mentioned if isinstance(item, BaseException))

    def raise_noted(self, advice: str) -> None:
        fault, self._fault = self._fault, None
        if fault:
            raise CannotWrite(f"{fault.message} {advice}")


disk_watch = DiskWatch()
