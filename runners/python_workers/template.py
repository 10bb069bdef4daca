"""A template is a process that has imported the function. It forks workers or, if that is unsafe, becomes one."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from everdict.core import limits
from everdict.core.ids import new_id
from everdict.core.text import decode_output
from everdict.schemas.scorecards import UNUSABLE
from runners.failures import TrialError
from runners.python_workers.everdict_worker.channel import Channel, Message
from runners.python_workers.program import HOME, Function
from runners.sandboxes.base import File, Requirements
from runners.sandboxes.local import LocalSandbox
from runners.sandboxes.processes import MARK


class Recipe(NamedTuple):
    """This holds all that is needed to start a template."""

    function: Function
    interpreter: str
    files: Sequence[File]
    env: Mapping[str, str]
    import_sec: float


class Process(NamedTuple):
    """This is a worker's process, which leads a group of its own."""

    pid: int
    template: "Template"
    folder: LocalSandbox | None
    """A template that became a worker keeps its own folder."""

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)

    def remove(self) -> int:
        """Ends it and all that it started, and returns its exit code as a shell would give it."""
        self.kill()
        if self.folder is None:
            code = self.template.close()
        else:
            code = self.template.wait_for(self.pid)
            self.folder.stop()
        return 128 - code if code < 0 else code


def _new_folder() -> LocalSandbox:
    folder = LocalSandbox(f"worker-{new_id(20)}", Requirements())
    folder.start()
    return folder


class Template:
    is_importing = True
    forks = False
    names: Sequence[str] = ()
    """The function declares these of the offered names."""

    def __init__(self, recipe: Recipe) -> None:
        """Starts the import, and does not wait for it."""
        self._recipe = recipe
        self._asking = threading.Lock()
        self._folder = _new_folder()
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        ours, theirs = socket.socketpair()
        self._channel = Channel(ours)
        try:
            self._folder.put(recipe.files)
            self._process = self._spawn(theirs.fileno())
        except TrialError:
            self._release()
            raise
        finally:
            theirs.close()

    def _spawn(self, descriptor: int) -> "subprocess.Popen[bytes]":
        recipe, folder = self._recipe, self._folder.workdir
        try:
            return subprocess.Popen(
                recipe.function.command(recipe.interpreter, str(HOME), "template", str(descriptor)),
                stdin=subprocess.DEVNULL,
                stdout=self._printed,
                stderr=self._printed,
                pass_fds=[descriptor],
                cwd=folder,
                env=self._folder.variables(recipe.env, folder),
                start_new_session=True,
            )
        except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
            raise TrialError(UNUSABLE, f"The interpreter {recipe.interpreter} cannot run: {error.strerror}.") from None
        except OSError as error:
            raise TrialError("DRIVER_PROVISION_FAILED", f"Cannot start a process: {error.strerror}.") from None

    def await_import(self) -> None:
        """Raises TrialError, and is then closed, if the function cannot be used."""
        target, seconds = self._recipe.function.target, self._recipe.import_sec
        self._channel.connection.settimeout(seconds)
        try:
            reply = self._receive()
        except TimeoutError:
            reply = {"problem": f"Importing {target} did not end within {seconds:g} s."}
        if reply is None:
            self._printed.seek(max(self._printed.seek(0, os.SEEK_END) - limits.DETAIL_CHARS, 0))
            printed = decode_output(self._printed.read())
            reply = {"problem": f"{self._recipe.interpreter} ended while it imported {target}.\n\n{printed}".rstrip()}
        if "problem" in reply:
            self.close()
            raise TrialError(UNUSABLE, reply["problem"])
        self._channel.connection.settimeout(None)
        self.forks, self.names = reply["forks"], reply["names"]
        self.is_importing = False

    def start_worker(self, descriptors: Sequence[int]) -> Process:
        """`descriptors` become the worker's socket, standard output and standard error."""
        if not self.forks:
            self._ask({}, descriptors, has_reply=False)
            return Process(self._process.pid, self, None)
        folder = _new_folder()
        reply = self._ask(
            {"folder": folder.workdir, "variables": {"PWD": folder.workdir, MARK: folder.workdir}}, descriptors
        )
        if reply is None:
            folder.stop()
            raise TrialError("SANDBOX_DIED", "The process that had imported the function has died.")
        return Process(reply["pid"], self, folder)

    def wait_for(self, pid: int) -> int:
        reply = self._ask({"wait": pid})
        return int(reply["code"]) if reply else -signal.SIGKILL

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def _ask(self, order: Message, descriptors: Sequence[int] = (), *, has_reply: bool = True) -> Message | None:
        with self._asking, suppress(OSError):
            socket.send_fds(self._channel.connection, [json.dumps(order).encode()], descriptors)
            return self._receive() if has_reply else None
        return None

    def _receive(self) -> Message | None:
        while (messages := self._channel.receive()) == []:
            pass
        return messages[0] if messages else None

    def kill(self) -> None:
        if self._process.returncode is None:
            Process(self._process.pid, self, None).kill()

    def close(self) -> int:
        self.kill()
        code = self._process.wait()
        self._release()
        return code

    def _release(self) -> None:
        self._channel.connection.close()
        self._printed.close()
        self._folder.stop()
