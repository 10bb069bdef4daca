"""This module builds HTTP requests from a harness's templates and one case's values."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode, urlsplit

from everdict.core.text import as_text
from everdict.errors import BadRequest
from everdict.outbound.addresses import origin_of
from everdict.schemas.harnesses import HarnessSpec
from everdict.schemas.model_specs import ModelSpec
from runners.commands.placeholders import PLACEHOLDER, Values, names_in_params
from runners.failures import TrialError

# What keeps one trial's state apart from another's in a store that they share.
ISOLATION_KEYS = {
    "thread_id": "{}",
    "stream_channel": "everdict:{}",
    "key_prefix": "everdict:{}:",
    "minio_prefix": "everdict/{}/",
    "schema": "everdict_{}",
}
_IN_ROUTE = re.compile(r"\{\{? *([^{}]*?) *\}\}?")
_MESSAGES = re.compile(r"\{\{ *messages *\}\}")
_CHAT = "/chat/completions"
_CONTENT_TYPES = {"json": "application/json", "form": "application/x-www-form-urlencoded"}


class Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None = None


class Templates:
    def __init__(self, spec: HarnessSpec, url: str, model: ModelSpec | None) -> None:
        """Raises BadRequest. `url` is the harness's, or that of its front door from inside the container."""
        self._spec, self._door = spec, spec.front_door
        origin, parts = _origin(url), urlsplit(url)
        path, query = parts.path, f"?{parts.query}" if parts.query else ""
        if self._door.submit and query:
            raise BadRequest("harness.url: put its query in frontDoor.submit.")
        if spec.is_chat and not self._door.submit:
            path = (path.rstrip("/") or "/v1").removesuffix(_CHAT) + _CHAT
        self._base = origin + path.rstrip("/") if self._door.submit else origin
        self._submit = self._door.submit or (path or "/") + query
        self._body = _chat_body(spec, model) if spec.is_chat else self._door.request.body_template
        if self._submit.startswith("GET ") and self._body is not None:
            raise BadRequest("harness.frontDoor: a GET has no body. Put the task in its path, as in /ask?q={task}.")
        if self._door.request.encoding == "form" and not isinstance(self._body, dict | None):
            raise BadRequest("harness.frontDoor.request: the bodyTemplate of a form must be a mapping.")
        self.names = {*_IN_ROUTE.findall(self._base + self._submit), *_names_in(self._body)}
        self.names.update(_names_in(self._door.request.headers), names_in_params(spec.params))
        if self.has_default_body:
            self.names |= {"task", "messages"}
            if self._door.completion.mode == "callback":
                self.names.add("callback_url")
        self.status_names = set(_IN_ROUTE.findall(self._door.completion.status_path or ""))

    @property
    def has_default_body(self) -> bool:
        return self._body is None and not self._submit.startswith("GET ")

    def submit(self, values: Values, secrets: dict[str, str]) -> Request:
        method, url = self._route(self._submit, "POST", values)
        headers = self._headers(values, secrets)
        if self._door.completion.mode == "stream":
            headers.setdefault("accept", "text/event-stream")
        if method == "GET":
            return Request(method, url, headers)
        body = _default_body(values) if self.has_default_body else _filled(self._body, values)
        encoding = self._door.request.encoding
        text = json.dumps(body) if encoding == "json" else urlencode({name: as_text(v) for name, v in body.items()})
        return Request(method, url, {"content-type": _CONTENT_TYPES[encoding]} | headers, text.encode())

    def status(self, submitted: Request, values: Values) -> Request:
        method, url = self._route(self._door.completion.status_path or "", "GET", values)
        return Request(method, url, {name: text for name, text in submitted.headers.items() if name != "content-type"})

    def _route(self, route: str, usual_method: str, values: Values) -> tuple[str, str]:
        method, _, path = route.rpartition(" ") if not route.startswith("/") else ("", "", route)
        return method or usual_method, _IN_ROUTE.sub(lambda found: _in_url(values(found[1])), self._base + path)

    def _headers(self, values: Values, secrets: dict[str, str]) -> dict[str, str]:
        headers = {"traceparent": values("traceparent")}
        if self._spec.api_key_secret:
            headers["authorization"] = f"Bearer {secrets[self._spec.api_key_secret].strip()}"
        for name, value in self._door.request.headers.items():
            text = _filled_text(value, values) if isinstance(value, str) else secrets[value.secret_ref]
            headers[name.lower()] = text.strip()
        for name, text in headers.items():
            if not (text.isascii() and text.isprintable()):
                raise TrialError("REQUEST_REFUSED", f"The header {name} must be one line of plain ASCII.")
        return headers


def _origin(url: str) -> str:
    try:
        origin = origin_of(url)
    except BadRequest as error:
        raise BadRequest(f"harness.url: {error.message}") from None
    if "{" in origin:
        raise BadRequest("harness.url: its host cannot hold a placeholder.")
    return origin


def _in_url(text: str) -> str:
    """Dots alone would be read as a step up the path."""
    return text.replace(".", "%2E") if text in (".", "..") else quote(text, safe="")


def _default_body(values: Values) -> dict[str, Any]:
    known: dict[str, Any] = {name: values(name) for name in ("thread_id", "stream_channel", "minio_prefix")}
    known |= {name: text for name in ("callback_url", "browser_cdp_url") if (text := values(name))}
    if len(messages := json.loads(values("messages"))) > 1:
        known["messages"] = messages
    return {"task": values("task"), **known}


def _chat_body(spec: HarnessSpec, model: ModelSpec | None) -> dict[str, Any]:
    system = [{"role": "system", "content": "{{system}}"}] if "system" in spec.params else []
    asked = {"role": "user", "content": "{{prompt}}"} if "prompt" in spec.params else "{{messages}}"
    body: dict[str, Any] = {"model": "{{model}}", "messages": [*system, asked]}
    if model and model.params.temperature is not None:
        body["temperature"] = model.params.temperature
    if model and model.params.max_tokens:
        body["max_completion_tokens" if model.is_official else "max_tokens"] = model.params.max_tokens
    if spec.front_door.completion.mode == "stream":
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    return body


def _names_in(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield from PLACEHOLDER.findall(template)
    elif isinstance(template, dict | list):
        items = template.values() if isinstance(template, dict) else template
        for item in items:
            yield from _names_in(item)


def _filled(template: Any, values: Values) -> Any:
    """Values go into the parsed template, so none can change its structure, but `{{messages}}` alone is a list."""
    if _is_messages(template):
        return json.loads(values("messages"))
    if isinstance(template, str):
        return _filled_text(template, values)
    if isinstance(template, dict):
        return {key: _filled(item, values) for key, item in template.items()}
    if not isinstance(template, list):
        return template
    items = []
    for item in template:
        if _is_messages(item):
            items.extend(_filled(item, values))
        else:
            items.append(_filled(item, values))
    return items


def _is_messages(template: Any) -> bool:
    return isinstance(template, str) and _MESSAGES.fullmatch(template) is not None


def _filled_text(template: str, values: Values) -> str:
    return PLACEHOLDER.sub(lambda found: values(found[1]), template)
