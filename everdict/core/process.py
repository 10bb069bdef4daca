"""This module sets up a process: its stop signals, its file locks and its garbage collector."""

import fcntl
import gc
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType


def on_stop(handler: Callable[[int, FrameType | None], object]) -> None:
    """Handles the signals that ask a process to stop. A hang-up that is ignored, as under `nohup`, stays ignored."""
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, handler)


@contextmanager
def stops_deferred() -> Iterator[Callable[[], None]]:
    """Yields a function that raises KeyboardInterrupt if a stop signal has come. A second signal raises it at once.

    Raised just anywhere, it can be swallowed, or leave a lock such as Python's import lock held against other threads.
    """
    asked = False

    def note(number: int, frame: FrameType | None) -> None:
        nonlocal asked
        if asked:
            raise KeyboardInterrupt
        asked = True

    def stop_if_asked() -> None:
        if asked:
            raise KeyboardInterrupt

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    on_stop(note)
    try:
        yield stop_if_asked
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    stop_if_asked()


@contextmanager
def holding(path: Path) -> Iterator[None]:
    """Waits for the lock on an existing file or folder. The system frees it when its holder dies, however it dies."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def is_held(path: Path) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def settle_memory() -> None:
    """What start-up made lives to the end, so the collector need never look at it."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
