"""This module sends requests to an observability platform, with its credential, retries and errors."""

import base64
import json
from collections.abc import Callable, Collection, Iterator
from time import sleep
from typing import Any
from urllib.parse import quote, urlencode

from everdict.core.text import decode_output, one_line
from everdict.errors import EverdictError
from everdict.outbound.addresses import OutboundError
from everdict.outbound.http import Credential, Outbound, Response, retry_after
from everdict.schemas.platforms import SinkSpec, SourceSpec
from everdict.workspaces.outbound_policy import configured_policy
from everdict.workspaces.secrets import secret_for_url
from ingest import limits
from ingest.values import Json

_BUSY = (408, 425, 429, 502, 503, 504)
_FIRST_WAIT_SEC = 0.5


class UpstreamError(EverdictError):
    """`answered` is the platform's HTTP status, if it gave one."""

    code = "UPSTREAM_ERROR"
    status = 502

    def __init__(self, message: str, *, retryable: bool = False, answered: int | None = None) -> None:
        super().__init__(message, {"retryable": retryable})
        self.retryable = retryable
        self.answered = answered

    @classmethod
    def from_response(cls, what: str, response: Response) -> "UpstreamError":
        message = f"{what} answered {response.status}: {one_line(decode_output(response.body[:5000]), 300)}"
        return cls(message, retryable=response.status in _BUSY or response.status >= 500, answered=response.status)


class Unreachable(UpstreamError):
    """The platform has not answered at all, and somebody is waiting."""


class Connection:
    def __init__(self, workspace: str, spec: SourceSpec | SinkSpec, *, patient: bool = True) -> None:
        """Unless the connection is `patient`, it does not wait for a platform that has never answered."""
        self._patient = patient
        self.name = f"{spec.kind} at {spec.endpoint}"
        self._endpoint = spec.endpoint
        self._secret = secret_for_url(workspace, spec.auth_secret_name, spec.endpoint) if spec.auth_secret_name else ""
        self.credential = Credential(spec.endpoint, _headers(spec.kind, self._secret.strip())) if self._secret else None
        self._outbound = Outbound(configured_policy(), self.credential)

    def close(self) -> None:
        self._outbound.close()

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, None, **query)

    def find(self, path: str, **query: Any) -> Any:
        """Returns the reply to a GET, or None for a 404."""
        return unless((404,), lambda: self.get(path, **query))

    def call(self, method: str, path: str, body: Any, patient_with: Collection[int] = (), **query: Any) -> Any:
        given = urlencode({key: value for key, value in query.items() if value is not None}, doseq=True)
        content = None if body is None else json.dumps(body).encode()
        headers = {"content-type": "application/json", "accept": "application/json"}
        response = self.send(method, f"{path}?{given}" if given else path, content, headers, patient_with)
        try:
            return json.loads(response.body) if response.body or method == "GET" else {}
        except (ValueError, RecursionError):
            raise UpstreamError(f"{self.name} did not answer {path} with whole JSON. Check the endpoint.") from None

    def send(
        self, method: str, path: str, body: bytes | None, headers: Json, patient_with: Collection[int] = ()
    ) -> Response:
        """Every request here is safe to repeat. `patient_with` adds statuses that are worth waiting out."""
        attempt = 0
        while True:
            wait, attempt = _FIRST_WAIT_SEC * 2**attempt, attempt + 1
            try:
                response = self._once(method, path, body, headers)
            except OutboundError as failure:
                if failure.retryable and not self._patient:
                    raise Unreachable(failure.message, retryable=True) from None
                error = UpstreamError(failure.message, retryable=failure.retryable)
                again = failure.cause == "unreachable"
            else:
                self._patient = True
                if 200 <= response.status < 300:
                    return response
                what = f"{self.name} ({method} {path.partition('?')[0]})"
                error = UpstreamError.from_response(what, self._masked(response))
                again = response.status in _BUSY or response.status in patient_with
                asked = retry_after(response.headers)
                wait = wait if asked is None else asked
            if not again or attempt == limits.TRIES or wait > limits.WAIT_SEC:
                raise error
            sleep(wait)

    def pages(self, page: Callable[[Any], tuple[list[Any], Any]], opening: Any = None) -> Iterator[Any]:
        """Yields the items of every page, or raises. `page` takes a cursor, and returns its items and the next one.

        `opening` is the first page, if that was read already.
        """
        cursor = None
        seen: set[Any] = set()
        while True:
            items, cursor = page(cursor) if cursor or opening is None else opening
            yield from items
            if not cursor:
                return
            if cursor in seen or len(seen) == limits.PAGES:
                raise UpstreamError(f"{self.name} gives pages without end.")
            seen.add(cursor)

    def _once(self, method: str, path: str, body: bytes | None, headers: Json) -> Response:
        return self._outbound.request(
            method,
            self._endpoint + path,
            headers=headers,
            body=body,
            most_bytes=limits.REPLY_BYTES,
            timeout_sec=limits.REQUEST_SEC,
        )

    def _masked(self, response: Response) -> Response:
        """Some servers quote the key that they refuse, and errors are stored."""
        if not self.credential:
            return response
        body = response.body
        for value in (*self.credential.headers.values(), self._secret):
            body = body.replace(value.strip().rpartition(" ")[2].encode(), b"***")
        return response._replace(body=body)


def unless(statuses: Collection[int], request: Callable[[], Any]) -> Any:
    """Returns the reply, or None if the platform answers with one of `statuses`."""
    try:
        return request()
    except UpstreamError as error:
        if error.answered in statuses:
            return None
        raise


def segment(name: str) -> str:
    """Quotes a name as one segment of a path, so that it cannot lead to another."""
    return quote(name, safe="") if name.strip(".") else name.replace(".", "%252E")


def _headers(kind: str, secret: str) -> Json:
    if kind == "langsmith":
        return {"x-api-key": secret}
    if " " in secret:
        return {"authorization": secret}
    if ":" in secret and kind != "phoenix":
        return {"authorization": f"Basic {base64.b64encode(secret.encode()).decode()}"}
    return {"authorization": f"Bearer {secret}"}
