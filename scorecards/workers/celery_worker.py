"""The Celery worker has a pool of threads. Trials run in child processes, so threads only wait for them."""

import logging
from collections.abc import Sequence
from typing import Any

from celery import current_app
from celery.beat import Scheduler, Service
from django.conf import settings

from everdict.errors import BadRequest

QUEUES = ("cases", "judges", "control")

banner = logging.getLogger("everdict.banner")
"""This is what a process says as it starts and stops, whatever the log level."""


def make_worker(queues: Sequence[str], threads: int, **options: Any) -> Any:
    return current_app.WorkController(
        pool_cls="threads",
        concurrency=threads,
        queues=list(queues),
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
        **options,
    )


def make_beat() -> Any:
    """The default scheduler would keep a file in the working directory, and the schedule needs no memory."""
    return Service(current_app, scheduler_cls=Scheduler)


def require_fleet() -> None:
    if not settings.FLEET:
        raise BadRequest(
            "This needs EVERDICT_REDIS_URL. Without it, `everdict run` and `serve` do the work themselves."
        )
