"""This module runs a sandbox in a container, on any engine."""

import logging
import math
import posixpath
import secrets
import socket
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from importlib.resources import files as package_files
from typing import NamedTuple

from everdict.core import limits
from everdict.core.text import decode_output
from everdict.outbound.addresses import AddressPolicy
from everdict.schemas.results import ExecutionManifest
from runners.failures import Interrupted, TrialError
from runners.sandboxes.base import Connection, Exit, File, Output, Requirements, Sandbox
from runners.sandboxes.containers.container import Container, Started
from runners.sandboxes.containers.relay import Relay
from runners.sandboxes.containers.shell import LOOP, Shell, quote, write_requests
from runners.sandboxes.containers.tunnel import dial

logger = logging.getLogger(__name__)

_SUPERVISOR = "\n".join(
    line.strip()
    for line in package_files(__package__).joinpath("supervisor.sh").read_text().splitlines()
    if line.strip() and not line.strip().startswith("#")
)
_AGENT = "agent"
# The relays are kept by the port that they lead to, and the proxy has none.
_PROXY = 0
_RELAY_ENDED = "The relay that carries the container's requests has ended."
_KILLED = 137
_POLL_SEC = 1.0
_LONGEST_LOG_DELAY_SEC = 10
_FLOOD_BYTES = 32 * limits.MIB


class _Status(NamedTuple):
    code: int | None
    elapsed_sec: float
    out_of_memory: bool
    printed: bool


