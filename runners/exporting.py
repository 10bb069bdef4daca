"""This module lets an agent export its spans to everdict or call it back, with a token that is good for no more."""

import socket
import threading
from collections.abc import Iterable
from functools import cache
from typing import Any

from django.conf import settings

from everdict.workspaces.keys import export_token

CALLBACKS = "/frontdoor-callback/"
# Grading and collection come after the agent's own time.
_GRACE_SEC = 600
_starting = threading.Lock()


def exporter_variables(workspace: str, timeout_sec: float, *, in_container: bool) -> dict[str, str]:
    base = settings.PUBLIC_URL if in_container else loopback_receiver()
    return {
        "OTEL_EXPORTER_OTLP_ENDPOINT": base,
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{base}/v1/traces",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{export_token(workspace, timeout_sec + _GRACE_SEC)}",
    }


def loopback_receiver() -> str:
    """An embedded command has no server, and a worker need not know the address of its own."""
    with _starting:
        return _start_receiver()


@cache
def _start_receiver() -> str:
    import uvicorn
    from a2wsgi import WSGIMiddleware
    from django.core.handlers.wsgi import WSGIHandler

    django = WSGIHandler()

    def only_for_agents(environ: Any, start_response: Any) -> Iterable[bytes]:
        if environ["PATH_INFO"] == "/v1/traces" or environ["PATH_INFO"].startswith(CALLBACKS):
            return django(environ, start_response)
        start_response("404 Not Found", [])
        return []

    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(WSGIMiddleware(only_for_agents), log_config=None, lifespan="off"))
    threading.Thread(target=server.run, args=[[listener]], name="receiver", daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}"
