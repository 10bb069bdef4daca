"""This module records which workers are there, and whether beat's ticks arrive."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path

from django.db import connection
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from everdict.errors import BadRequest
from everdict.storage.database import DATABASE_TROUBLE
from scorecards.models import Process

_REPORT_SEC = 5
SILENT_SEC = 30
_LISTED_FOR = timedelta(hours=1)

HEARD = Q(seen_at__gt=Now() - timedelta(seconds=SILENT_SEC))


def workers() -> QuerySet[Process]:
    return Process.objects.exclude(queue=Process.BEAT)


def _report(name: str, **facts: object) -> None:
    if not Process.objects.filter(pk=name).update(seen_at=Now(), **facts):
        Process.objects.bulk_create([Process(name=name, seen_at=Now(), **facts)], ignore_conflicts=True)


def note_tick() -> None:
    """A tick that is noted has come through beat, the broker and a control worker."""
    _report(Process.BEAT, queue=Process.BEAT)
    workers().filter(seen_at__lt=Now() - _LISTED_FOR).delete()


@contextmanager
def announced(queue: str, threads: int) -> Iterator[None]:
    """Lists this process while it lasts. Each report borrows a connection from the process's pool."""
    name, release, done = f"{socket.gethostname()[:60]}:{os.getpid()}", version("everdict"), threading.Event()

    def keep_reporting() -> None:
        while not done.is_set():
            with suppress(*DATABASE_TROUBLE), closing(connection):
                _report(name, queue=queue, threads=threads, version=release)
            done.wait(_REPORT_SEC)
        with suppress(*DATABASE_TROUBLE), closing(connection):
            Process.objects.filter(pk=name).delete()

    thread = threading.Thread(target=keep_reporting, name="presence", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        # A database that is away must not hold up the shutdown.
        thread.join(2)


def reset_alive_file(path: Path) -> None:
    """Checks that it can be written, and removes it: one that an earlier process left would make this look ready."""
    try:
        path.touch()
        path.unlink()
    except OSError as error:
        raise BadRequest(f"Cannot write the --alive-file {path}: {error.strerror}.") from None
