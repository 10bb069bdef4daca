"""This module captures what local processes print, and kills those that left their process group, as daemons do.

Each process carries its sandbox's folder in its environment, as its mark.
"""

import ctypes
import os
import select
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache

from everdict.core.text import decode_output

_READ_BYTES = 1 << 16
MARK = "EVERDICT_SANDBOX"
_PR_SET_CHILD_SUBREAPER = 36
_PATIENCE_SEC = 5
_NO_ID_IS_REUSED_SEC = 1


class Tail:
    """A tail keeps the end of a stream, in bounded memory."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._kept = bytearray()
        self.cut = False

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        if len(self._kept) > self._most:
            del self._kept[: -self._most]
            self.cut = True

    def text(self) -> str:
        return decode_output(self._kept) if self._kept else ""

    def end(self, most: int) -> str:
        """Returns the last bytes as text. It decodes a copy, so another thread may add meanwhile."""
        return decode_output(self._kept[-most:])


class PipeReader:
    def __init__(self, tails: dict[int, Tail]) -> None:
        self.tails = tails
        self._poller = select.poll()
        for pipe in tails:
            self._poller.register(pipe, select.POLLIN)

    def read(self, wait_sec: float) -> bool:
        ready = self._poller.poll(max(wait_sec, 0) * 1000)
        for pipe, events in ready:
            if events & select.POLLIN and (chunk := os.read(pipe, _READ_BYTES)):
                self.tails[pipe].add(chunk)
            else:
                self._poller.unregister(pipe)
                del self.tails[pipe]
                os.close(pipe)
        return bool(ready)

    def drain(self) -> None:
        """Reads what the pipes already hold. The bound is for a background process that never stops writing."""
        for _ in range(32):
            if not (self.tails and self.read(0)):
                return

    def close(self) -> None:
        for pipe in self.tails:
            os.close(pipe)


def kill_marked(
    is_target: Callable[[str], bool],
    candidates: Callable[[], Iterable[int]] | None = None,
    *,
    folder_marks: bool = False,
) -> None:
    """Kills the processes whose mark is a target, with their descendants, until a look finds none.

    An unmarked process has the mark "". Without `candidates`, every process on the machine is one.
    With `folder_marks`, an unmarked one's working folder stands in, unless it has a terminal and so is a person's.
    """
    import psutil

    deadline = time.monotonic() + _PATIENCE_SEC
    while time.monotonic() < deadline:
        targets = []
        for pid in (candidates or psutil.pids)():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                mark = process.environ().get(MARK, "")
                if folder_marks and not mark and not process.terminal():
                    mark = process.cwd()
                if is_target(mark) and process.status() != psutil.STATUS_ZOMBIE:
                    targets += [process, *process.children(recursive=True)]
        if not targets:
            return
        for process in targets:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.002)


class NewProcesses:
    """This lists the processes that may have started after it. Reading every one's mark would dwarf a short trial."""

    def __init__(self) -> None:
        import psutil

        self._pids = psutil.pids
        self._until = time.monotonic() + _NO_ID_IS_REUSED_SEC
        self._known = set(self._pids())

    def __call__(self) -> Iterable[int]:
        pids = self._pids()
        return set(pids) - self._known if time.monotonic() < self._until else pids


class Subreaper:
    """On Linux a process can inherit its descendants' orphans. One read then tells whether a trial left any."""

    def __init__(self) -> None:
        self._list = os.open(f"/proc/self/task/{os.getpid()}/children", os.O_RDONLY)
        self._session = os.getsid(0)
        if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
            raise OSError("cannot become a subreaper")

    def living(self) -> list[int]:
        """Returns the living orphans and reaps the rest. Orphans go to the main thread, which never runs a sandbox."""
        living = []
        for pid in map(int, os.pread(self._list, 1 << 16, 0).split()):
            with suppress(ProcessLookupError, ChildProcessError):
                if os.getsid(pid) != self._session and not os.waitpid(pid, os.WNOHANG)[0]:
                    living.append(pid)
        return living


_adopting = False


def adopt_orphans() -> None:
    """Takes every detached child for an agent's from now on, so only a process that is all everdict's may call it."""
    global _adopting
    _adopting = True


@cache
def subreaper() -> Subreaper | None:
    with suppress(OSError):
        return Subreaper() if _adopting else None
    return None
