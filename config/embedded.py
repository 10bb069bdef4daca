"""Everdict with no server: inside the command line's process, or as the Python client's child."""

import importlib
import io
import json
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import httpx2 as httpx
from django.core.handlers.wsgi import WSGIHandler
from django.core.wsgi import get_wsgi_application

from everdict.client import Client
from everdict.core.home import local_user
from everdict.core.process import on_stop, settle_memory
from everdict.errors import EverdictError
from everdict.plugins import GRADERS


@contextmanager
def in_process_client(*, workers: bool) -> Iterator[Client]:
    with _embedded_application(workers=workers) as (application, nap):
        yield Client(httpx.Client(transport=_InProcess(application), base_url="http://embedded"), nap=nap)


def serve_parent(address: str, *, workers: bool) -> None:
    """Serves the API at a Unix socket, until the parent closes the socket that is this process's standard input."""
    import uvicorn
    from a2wsgi import WSGIMiddleware

    parent = socket.socket(fileno=sys.stdin.fileno())
    with ExitStack() as stack:
        try:
            application, _ = stack.enter_context(_embedded_application(workers=workers))
        except EverdictError as error:
            parent.sendall(json.dumps({"code": error.code, "message": error.message}).encode() + b"\n")
            return
        listener = socket.create_server(address, family=socket.AF_UNIX)
        config = uvicorn.Config(
            WSGIMiddleware(application),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            # The client keeps its connection between calls, which may be hours apart.
            timeout_keep_alive=2**31,
        )
        server = uvicorn.Server(config)
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        settle_memory()
        on_stop(signal.default_int_handler)
        with suppress(KeyboardInterrupt, ConnectionError):
            parent.sendall(b"null\n")
            parent.recv(1)


@contextmanager
def _embedded_application(*, workers: bool) -> Iterator[tuple[Callable[..., Any], Callable[[float], None] | None]]:
    """The application and, with workers, the best way to wait for them."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.embedded_settings"
    GRADERS.may_import = True
    application = partial(_as_local_user, get_wsgi_application(), local_user())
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


def _as_local_user(application: WSGIHandler, user: str, environ: dict[str, Any], start_response: Any) -> Any:
    return application(environ | {"everdict.embedded_user": user}, start_response)


class _InProcess(httpx.BaseTransport):
    """This is the library's WSGI transport, but it does not read an upload into memory."""

    def __init__(self, application: Callable[..., Any]) -> None:
        self._application = application

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        body = request.extensions.get("file") or io.BytesIO(request.read())

        def application(environ: dict[str, Any], start_response: Any) -> Any:
            return self._application(environ | {"wsgi.input": body}, start_response)

        without_body = httpx.Request(request.method, request.url, headers=request.headers)
        return httpx.WSGITransport(application).handle_request(without_body)


def _import_drf_without_extras() -> None:
    """DRF imports these if they are installed, for features that everdict does not use. That is a tenth of start-up."""
    extras = {"django.contrib.postgres", "pygments", "requests", "uritemplate"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(extras))  # type: ignore[arg-type]
    try:
        importlib.import_module("rest_framework.compat")
    finally:
        for name in extras:
            del sys.modules[name]
