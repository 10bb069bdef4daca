"""Serves operations through Django REST framework."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse, UnreadablePostError
from django.urls import URLPattern, path
from rest_framework.authentication import BaseAuthentication
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from everdict import errors
from everdict.api.operations import Operation
from everdict.core import limits
from everdict.core.disk import disk_fault, disk_watch
from everdict.core.documents import parse_json, tidy
from everdict.errors import NotFound, Unauthenticated
from everdict.schemas.base import ErrorBody, parse
from everdict.storage.database import DATABASE_TROUBLE
from everdict.workspaces.access import Caller
from everdict.workspaces.keys import caller_for_key
from everdict.workspaces.members import ensure_workspace

logger = logging.getLogger(__name__)


class CallerAuthentication(BaseAuthentication):
    """Puts the Caller in `request.auth`."""

    def authenticate(self, request: Request) -> tuple[None, Caller]:
        # Only an embedded everdict can set this WSGI key: whatever comes from the network starts with HTTP_.
        if subject := request.META.get("everdict.embedded_user"):
            return None, Caller(ensure_workspace("default").slug, "admin", subject, source="local")
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not key.strip():
            raise Unauthenticated("Send an API key, as `Authorization: Bearer KEY` (EVERDICT_API_KEY for the CLI).")
        caller = caller_for_key(key.strip())
        if request.headers.get("X-Everdict-Workspace", caller.workspace) != caller.workspace:
            raise NotFound("This key belongs to another workspace.")
        return None, caller


class AlwaysJson(BaseContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> tuple[Any, str]:
        return JSONRenderer(), JSONRenderer.media_type


class OperationView(APIView):
    """Serves all the operations of one path."""

    authentication_classes = [CallerAuthentication]
    content_negotiation_class = AlwaysJson
    operations: dict[str, Operation] = {}

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        response = super().dispatch(request, *args, **kwargs)
        # A view is part of a cycle, so it would keep a large reply in memory until the collector next runs.
        del self.response
        return response

    def serve(self, request: Request, **in_path: str) -> HttpResponseBase:
        operation = self.operations.get(request.method or "")
        if operation is None:
            raise errors.MethodNotAllowed(f"{request.path} takes {' or '.join(self.operations)}.")
        assert isinstance(request.auth, Caller)
        request.auth.require(operation.needs)
        result = operation.handler(request.auth, **tidy(in_path), **_arguments(operation, request))
        if isinstance(result, HttpResponseBase):
            return result
        if result is None:
            return HttpResponse(status=operation.status)
        return HttpResponse(result.to_json(), "application/json", operation.status)

    get = post = put = patch = delete = http_method_not_allowed = serve  # type: ignore[assignment]
    options = serve  # type: ignore[assignment]

    @property
    def allowed_methods(self) -> list[str]:
        return list(self.operations)

    def handle_exception(self, exc: Exception) -> Any:
        if fault := disk_fault(exc):
            logger.warning("Cannot write to the disk: %s", exc)
            # A server's folders are not its users' business.
            exc = fault if disk_watch.started else errors.Unavailable("The server cannot write to its disk.")
        if isinstance(exc, DATABASE_TROUBLE):
            logger.warning("The database is unavailable: %s", exc)
            exc = errors.Unavailable("The database is unavailable. Try again.")
        if isinstance(exc, UnreadablePostError):
            exc = errors.BadRequest("The request body ended early.")
        if not isinstance(exc, errors.EverdictError):
            raise exc
        return error_response(exc)


def _arguments(operation: Operation, request: Request) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    if "query" in operation.types:
        arguments["query"] = parse(operation.types["query"], tidy(request.query_params.dict()), "In the query")
    if "body" in operation.types:
        body = parse_json(_body_text(request) or "{}", "The request body")
        arguments["body"] = parse(operation.shape_of(body), body)
    if "upload" in operation.types:
        arguments["upload"] = _chunks(request, limits.BLOB_BYTES)
    if "idempotency_key" in operation.types:
        arguments["idempotency_key"] = tidy(request.headers.get("Idempotency-Key"))
    return arguments


def _body_text(request: Request) -> str:
    try:
        return b"".join(_chunks(request, limits.BODY_BYTES)).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise errors.BadRequest("The request body is not UTF-8 text.") from None


def _chunks(request: Request, most: int) -> Iterator[bytes]:
    length = request.headers.get("Content-Length", "")
    # Django reads nothing of a chunked body, though the server has already taken its framing off.
    stream = request.META["wsgi.input"] if not length and "Transfer-Encoding" in request.headers else request._request
    size = int(length) if length.isdecimal() else 0
    while size <= most and (chunk := stream.read(limits.MIB)):
        size += 0 if length else len(chunk)
        yield chunk
    if size > most:
        raise errors.TooLarge(f"The request body is over the limit of {limits.in_mib(most)}.")


def url_patterns(operations: list[Operation]) -> list[URLPattern]:
    by_path: dict[str, dict[str, Operation]] = defaultdict(dict)
    for operation in operations:
        by_path[operation.path][operation.method] = operation
    # Fixed words go first, so that /scorecards/validate is not read as an id.
    return [
        path(route[1:].replace("{", "<").replace("}", ">"), OperationView.as_view(operations=by_path[route]))
        for route in sorted(by_path, key=lambda route: route.count("{"))
    ]


def error_response(error: errors.EverdictError) -> HttpResponse:
    body = ErrorBody(code=error.code, message=error.message, data=error.data)
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    return HttpResponse(body.to_json(), "application/json", error.status, headers=headers)


def health(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"ok": True})


def unknown_route(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(errors.NotFound(f"There is no route {request.path[:200]}. /openapi.json lists them all."))


def internal_error(request: HttpRequest) -> HttpResponse:
    return error_response(errors.EverdictError("Something went wrong inside everdict. Its log has the details."))
