"""In a trial's own sandbox, a command makes one call. It reads a request from a file, and writes the result beside it.

In a conversation, the first command leaves a process behind that makes every call, so that the agent's memory lasts.
"""

from __future__ import annotations

import json
import os
import socket
import threading
from typing import Callable, NoReturn

from .calls import Call
from .channel import Message
from .function import Function, Unusable
from .guards import exit_now, exit_politely
from .running import Runner

_SOCKET = "turns.socket"


def call_once(path: str, setup: Message) -> NoReturn:
    request = _read(path)
    if request["stays"]:
        _take_turn(path, setup, is_first=request["turn"] == 1)
    runner = _load(path, setup)
    runner.start(Call(request, _writer(path, then=exit_politely)))
    runner.run_forever()


def _read(path: str) -> Message:
    with open(path) as file:
        request: Message = json.load(file)
    return request


def _writer(path: str, then: Callable[[], object]) -> Callable[[Message], None]:
    def write(message: Message) -> None:
        if message["kind"] != "dying":
            with open(f"{path}.result", "w") as result:
                json.dump(message, result)
            then()

    return write


def _load(path: str, setup: Message) -> Runner:
    try:
        runner = Runner(Function(setup))
    except Unusable as problem:
        _writer(path, then=exit_politely)({"kind": "unusable", "problem": str(problem)})
    return runner


def _take_turn(path: str, setup: Message, *, is_first: bool) -> NoReturn:
    """Lends this command's output to the process that stays, and waits until that has made the call."""
    workdir = os.getcwd()
    # A socket's path must be short.
    os.chdir(os.path.dirname(path))
    if is_first:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(_SOCKET)
            listener.listen()
            if os.fork() == 0:
                os.chdir(workdir)
                runner = _load(path, setup)
                threading.Thread(target=_serve_turns, args=[listener, path, runner], daemon=True).start()
                runner.run_forever()
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(_SOCKET)
            socket.send_fds(connection, [b"."], [1, 2])
            answered = connection.recv(1)
        except OSError:
            answered = b""
    exit_now(0 if answered else 1)


def _serve_turns(listener: socket.socket, path: str, runner: Runner) -> None:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    while True:
        with listener.accept()[0] as connection:
            for number, descriptor in enumerate(socket.recv_fds(connection, 1, 2)[1], 1):
                os.dup2(descriptor, number)
                os.close(descriptor)
            ended = threading.Event()
            runner.start(Call(_read(path), _writer(path, then=ended.set)))
            ended.wait()
            os.dup2(nowhere, 1)
            os.dup2(nowhere, 2)
            connection.sendall(b".")
