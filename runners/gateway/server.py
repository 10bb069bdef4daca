"""The gateway's HTTP server takes `/TOKEN/PROVIDER/PATH`, and passes it on to that provider's upstream."""

import asyncio
import json
import logging
import re
import socket
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import suppress
from functools import partial
from urllib.parse import unquote

import aiohttp
from aiohttp import web

from everdict.core import limits
from everdict.core.masking import MASK
from everdict.outbound.addresses import OutboundError
from everdict.schemas.results import Failure
from runners.failures import failure
from runners.gateway import hook
from runners.gateway.callers import GRACE_SEC, Caller
from runners.gateway.calls import Call, Reply
from runners.gateway.client import Client
from runners.gateway.steps import model_call
from runners.gateway.usage import UsageFilter, asking_for_usage, lacks_usage

logger = logging.getLogger(__name__)

# These describe one connection, or an encoding that the gateway undoes.
_NOT_PASSED_ON = {
    *("connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "expect", "host"),
    *("proxy-authorization", "proxy-connection", "content-length", "content-encoding", "accept-encoding"),
}
_ENDED = "This address of everdict's model gateway belongs to no running trial."
_TOO_LARGE = f"The model gateway takes at most {limits.in_mib(limits.MODEL_CALL_BYTES)} each way."
_SHORTEST_KEY = 8
_EVENT = re.compile(rb".+?(?:\r?\n\r?\n|\Z)", re.DOTALL)


async def serve(listening: socket.socket, callers: Mapping[str, Caller], backlog: int) -> None:
    loop = asyncio.get_running_loop()
    server = web.Server(
        partial(_handle, callers, Client()),
        request_factory=partial(web.BaseRequest, loop=loop, client_max_size=limits.MODEL_CALL_BYTES),
        access_log=None,
        handler_cancellation=False,
    )
    await (await loop.create_server(server, sock=listening, backlog=backlog)).serve_forever()


async def _handle(callers: Mapping[str, Caller], client: Client, request: web.BaseRequest) -> web.StreamResponse:
    tokens, _, rest = request.raw_path[1:].partition("/")
    provider, _, rest = rest.partition("/")
    token, _, trial_token = tokens.partition(".")
    if (holder := callers.get(token)) is None:
        return _refusal(401, _ENDED)
    caller, target = holder.owner(trial_token), f"/{rest}"
    if provider == hook.UNSEEN:
        caller.note_bypass(unquote(rest)[:200])
        return web.Response(status=204)
    upstream = caller.gateway.upstreams.get(provider)
    if upstream is None or not _is_under(target, upstream.path):
        return _refusal(404, "The model gateway forwards only what is under its upstream's base URL.")
    if "upgrade" in request.headers.get("connection", "").lower() and "sec-websocket-key" in request.headers:
        return _refusal(426, "The model gateway does not forward WebSockets.")
    try:
        if request.headers.get("expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = await request.read()
    except web.HTTPRequestEntityTooLarge:
        return _refusal(413, _TOO_LARGE)
    except (ConnectionError, web.RequestPayloadError):
        return _refusal(400, "The request's body did not come whole.")
    call = Call(upstream, request.method, target, _passed_on(request.headers.items()), body)
    return await _Forwarding(request, caller, call, client).run()


class _Forwarding:
    def __init__(self, request: web.BaseRequest, caller: Caller, call: Call, client: Client) -> None:
        self._request, self._caller, self._call, self._client = request, caller, call, client
        self._task = asyncio.current_task()
        self._pieces: list[bytes] = []
        self._response: web.StreamResponse | None = None

    async def run(self) -> web.StreamResponse:
        call = self._call
        if not self._caller.begin(call, self._give_up):
            return _refusal(401, _ENDED)
        try:
            return await self._forward()
        except OutboundError as error:
            code = "UPSTREAM_ERROR" if error.retryable else "REQUEST_REFUSED"
            return self._fail(502, failure(code, error.message))
        except (aiohttp.ClientError, ConnectionError):
            return self._fail(502, failure("UPSTREAM_ERROR", f"The reply of {call.upstream.origin} broke off."))
        except Exception as error:
            logger.exception("The model gateway failed.")
            return self._fail(500, failure("INTERNAL", f"The model gateway failed: {type(error).__name__}."))
        finally:
            self._keep_pieces()
            call.abandoned |= self._request.transport is None and not self._pieces
            self._caller.end(call)

    async def _forward(self) -> web.StreamResponse:
        call, caller = self._call, self._caller
        if caller.interceptor and (reply := await caller.interceptor.reply_for(call, self._check)):
            call.reply, call.served = reply, True
            if lacks_usage(call):
                hiding = UsageFilter()
                reply = reply._replace(body=hiding.passed(reply.body) + hiding.rest)
            return await self._serve(reply)
        if call.kind != "other" and (refusal := caller.refusal()):
            return self._fail(402, refusal)
        async with await self._send() as answer:
            call.reply = Reply(answer.status, _passed_on(answer.headers.items()), b"")
            if call.reply.is_stream and call.succeeded:
                return await self._stream(call.reply, answer)
            body = b"".join([piece async for piece in _within_limit(answer)])
        if not call.succeeded:
            # A provider may quote the key that it refuses.
            for key in call.upstream.keys.values():
                body = body.replace(key.encode(), MASK.encode()) if len(key) >= _SHORTEST_KEY else body
        call.reply = call.reply._replace(body=body)
        return _whole(call.reply)

    async def _serve(self, reply: Reply) -> web.StreamResponse:
        """A stream's events are spread evenly, so no gap between them is longer than the longest that it had."""
        call = self._call
        if not (call.due and reply.is_stream):
            await asyncio.sleep(max(call.due - time.monotonic(), 0))
            return _whole(reply)
        response = self._response = web.StreamResponse(status=reply.status, headers=reply.headers)
        events = _EVENT.findall(reply.body)
        for sent, event in enumerate(events):
            await asyncio.sleep(max(call.due - time.monotonic(), 0) / (len(events) - sent))
            await self._write(response, event)
            if call.abandoned:
                break
        return response

    async def _check(self) -> Call:
        call, gateway = self._call, self._caller.gateway
        copy = Call(call.upstream, call.method, call.target, call.headers, call.body)
        if self._caller.refusal() is None:
            with suppress(OutboundError, aiohttp.ClientError, ConnectionError):
                async with await self._send() as answer:
                    body = b"".join([piece async for piece in _within_limit(answer)])
                    copy.reply = Reply(answer.status, _passed_on(answer.headers.items()), body)
        copy.ended = time.monotonic()
        if event := model_call(copy):
            copy.event = event
            gateway.prices.price_call(event, call.upstream.url, call.asked_model)
            self._caller.pay(copy)
        return copy

    async def _send(self) -> aiohttp.ClientResponse:
        call, policy = self._call, self._caller.gateway.policy
        if lacks_usage(call):
            answer = await self._client.send(call, asking_for_usage(call), policy)
            if answer.status not in (400, 422):
                return answer
            # The server may not know the option, so what counts is its answer to the agent's own request.
            answer.close()
        return await self._client.send(call, call.body, policy)

    async def _stream(self, reply: Reply, answer: aiohttp.ClientResponse) -> web.StreamResponse:
        response = self._response = web.StreamResponse(status=reply.status, headers=reply.headers)
        hiding = UsageFilter() if lacks_usage(self._call) else None
        await self._write(response, b"")
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as patience:
                async for piece in _within_limit(answer):
                    self._pieces.append(piece)
                    await self._write(response, hiding.passed(piece) if hiding else piece)
                    if self._call.abandoned and patience.when() is None:
                        patience.reschedule(asyncio.get_running_loop().time() + GRACE_SEC)
        await self._write(response, hiding.rest if hiding else b"")
        return response

    async def _write(self, response: web.StreamResponse, data: bytes) -> None:
        try:
            await response.prepare(self._request)
            if data:
                await response.write(data)
        except ConnectionError:
            self._call.abandoned = True

    def _fail(self, status: int, cause: Failure) -> web.StreamResponse:
        self._call.fault = cause
        if self._response is None:
            self._call.reply = None
            return _refusal(status, cause.message, retry=cause.retryable)
        # The agent must see the stream break, as it would have without the gateway.
        if transport := self._request.transport:
            transport.close()
        return self._response

    def _keep_pieces(self) -> None:
        if self._call.reply and self._pieces:
            self._call.reply = self._call.reply._replace(body=b"".join(self._pieces))

    def _give_up(self) -> None:
        self._keep_pieces()
        self._call.abandoned = True
        if self._task:
            self._task.cancel()


async def _within_limit(answer: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    size = 0
    while piece := await answer.content.readany():
        size += len(piece)
        if size > limits.MODEL_CALL_BYTES:
            raise OutboundError("too_large", _TOO_LARGE)
        yield piece


def _passed_on(headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(lower, value) for name, value in headers if (lower := name.lower()) not in _NOT_PASSED_ON]


def _is_under(target: str, base: str) -> bool:
    path = target.partition("?")[0]
    return f"{path}/".startswith(f"{base}/") and ".." not in unquote(path).replace("\\", "/").split("/")


def _whole(reply: Reply) -> web.Response:
    return web.Response(status=reply.status, headers=reply.headers, body=reply.body)


def _refusal(status: int, message: str, *, retry: bool = False) -> web.Response:
    """The SDKs of both providers read this form, and obey the header."""
    body = json.dumps({"type": "error", "error": {"type": "everdict_gateway", "message": message}}).encode()
    return _whole(Reply(status, [("content-type", "application/json"), ("x-should-retry", json.dumps(retry))], body))
