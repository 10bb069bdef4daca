"""This module reads one request to a model and its reply, as a client, a proxy or a batch job saves them."""

from typing import Any, NamedTuple

from everdict.core.text import as_text
from ingest.messages.turns import unstreamed
from ingest.values import Json, count, decoded, first, mapping_in

_REQUEST_KEYS = ("request", "request_body", "requestBody")
_REPLY_KEYS = ("response", "response_body", "responseBody")


class Exchange(NamedTuple):
    request: Json
    reply: Json | None
    """This is None if the record holds no reply of a model."""
    error: str | None

    @property
    def messages(self) -> list[Any] | None:
        """Returns what the model was sent. The Responses API takes a list of items, or only the user's text."""
        listed = first(self.request, "messages", "traj", "conversation")
        if listed is None and (self.reply is not None or self.error):
            listed = first(self.request, "input", "contents")
            if type(listed) is str:
                return [{"role": "user", "content": listed}]
        return listed if type(listed) is list else None

    @property
    def previous_reply(self) -> Any:
        """Returns the id of the reply that this request goes on from, if the provider keeps the history."""
        named = self.request.get("previous_response_id") or (self.reply or {}).get("previous_response_id")
        return named or mapping_in(self.request.get("thread")).get("previous_message_id")


def is_reply(body: Any) -> bool:
    """Says whether this is the body of a model API's reply."""
    if type(body) is not dict:
        return False
    if type(choices := body.get("choices") or body.get("candidates")) is list:
        # A question with multiple choices has a list of that name too.
        return type(choices[0]) is dict and bool(choices[0].keys() & {"message", "content", "finish_reason"})
    is_anthropics = body.get("role") == "assistant" and type(body.get("content")) is list
    return is_anthropics or body.get("object") == "response" or _has_items(body.get("output"))


def exchange_in(record: Json) -> Exchange:
    request = mapping_in(_body_of(first(record, *_REQUEST_KEYS))) or record
    # Anthropic's batches call the response a result.
    result = mapping_in(record.get("result"))
    response = first(record, *_REPLY_KEYS) or result.get("message") or record
    body = unstreamed(_body_of(response))
    if is_reply(body):
        return Exchange(request, body, None)
    status = first(mapping_in(response), "status_code", "status") or record.get("status_code")
    error = mapping_in(body).get("error") or record.get("error") or result.get("error")
    if str(status).isdecimal() and (count(status) or 0) >= 400:
        return Exchange(request, None, f"HTTP {status}: {as_text(error or body)}")
    if result.get("type") in ("expired", "canceled"):
        error = f"The request is {result['type']}."
    return Exchange(request, None, as_text(error) if error else None)


def has_response(record: Json) -> bool:
    return first(record, *_REPLY_KEYS) is not None


def _has_items(output: Any) -> bool:
    return type(output) is list and bool(output) and all(type(item) is dict and "type" in item for item in output)


def _body_of(message: Any) -> Any:
    message = decoded(message)
    return decoded(message["body"]) if type(message) is dict and "body" in message else message
