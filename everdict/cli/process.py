"""This module loads the server side into the CLI's own process. It imports by name, as that side lies above it."""

import gc
import importlib
import json
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

from everdict.core.home import expose_apps
from everdict.core.process import settle_memory
from everdict.core.terminal import say

if TYPE_CHECKING:
    from everdict.client import Client


def _take_over_process() -> None:
    expose_apps()
    importlib.import_module("runners.sandboxes.processes").adopt_orphans()


@contextmanager
def open_client(*, workers: bool = False) -> Iterator["Client"]:
    """Embedded, the command line calls the application in its own process, which saves starting a second one."""
    from everdict.client import connect

    if os.environ.get("EVERDICT_URL"):
        opening = connect()
    else:
        _take_over_process()
        opening = importlib.import_module("config.embedded").in_process_client(workers=workers)
    with opening as client:
        settle_memory()
        yield client


def serve_parent() -> None:
    """This is the program of the Python client's child. `everdict.client.embedded` gives it its arguments."""
    gc.disable()
    _take_over_process()
    importlib.import_module("config.embedded").serve_parent(sys.argv[1], workers=json.loads(sys.argv[2]))


def manage(command: str, **options: object) -> None:
    """Calls the function `module:name` once Django is set up, and prints the text that it returns."""
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    _take_over_process()
    django.setup()
    function = pkgutil.resolve_name(command)
    settle_memory()
    # A signal is how a server is asked to stop, so it is no failure.
    with suppress(KeyboardInterrupt) if function.__name__ in ("serve", "worker", "beat") else nullcontext():
        if report := function(**options):
            say(report)
