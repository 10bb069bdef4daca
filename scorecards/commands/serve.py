import socket
from contextlib import nullcontext
from ipaddress import ip_address

import uvicorn
from django.conf import settings

from everdict.core.terminal import warn
from everdict.errors import BadRequest
from everdict.pages.sessions import one_time_link
from everdict.storage import database
from scorecards.workers.celery_worker import banner
from scorecards.workers.embedded import workers_in_process

# In a rolling upgrade, requests under way get this long to end.
_DRAIN_SEC = 10


def serve(host: str, port: int) -> None:
    """Serves the API, the dashboard and the admin. With no EVERDICT_REDIS_URL, it also runs the workers and beat."""
    database.make_ready()
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise BadRequest(f"Cannot listen on {host}:{port}: {error.strerror}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address, port = listener.getsockname()[:2]
    if settings.LOCAL_RUNTIME_CHOICE is None:
        settings.LOCAL_RUNTIME_NEEDS_ONE_WORKSPACE = True
        if settings.PUBLIC_URL or not ip_address(address).is_loopback:
            # Other machines can reach it, so it is a server like any other.
            settings.ALLOW_LOCAL_RUNTIME = False
    patience = _DRAIN_SEC if settings.FLEET else 1
    config = uvicorn.Config("config.asgi:application", log_config=None, timeout_graceful_shutdown=patience)
    server = uvicorn.Server(config)
    with nullcontext() if settings.FLEET else workers_in_process():
        banner.info("Serving on http://%s:%s (admin: /admin/). Data: %s", host, port, settings.HOME_DIR)
        if not settings.FLEET:
            # This bypasses the log, which may be shipped elsewhere.
            warn(f"Dashboard (this link works once): {one_time_link(address, port)}")
        server.run([listener])
