import asyncio
import os
from functools import cache
from typing import Any

from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")

# Django's own ASGI handler stores a whole request body before any view can refuse it. Through WSGI, bodies stream.
django_application: Any = get_wsgi_application()
_django: Any = WSGIMiddleware(django_application, workers=16)


@cache
def _mcp() -> Any:
    from everdict.mcp.http import Endpoint

    return Endpoint(django_application, settings.MCP_LISTS_ALL)


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    # The SDK takes a second to import, which must neither delay start-up nor hold up other requests.
    app = await asyncio.to_thread(_mcp) if scope["type"] == "http" and scope["path"] == "/mcp" else _django
    await app(scope, receive, send)