class ContainerSandbox(Sandbox):
    started: Started

    def __init__(
        self,
        container: Container,
        requirements: Requirements,
        stop: threading.Event | None = None,
        policy: AddressPolicy | None = None,
    ) -> None:
        """`policy` says which addresses the hosts of an allowlist may have."""
        self._policy = policy or AddressPolicy()
        self._relays: dict[int, Relay] = {}
        self._container = container
        self._requirements = requirements
        self._interrupted = stop or threading.Event()
        self._shell = Shell(container, secrets.token_hex(16), self._pause)
        self._may_exist = False
        self._command = ""
        self._output = Output()
        self.workdir = self.scratch = ""

    def start(self) -> ExecutionManifest:
        self._may_exist = True
        self.started = self._container.start(["/bin/sh", "-c", LOOP], self._pause)
        image, digest = self.started.image, self.started.digest
        folders = quote(self._requirements.workdir or "/tmp/everdict-work", *self._requirements.folders)
        code, printed = self._shell.ask(f'[ -n "$ed_dir" ] || eval {quote(_SUPERVISOR)}; ed_open {folders}')
        if code:
            message = f"The image {image} needs `mkdir`, and a /tmp and a working directory that its user can write."
            raise TrialError("IMAGE_UNUSABLE", message, decode_output(printed))
        self.scratch, self.workdir = decode_output(printed).split("\n", 1)
        self.handle = {"key": self._shell.key, "workdir": self.workdir, "scratch": self.scratch}
        return ExecutionManifest(
            os="linux",
            os_resolved="declared" if self._requirements.os else "defaulted",
            driver=self._container.driver,
            image=image,
            image_digest=digest,
        )

    def attach(self, handle: dict[str, str]) -> bool:
        self._may_exist, self._command = True, _AGENT
        self.handle, self._shell.key = handle, handle["key"]
        self.workdir, self.scratch = handle["workdir"], handle["scratch"]
        has_agent = self._shell.ask("ed_has_agent")[0] == 0
        self._proxy_variables()
        return has_agent

    def put(self, files: Iterable[File]) -> None:
        for script, payload in write_requests(files, self.workdir):
            self._must("write a file", script, payload)

    def get(self, path: str, most: int) -> bytes | None:
        target = quote(posixpath.join(self.workdir, path))
        script = f"[ -f {target} ] && [ ! -L {target} ] && [ -r {target} ] || r=-; "
        printed = self._shell.read(f'(r=+; {script} [ $r = - ] || head -c {most} {target} && printf %s "$r")', most + 1)
        if printed[-1:] not in (b"+", b"-"):
            raise TrialError("DRIVER_PROVISION_FAILED", f"Cannot read {path} in the sandbox, which needs `head`.")
        return printed[:-1] if printed.endswith(b"+") else None

    def spawn(self, argv: Sequence[str], env: Mapping[str, str], cwd: str | None = None) -> None:
        self._spawn(secrets.token_hex(8), argv, env, cwd, 0)

    def spawn_agent(self, argv: Sequence[str], env: Mapping[str, str], timeout_sec: float) -> None:
        if self._command == _AGENT:
            # The supervisor would take a conversation's next turn for a repeat of the request before it.
            self._must("start a process", "ed_name=")
        self._spawn(_AGENT, argv, env, None, timeout_sec)

    def _spawn(self, name: str, argv: Sequence[str], env: Mapping[str, str], cwd: str | None, limit: float) -> None:
        self._command = name
        folder = posixpath.join(self.workdir, cwd) if cwd else self.workdir
        env = {**env, **self._proxy_variables()}
        words = quote(folder, *(f"{variable}={value}" for variable, value in env.items()), "--", *argv)
        self._must("start a process", f"ed_spawn {name} {math.ceil(limit) + 1} {words}")

    def wait(self, timeout_sec: float) -> Exit:
        status = self._await_end(timeout_sec)
        timed_out = status.code == _KILLED and status.elapsed_sec >= timeout_sec
        if timed_out:
            self.kill_processes()
        elif not status.out_of_memory and self._has_broken_relay():
            raise TrialError("SANDBOX_DIED", _RELAY_ENDED)
        most_out, most_err = limits.STDOUT_BYTES, limits.STDERR_BYTES
        ends = self._ends(most_out + 1, most_err + 1) if status.printed else (b"", b"")
        if ends is None:
            # What the command left running may have used up every process that the sandbox is allowed.
            self.kill_processes()
            ends = self._ends(most_out + 1, most_err + 1)
        if ends is None:
            raise TrialError("DRIVER_PROVISION_FAILED", "Cannot read a command's output, which needs `tail`.")
        stdout, stderr = ends
        assert status.code is not None
        return Exit(
            124 if timed_out else status.code,
            decode_output(stdout[-most_out:]),
            decode_output(stderr[-most_err:]),
            timed_out,
            len(stdout) > most_out,
            len(stderr) > most_err,
            status.out_of_memory and status.code != 0,
            min(status.elapsed_sec, timeout_sec),
        )

    def _await_end(self, timeout_sec: float) -> _Status:
        interval, sizes_read, read_at, trimmed_at = min(timeout_sec, 0.25), b"", 0.0, time.monotonic()
        while True:
            # A hint comes just before the exit, so the next looks follow closely.
            interval = 0.002 if self._shell.await_hint(interval) else min(4 * interval, _POLL_SEC)
            # This is read before the status, because the kill at the time limit ends the relays too.
            was_cut_off = self._has_broken_relay()
            status = self._status()
            if status.code is not None:
                return status
            if status.elapsed_sec >= timeout_sec:
                self.kill_processes()
                # It ran past its limit, even if it managed to exit by itself just before the kill.
                return self._status()._replace(code=_KILLED)
            if was_cut_off and not status.out_of_memory:
                raise TrialError("SANDBOX_DIED", _RELAY_ENDED)
            interval = min(interval, timeout_sec - status.elapsed_sec + 0.01)
            if status.printed and time.monotonic() - trimmed_at > _POLL_SEC / 2:
                sizes = self._shell.ask(f"ed_trim {self._command} {limits.STDOUT_BYTES + 1} {_FLOOD_BYTES}")[1]
                trimmed_at = time.monotonic()
                due = trimmed_at - read_at > min(status.elapsed_sec / 20, _LONGEST_LOG_DELAY_SEC)
                if self._command == _AGENT and sizes != sizes_read and due:
                    self._ends(limits.LOG_BYTES, limits.LOG_BYTES)
                    sizes_read, read_at = sizes, trimmed_at

    def _status(self) -> _Status:
        reply = self._must("ask after a process", f"ed_status {self._command}")
        code, began, now, oom_kills, printed = reply.split()[-5:]
        elapsed = round(float(now) - float(began), 2)
        return _Status(None if code == b"-" else int(code), elapsed, oom_kills != b"0", printed == b"1")

    def _ends(self, most_out: int, most_err: int) -> tuple[bytes, bytes] | None:
        mark = secrets.token_hex(12)
        out, err = (quote(f"{self.scratch}/{self._command}.{name}") for name in ("out", "err"))
        script = f"{{ [ ! -f {out} ] || tail -c {most_out} {out}; }} && printf {mark}; "
        script += f"[ ! -f {err} ] || tail -c {most_err} {err}"
        stdout, found, stderr = self._shell.read(script, most_out + most_err + len(mark)).partition(mark.encode())
        if not found:
            return None
        if self._command == _AGENT:
            self._output = Output(*(decode_output(end[-limits.LOG_BYTES :]) for end in (stdout, stderr)))
        return stdout, stderr

    def output(self) -> Output:
        return self._output

    def kill_processes(self) -> None:
        # The relays close last, since a process would go on running once the call that it waits for has failed.
        self._must("stop its processes", "ed_kill")
        self._close_relays()

    def expose(self, port: int) -> int:
        if port not in self._relays:
            self._relays[port] = Relay(self._container, partial(_connect, port), self._pause)
        return self._relays[port].port

    def _proxy_variables(self) -> dict[str, str]:
        """Under an allowlist, this starts the proxy if it does not run."""
        network = self._requirements.network
        if not (network and network.allowed_hosts):
            return {}
        from runners.sandboxes.containers import allowlist

        if _PROXY not in self._relays:
            proxy = allowlist.Proxy(network.allowed_hosts, self._policy)
            self._relays[_PROXY] = Relay(self._container, proxy.connect, self._pause, allowlist.PORT)
        return allowlist.VARIABLES

    def _has_broken_relay(self) -> bool:
        return any(relay.broken for relay in self._relays.values())

    def _close_relays(self) -> None:
        while self._relays:
            self._relays.popitem()[1].close()

    def dial(self, port: int) -> Connection:
        return dial(self._container, port)

    def leave_serving(self) -> None:
        """Leaves an agent that outlives trials running, in place of `wait`. The sandbox takes no more requests."""
        self._must("keep a service", f"ed_keep {limits.LOG_BYTES} {_FLOOD_BYTES}")
        self.detach()

    def interrupt(self) -> None:
        self._interrupted.set()

    def detach(self) -> None:
        self._close_relays()
        self._shell.close()

    def stop(self) -> None:
        self.detach()
        if self._may_exist and not self._shell.disowned:
            self._may_exist = False
            try:
                self._container.remove()
            except TrialError as error:
                logger.info("A sandbox is left for the reconciler to remove: %s", error)

    def _must(self, purpose: str, script: str, payload: bytes = b"") -> bytes:
        code, printed = self._shell.ask(script, payload)
        if code:
            raise TrialError("DRIVER_PROVISION_FAILED", f"The sandbox cannot {purpose}.", decode_output(printed))
        return printed

    def _pause(self, seconds: float) -> None:
        if self._interrupted.wait(seconds):
            raise Interrupted


def _connect(port: int) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection
