"""Runs everdict as a child of the caller's program, and talks to it over a private socket.

The server side needs Django's global settings and packages with common names, such as `config`. In a child process,
neither can clash with the caller's own.
"""

import json
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2 as httpx

from everdict.client.api import Client
from everdict.errors import EverdictError, error_for

# The child finds this very package, however the caller found it, and nothing from the caller's folder.
_PROGRAM = "import sys; sys.path.append(sys.argv.pop(1)); from everdict.cli.process import serve_parent; serve_parent()"


@contextmanager
def embedded_client(*, workers: bool) -> Iterator[Client]:
    # Only this user can enter the folder, so whoever connects to the socket needs no key.
    with tempfile.TemporaryDirectory(prefix="everdict-", dir="/tmp") as folder:
        address = f"{folder}/api"
        with _child(address, workers) as child:

            def require_child(_: httpx.Request) -> None:
                if child.poll() is not None:
                    raise EverdictError(f"The embedded everdict ended with the code {child.returncode}.")

            transport = httpx.HTTPTransport(uds=address, verify=False)
            hooks = {"request": [require_child]}
            with httpx.Client(transport=transport, base_url="http://embedded", timeout=None, event_hooks=hooks) as http:
                yield Client(http)


@contextmanager
def _child(address: str, workers: bool) -> Iterator[subprocess.Popen[bytes]]:
    """The child says on a second socket that it is ready, and stops when that closes, even if the caller is killed."""
    ours, theirs = socket.socketpair()
    command = [sys.executable, "-P", "-c", _PROGRAM, str(Path(__file__).parents[2]), address, json.dumps(workers)]
    # In a session of its own, the child is not hit by a Ctrl-C that the caller may want to handle.
    child = subprocess.Popen(command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, start_new_session=True)
    with ours, child:
        theirs.close()
        try:
            with ours.makefile() as lines:
                _require_ready(lines.readline())
            yield child
        finally:
            # Closing would not be enough if the caller has forked, since the fork holds the socket too.
            ours.shutdown(socket.SHUT_WR)


def _require_ready(line: str) -> None:
    if not line:
        raise EverdictError("The embedded everdict could not start. It has printed the cause.")
    if refusal := json.loads(line):
        raise error_for(refusal["code"])(refusal["message"])
