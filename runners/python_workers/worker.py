"""This is everdict's side of one worker process. A thread starts the process, and reads all that it says."""

import itertools
import os
import re
import select
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from everdict.core import limits
from runners.failures import TrialError
from runners.python_workers.endings import Ending, PendingCall, Printed
from runners.python_workers.everdict_worker.channel import Channel, Message
from runners.python_workers.template import Process
from runners.sandboxes.processes import Tail

_CHECK_SEC = 0.2
# A worker that does not answer an order to stop within this time is stuck in code that lets no other thread run.
_ANSWER_SEC = 2
_SEND_SEC = 30
_EXIT_SEC = 3
_DYING_CALL = re.compile(r" in everdict_call_(\d+)$", re.MULTILINE)
_WORKERS_FOLDER = re.compile(r'(?<=File ").*/worker-[0-9a-f]{20}/')
_OWN_FRAMES = re.compile(r'^  File ".*/everdict_worker/.*\n(?:  .*\n)*', re.MULTILINE)


class Worker:
    def __init__(self, start_process: Callable[[Sequence[int]], Process], on_blocking: Callable[[], None]) -> None:
        self.retired = False
        """It takes no further call."""
        self.names: Sequence[str] = ()
        """The function declares these of the offered names. They are known once the worker is ready."""
        self._on_blocking = on_blocking
        self._ready = threading.Event()
        self._error: TrialError | None = None
        self._process: Process | None = None
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._pending: dict[int, PendingCall] = {}
        self._gone = False
        self._suspect: int | None = None
        """This call said that it was ending the process, or was the reason to kill it."""
        self._stuck = self._has_leftovers = False
        self._stderr = Tail(limits.STDERR_BYTES)
        self._pipes: dict[int, str] = {}
        self._poller = select.poll()
        ours, theirs = socket.socketpair()
        ours.settimeout(_SEND_SEC)
        self._channel = Channel(ours)
        self._thread = threading.Thread(target=self._live, args=[start_process, theirs], daemon=True)
        self._thread.start()

    def await_ready(self, check: Callable[[], None]) -> None:
        while not self._ready.wait(_CHECK_SEC):
            check()
        if self._error:
            raise TrialError(self._error.failure.code, self._error.failure.message)

    def call(self, request: dict[str, Any], printed: Printed, timeout_sec: float, check: Callable[[], None]) -> Ending:
        """`check` raises to end the call early."""
        call_id, call = next(self._ids), PendingCall(printed)
        with self._lock:
            if self._gone:
                return Ending("lost", explained=True)
            self._pending[call_id] = call
        self._send(request | {"id": call_id})
        deadline = time.monotonic() + timeout_sec
        try:
            while not call.ended.wait(min(_CHECK_SEC, deadline - time.monotonic())):
                check()
                if time.monotonic() >= deadline:
                    return self._stop_late_call(call_id, call)
        except BaseException:
            self._order_stop(call_id)
            raise
        return call.ending

    def _order_stop(self, call_id: int) -> None:
        # What it was running may go on in a thread, so the process is replaced once its other calls have ended.
        self.retired = self._has_leftovers = True
        self._send({"stop": call_id})

    def _stop_late_call(self, call_id: int, call: PendingCall) -> Ending:
        self._order_stop(call_id)
        if not call.ended.wait(_ANSWER_SEC):
            self._stuck = True
            self.kill()
            call.ended.wait()
        elif call.ending.blocks_loop:
            self._suspect = call_id
            self.kill()
        return call.ending

    def _send(self, message: Message) -> None:
        try:
            self._channel.send(message)
        except TimeoutError:
            self._stuck = True
            self.kill()
        except OSError:
            # The process has died, and the reading thread ends its calls.
            pass

    def kill(self) -> None:
        with self._lock:
            if self._process and not self._gone:
                self._process.kill()

    def close(self) -> None:
        """Lets it run its exit handlers, unless a stopped call may still be running. It does not wait."""
        self.retired = True
        if self._has_leftovers:
            self.kill()
        with suppress(OSError):
            self._channel.connection.shutdown(socket.SHUT_WR)

    def await_end(self) -> None:
        self._thread.join(_EXIT_SEC)
        self.kill()
        self._thread.join(_EXIT_SEC)

    @property
    def has_ended(self) -> bool:
        return not self._thread.is_alive()

    def _live(self, start_process: Callable[[Sequence[int]], Process], theirs: socket.socket) -> None:
        try:
            self._start(start_process, theirs)
            if self._process:
                self._read_until_gone()
        finally:
            with self._lock:
                self.retired = self._gone = True
            self._ready.set()
            if self._process:
                self._end_pending_calls(self._process.remove())
            for pipe in self._pipes:
                os.close(pipe)
            self._channel.connection.close()

    def _start(self, start_process: Callable[[Sequence[int]], Process], theirs: socket.socket) -> None:
        ends = []
        try:
            for stream in ("stdout", "stderr"):
                pipe, end = os.pipe()
                ends.append(end)
                self._pipes[pipe] = stream
                self._poller.register(pipe, select.POLLIN)
            self._process = start_process([theirs.fileno(), *ends])
            self.names = self._process.template.names
            self._ready.set()
        except TrialError as error:
            self._error = error
        except OSError as error:
            self._error = TrialError("DRIVER_PROVISION_FAILED", f"Cannot start a worker: {error.strerror}.")
        finally:
            theirs.close()
            for end in ends:
                os.close(end)

    def _read_until_gone(self) -> None:
        channel = self._channel.connection.fileno()
        self._poller.register(channel, select.POLLIN)
        while True:
            ready = [descriptor for descriptor, _ in self._poller.poll()]
            # What a call printed is read before the news of its end. One read empties a pipe.
            for pipe in ready:
                if pipe != channel:
                    self._read_pipe(pipe)
            if channel in ready:
                messages = self._channel.receive()
                if messages is None:
                    return
                for message in messages:
                    self._take(message)

    def _read_pipe(self, pipe: int) -> None:
        """The process's own streams do not say which call printed, so they count only while it has one call."""
        chunk, stream = os.read(pipe, 1 << 20), self._pipes[pipe]
        if not chunk:
            self._poller.unregister(pipe)
        if stream == "stderr":
            self._stderr.add(chunk)
        calls = list(self._pending.values())
        if len(calls) == 1:
            calls[0].printed.tails[stream].add(chunk)

    def _take(self, message: Message) -> None:
        call = self._pending.get(message["id"])
        if call is None:
            return
        if message["kind"] == "printed":
            call.printed.tails[message["stream"]].add(message["text"].encode(errors="replace"))
        elif message["kind"] == "blocking":
            self._on_blocking()
        elif message["kind"] == "dying":
            self._suspect = message["id"]
        else:
            if message["kind"] == "needs_own_process":
                self.retired = self._has_leftovers = True
            with self._lock:
                del self._pending[message["id"]]
            call.end(Ending.of(message))

    def _end_pending_calls(self, code: int) -> None:
        _, fatal, stack = self._stderr.text().rpartition("Fatal Python error")
        stack = _WORKERS_FOLDER.sub("", stack)
        named = _DYING_CALL.search(stack) if fatal else None
        culprit = int(named[1]) if named else self._suspect
        if culprit is None and len(self._pending) == 1 and (self._stuck or not self._has_leftovers):
            [culprit] = self._pending
        for call_id, call in self._pending.items():
            if call_id != culprit:
                call.end(Ending("lost", explained=culprit is not None))
            elif self._stuck:
                call.end(Ending("stopped"))
            else:
                call.end(Ending("died", code=code, traceback=_OWN_FRAMES.sub("", fatal + stack) if fatal else ""))
