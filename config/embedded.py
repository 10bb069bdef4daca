"""Everdict inside the caller's process. The client loads this module by name."""

import importlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.core.handlers.wsgi import WSGIHandler
from django.core.wsgi import get_wsgi_application


@contextmanager
def embedded_application(*, workers: bool) -> Iterator[tuple[WSGIHandler, Callable[[float], None] | None]]:
    """The application and, with workers, the best way to wait for them."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.embedded_settings"
    application = get_wsgi_application()
    _import_drf_without_extras()

    from everdict.core.disk import disk_watch
    from everdict.storage.database import make_ready

    disk_watch.start()
    make_ready()
    if not workers:
        yield application, None
        return

    from scorecards.queue.owners import own_scorecards
    from scorecards.workers.embedded import nap, workers_in_process

    with own_scorecards(), workers_in_process():
        yield application, nap


def _import_drf_without_extras() -> None:
    """DRF imports these if they are installed, for features that everdict does not use. That is a tenth of start-up."""
    extras = {"django.contrib.postgres", "pygments", "requests", "uritemplate"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(extras))  # type: ignore[arg-type]
    try:
        importlib.import_module("rest_framework.compat")
    finally:
        for name in extras:
            del sys.modules[name]
