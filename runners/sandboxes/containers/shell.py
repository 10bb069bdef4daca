"""This module sends requests to the shell that is a container's first process.

An engine's `exec` costs a third of a whole container, and would show secrets on a command line. One connection to this
shell costs almost nothing, and the shell outlives the worker. A request is one line: a key that the agent does not
have, the asking worker, an id, and a script. The id frames the reply, so nothing else that is printed counts.
"""

import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath
from typing import TypeVar

from runners.failures import Interrupted, TrialError
from runners.sandboxes.base import File
from runners.sandboxes.containers.container import STDOUT, Container, Pause, Stream, Unreachable

_DISOWNED = 99
# Kubernetes would expand "$(" and "$$" in it. The first line that arrives sets the key.
LOOP = f"""exec 3>&2; ed_nl='
'
while read -r ed_given ed_asker ed_id ed_line; do
    [ "$ed_given" = "${{ed_key:=$ed_given}}" ] && [ -n "$ed_line" ] || continue
    case $ed_asker in +*) ed_owner=${{ed_asker#+}} ;; esac
    printf '%s<' "$ed_id"
    if [ "${{ed_asker#+}}" = "$ed_owner" ]; then command eval "$ed_line" 2>&1; else (exit {_DISOWNED}); fi
    printf '%s>%s\\n' "$ed_id" "$?"
done"""
_READ_WAIT_SEC = 0.1
_PATIENCE_SEC = 60
_SMALL_REPLY = 1 << 16

ResultT = TypeVar("ResultT")
# A shell reads a request byte by byte, which beats starting a program only for small files.
_INLINE_BYTES = 8 << 10
_REQUEST_CHARS = 48 << 10
_PAYLOAD_BYTES = 8 << 20
_ESCAPES = {code: f"\\{code:03o}" for code in range(256) if not 32 <= code < 127 or chr(code) in "'%\\-"}


def quote(*words: str) -> str:
    """Quotes words for a request, which must stay on one line."""
    return " ".join("'" + word.replace("'", "'\\''").replace("\n", "'\"$ed_nl\"'") + "'" for word in words)


class Disowned(Interrupted):
    """Another worker has attached to the container."""


class Shell:
    """Every script must be safe to run twice, since a broken connection is mended and the request sent again."""

    def __init__(self, container: Container, key: str, pause: Pause) -> None:
        self.key = key
        self.disowned = False
        self._container = container
        self._pause = pause
        self._stream: Stream | None = None
        self._me = secrets.token_hex(8)
        self._claimed = False
        self._hinted = False

    def ask(self, script: str, payload: bytes = b"", most: int = _SMALL_REPLY) -> tuple[int, bytes]:
        """Returns a script's exit status and what it printed. The script can read `payload` on standard input."""
        return self._patiently(lambda: self._exchange(self._connected(), script, payload, most, _PATIENCE_SEC))

    def read(self, script: str, most: int) -> bytes:
        """Returns what a script prints, and keeps it out of any log, since it may hold a secret."""
        script = f"{{ {script}; }} 2>/dev/null"
        standalone = f"ed_nl='\n'; {script}"
        printed = self._patiently(lambda: self._container.read_unlogged(standalone, most, self._pause))
        return self.ask(script, most=most)[1] if printed is None else printed

    def await_hint(self, seconds: float) -> bool:
        """Says whether a command may have ended within that time."""
        deadline = time.monotonic() + seconds
        try:
            while not self._hinted and self._stream and (left := deadline - time.monotonic()) > 0:
                self._receive(self._stream, min(left, _READ_WAIT_SEC))
        except Unreachable:
            self.close()
        hinted, self._hinted = self._hinted, False
        return hinted

    def close(self) -> None:
        if self._stream:
            self._stream.close()
            self._stream = None

    def _patiently(self, action: Callable[[], ResultT]) -> ResultT:
        deadline = None
        while True:
            try:
                return action()
            except Unreachable as error:
                self.close()
                deadline = deadline or time.monotonic() + _PATIENCE_SEC
                if time.monotonic() > deadline:
                    raise TrialError("SANDBOX_DIED", f"The sandbox stopped answering. {error}") from error
            self._pause(0.2)
            try:
                self._container.require_alive()
            except Unreachable:
                self._pause(1)

    def _connected(self) -> Stream:
        if self._stream is None:
            self._stream = self._container.connect()
            # An engine may pass input on a moment before it passes output back, so the first reply can be lost.
            self._exchange(self._stream, ":", b"", _SMALL_REPLY, 3)
            self._claimed = True
        return self._stream

    def _exchange(self, stream: Stream, script: str, payload: bytes, most: int, patience: float) -> tuple[int, bytes]:
        mark = secrets.token_hex(12).encode()
        asker = self._me if self._claimed else f"+{self._me}"
        # The newline ends whatever a dead worker left half sent, and the braces make half a request a syntax error.
        stream.send(f"\n{self.key} {asker} {mark.decode()} {{ {script}; }}\n".encode() + payload)
        reply, ending = bytearray(), re.compile(mark + rb">(\d+)\n")
        begun, searched, deadline = False, 0, time.monotonic() + patience
        while not (begun and (end := ending.search(reply, searched))):
            if time.monotonic() > deadline or len(reply) > most + _SMALL_REPLY:
                raise Unreachable("Its shell gave no reply.")
            searched = max(len(reply) - 64, 0)
            reply += (chunk := self._receive(stream, _READ_WAIT_SEC))
            if not begun:
                _, found, rest = reply.partition(mark + b"<")
                begun, searched, reply = bool(found), 0, rest if found else reply[-64:]
            elif chunk:
                deadline = time.monotonic() + patience
        if int(end[1]) == _DISOWNED:
            self.disowned = True
            raise Disowned
        return int(end[1]), bytes(reply[: end.start()])

    def _receive(self, stream: Stream, wait_sec: float) -> bytes:
        self._pause(0)
        channel, data = stream.receive(wait_sec) or (STDOUT, b"")
        self._hinted |= channel != STDOUT
        return data if channel == STDOUT else b""


def write_requests(files: Iterable[File], workdir: str) -> Iterator[tuple[str, bytes]]:
    """Yields the scripts that write files, each with its payload. They need no more than a shell and `head`."""
    steps: list[str] = []
    size = 0
    for step, payload in _steps(files, workdir):
        if steps and (payload or size > _REQUEST_CHARS):
            yield " && ".join(steps), b""
            steps, size = [], 0
        if payload:
            yield step, payload
        else:
            steps.append(step)
            size += len(step)
    if steps:
        yield " && ".join(steps), b""


def _steps(files: Iterable[File], workdir: str) -> Iterator[tuple[str, bytes]]:
    made = {PurePosixPath("/")}
    for file in files:
        path = PurePosixPath(workdir, file.path)
        for folder in reversed(path.parents):
            if folder not in made:
                made.add(folder)
                yield f"ed_folder {quote(str(folder))}", b""
        target = quote(str(path))
        if len(file.content) <= _INLINE_BYTES:
            yield f"ed_file {target} && printf '{file.content.decode('latin-1').translate(_ESCAPES)}' >{target}", b""
        else:
            yield f"ed_file {target}", b""
            for start in range(0, len(file.content), _PAYLOAD_BYTES):
                payload = file.content[start : start + _PAYLOAD_BYTES]
                # The size shows a piece that came twice or in part.
                whole = f'[ "$(wc -c <{target})" -eq {start + len(payload)} ]'
                yield f"head -c {len(payload)} >>{target} && {whole}", payload
        if file.executable:
            yield f"chmod 755 {target}", b""
