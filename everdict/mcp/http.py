"""MCP over HTTP keeps no session, so any server of a fleet can answer, and a revoked key stops at once."""

from contextlib import suppress
from typing import Any

import httpx2 as httpx
from anyio import to_thread
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import QueryParams
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from everdict.client import Client
from everdict.core import limits
from everdict.errors import EverdictError, Forbidden
from everdict.mcp.listing import lists_all
from everdict.mcp.server import build_server
from everdict.mcp.toolbox import Toolbox

_CREDENTIALS = (b"authorization", b"x-everdict-workspace")


class Endpoint:
    """This ASGI application admits a request by a key, never by a cookie, so another site's page can do nothing."""

    def __init__(self, api: Any, list_all: bool) -> None:
        self._api, self._list_all = api, list_all
        self._toolbox = Toolbox(self._client([]).request("GET", "/openapi.json"))

    def _client(self, headers: list[tuple[bytes, bytes]]) -> Client:
        credentials = [(name, value) for name, value in headers if name in _CREDENTIALS and value.isascii()]
        return Client(
            httpx.Client(transport=httpx.WSGITransport(self._api), base_url="http://mcp", headers=credentials)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        client = self._client(scope["headers"])
        try:
            # A token for one purpose is refused this route, and is valid all the same.
            with suppress(Forbidden):
                await to_thread.run_sync(client.request, "GET", "/me")
            # A server's users cannot set its variables, so each can choose in the URL.
            choice = QueryParams(scope["query_string"]).get("tools")
            list_all = lists_all(choice, "tools") if choice else self._list_all
        except EverdictError as error:
            body = {"code": error.code, "message": error.message, "data": error.data}
            headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
            await JSONResponse(body, error.status, headers)(scope, receive, send)
            return
        manager = StreamableHTTPSessionManager(
            build_server(self._toolbox, client, list_all),
            json_response=True,
            stateless=True,
            max_request_body_size=limits.BODY_BYTES,
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)
