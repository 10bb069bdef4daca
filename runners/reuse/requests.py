"""This module decides when two model requests are the same, and which lean on what the provider keeps."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any

from everdict.core.digests import text_digest
from ingest.values import Json, mapping_in

MESSAGE = "message"
_CONVERSATIONS = ("messages", "input")
_KEY_HEADERS = ("authorization", "x-api-key", "api-key")
# These name the client, the connection or the one request. Any other header may change a reply, and so must match.
_IGNORED_HEADERS = {
    *_KEY_HEADERS,
    *("user-agent", "cookie", "idempotency-key", "x-request-id", "x-client-request-id", "x-correlation-id"),
    *("traceparent", "tracestate", "baggage", "sentry-trace", "x-amzn-trace-id"),
    *("x-stainless-lang", "x-stainless-package-version", "x-stainless-os", "x-stainless-arch", "x-stainless-async"),
    *("x-stainless-runtime", "x-stainless-runtime-version", "x-stainless-retry-count", "x-stainless-raw-response"),
    *("session_id", "session-id", "conversation_id", "thread_id", "thread-id", "x-claude-code-session-id"),
    *("x-codex-turn-metadata", "x-codex-window-id", "x-codex-installation-id"),
}
# Any other header may hold a credential that everdict was never told of, so only its digest is kept.
_SHOWN_HEADERS = ("anthropic-", "openai-beta", "x-stainless-", "accept", "content-type")
# These only label a request. A provider may still refuse one that is too long or of the wrong type.
_LABELS = ("metadata", "client_metadata", "prompt_cache_key", "user", "safety_identifier")
_LABEL_LIMITS = (64, 256, 512)
_MADE_UP_ID = re.compile(r"([a-z]+_)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CHAINS = ("previous_response_id", "conversation")
_STATE = (*_CHAINS, "container", "mcp_servers", "web_search_options", "background", "data_sources")
_OWN_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch")
_OWN_TOOL_FAMILIES = ("bash_", "text_editor_", "memory_", "computer")
_STORED_PARTS = ('"file_id":', '"type":"item_reference"', '"file_url":"http', '"url":"http', '"image_url":"http')


class Request:
    def __init__(self, url: str, headers: Iterable[tuple[str, str]], body: bytes, *, key: str, is_official: bool):
        """`key` stands for the credential with which it would be sent. Header names are in lower case."""
        self.url, self.headers, self.body, self.key, self.is_official = url, list(headers), body, key, is_official
        self.own_replies: Collection[str] = ()
        """These are the ids of the replies that its trial has had."""

    @cached_property
    def fields(self) -> Json:
        try:
            return mapping_in(self.body.decode().lstrip())
        except (UnicodeDecodeError, RecursionError):
            return {}

    @property
    def model(self) -> str:
        return str(self.fields.get("model", ""))

    @property
    def check_key(self) -> tuple[str, ...]:
        """One live call vouches for all the requests that have this in common."""
        sent = sorted(value for name, value in self.headers if name in _KEY_HEADERS)
        return self.url, self.model, text_digest(json.dumps([self.key, sent]))

    @cached_property
    def parts(self) -> list[str]:
        """Each is a name and a value, as JSON. Keys keep their order within a value, since a model reads them in it."""
        return [json.dumps(part, separators=(",", ":")) for part in self._parts()]

    def _parts(self) -> Iterator[tuple[str, Any]]:
        yield "endpoint", self.url
        for name, value in sorted(self.headers):
            if name not in _IGNORED_HEADERS:
                yield f"header {name}", value if name.startswith(_SHOWN_HEADERS) else text_digest(value)
        if not self.fields:
            yield "body", text_digest(self.body.decode("latin-1"))
        lists = [name for name in _CONVERSATIONS if type(self.fields.get(name)) is list]
        for name in sorted(self.fields.keys() - set(lists)):
            yield f".{name}", _form_of(self.fields[name]) if name in _LABELS else self.fields[name]
        for name in lists:
            yield f".{name}", []
            yield from ((MESSAGE, _without_own_id(message)) for message in self.fields[name])

    @property
    def is_chained(self) -> bool:
        return any(self.fields.get(name) for name in _CHAINS)

    @property
    def _has_own_thread(self) -> bool:
        """Such a thread holds only this trial's calls. Anthropic's SDK sends them all again if it is gone."""
        thread = mapping_in(self.fields["thread"])
        return thread.get("type") == "create" or str(thread.get("previous_message_id")) in self.own_replies

    @cached_property
    def provider_state(self) -> str | None:
        """Names what the reply would depend on that can change at the provider while the request stays the same."""
        if name := next((name for name in _STATE if self.fields.get(name) not in (None, False, [])), None):
            return f"`{name}`"
        if self.fields.get("thread") and not self._has_own_thread:
            return "a thread from before its trial"
        if type(self.fields.get("prompt")) is dict:
            return "a stored prompt"
        if "search" in self.model or "deep-research" in self.model:
            return "a model that searches the web"
        tools = self.fields.get("tools")
        if hosted := next(filter(_is_hosted, tools if type(tools) is list else []), None):
            return f"the hosted tool `{hosted['type']}`"
        # The model's own messages hold its tools' arguments, and a URL among those is no file.
        sent = (one for name, one in self._parts() if name == MESSAGE and mapping_in(one).get("role") != "assistant")
        messages = (json.dumps(message, separators=(",", ":")) for message in sent)
        if any(mark in message for message in messages for mark in _STORED_PARTS):
            return "a stored file or one at a URL"
        return None


def _is_hosted(tool: Any) -> bool:
    """A kind of tool that is not known to run on the agent's side is taken to run at the provider."""
    kind = mapping_in(tool).get("type") or "function"
    if kind == "shell":
        return bool(mapping_in(tool.get("environment")).get("type", "local") != "local")
    if kind == "tool_search":
        # It searches only the tools of this very request.
        return False
    return kind not in _OWN_TOOLS and not str(kind).startswith((*_OWN_TOOL_FAMILIES, "tool_search_tool"))


def _without_own_id(message: Any) -> Any:
    """Codex makes up an id for each item that it writes. No model reads it, and providers' ids are of another form."""
    if type(message) is dict and (made_up := _MADE_UP_ID.fullmatch(str(message.get("id")))):
        return message | {"id": made_up[1]}
    return message


def _form_of(label: Any) -> Any:
    if type(label) is dict:
        return {name: _form_of(value) for name, value in sorted(label.items())}
    if type(label) is not str:
        return label
    return next((f"text of up to {most} characters" for most in _LABEL_LIMITS if len(label) <= most), "long text")
