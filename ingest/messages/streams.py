"""This module joins the events of a streamed reply into the reply that the request would have had unstreamed."""

from typing import Any

from everdict.core.text import as_text
from ingest.values import Json, decoded, mapping_in

END_MARK = "[DONE]"
_ANTHROPIC_EVENTS = ("message_start", "message_delta", "message_stop", "content_block_start", "content_block_delta")
_LAST_RESPONSE_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def is_stream_event(value: Any) -> bool:
    if type(value) is not dict:
        return False
    if type(choices := value.get("choices")) is list:
        # Azure opens a stream with a chunk that has no choices.
        return all(type(choice) is dict and "delta" in choice and not choice.get("message") for choice in choices)
    kind = value.get("type")
    return type(kind) is str and (kind in _ANTHROPIC_EVENTS or kind.startswith("response."))


def events_in(text: str) -> list[Any]:
    """Reads server-sent events that were saved as text. Model APIs put each event's data on one line."""
    lines = (line.removeprefix("data:").strip() for line in text.split("\n") if line.startswith("data:"))
    return [decoded(line) for line in lines]


class Stream:
    """Takes the events of OpenAI chat, OpenAI Responses or Anthropic, and ignores any other."""

    def __init__(self) -> None:
        self.ended = False
        """The provider has said why the model stopped, so the reply is whole."""
        self._api: str | None = None
        self._fields: Json = {}
        self._stop: str | None = None
        self._text: list[str] = []
        self._parts: list[Any] = []
        # These hold the calls of a chat stream or the blocks of an Anthropic one, and the pieces of each.
        self._blocks: list[tuple[Json, list[str]]] = []
        self._by_index: dict[Any, tuple[Json, list[str]]] = {}

    def add(self, event: Any) -> None:
        if event == END_MARK:
            self.ended = self.ended or self._api == "chat"
        elif type(event) is not dict:
            return
        elif type(choices := event.get("choices")) is list and all(type(choice) is dict for choice in choices):
            self._add_chunk(event)
        elif event.get("type") in _ANTHROPIC_EVENTS:
            self._add_anthropic_event(event)
        elif str(event.get("type")).startswith("response."):
            self._add_response_event(event)

    def reply(self) -> Json | None:
        """Returns None if no event was of a known API."""
        if self._api == "responses":
            return self._fields | {"object": "response", "output": self._fields.get("output") or self._parts}
        if self._api == "anthropic":
            content = [_whole_block(block, "".join(pieces)) for block, pieces in self._blocks]
            return self._fields | {"type": "message", "role": "assistant", "content": content}
        if self._api is None:
            return None
        text = "".join(self._text)
        content_parts = [*self._parts, {"type": "text", "text": text}]
        message: Json = {"role": "assistant", "content": content_parts if self._parts else text}
        message["tool_calls"] = [
            {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": "".join(pieces)}}
            for call, pieces in self._blocks
        ]
        return self._fields | {"choices": [{"index": 0, "message": message, "finish_reason": self._stop}]}

    def _open_block(self, index: Any, block: Json) -> None:
        self._by_index[index] = (block, [])
        self._blocks.append(self._by_index[index])

    def _add_chunk(self, chunk: Json) -> None:
        self._api = "chat"
        self._fields |= {key: chunk[key] for key in ("id", "model", "usage") if chunk.get(key)}
        # Later choices are alternatives to the first.
        for choice in (choice for choice in chunk["choices"] if not choice.get("index")):
            delta = choice.get("delta") or {}
            if "delta" not in choice and choice.get("finish_reason") and not self._text:
                # A server that cannot stream sends its whole message as one event.
                delta = choice.get("message") or {}
            self._add_content(delta.get("content") or delta.get("refusal") or [])
            for piece in delta.get("tool_calls") or ():
                self._add_call(piece)
            if delta.get("function_call"):
                self._add_call({"function": delta["function_call"]})
            if choice.get("finish_reason"):
                self._stop, self.ended = choice["finish_reason"], True

    def _add_content(self, content: Any) -> None:
        parts = content if type(content) is list else [content]
        for part in parts:
            if type(part) is not dict:
                self._text.append(str(part))
            elif part.get("type") == "text":
                self._text.append(part["text"])
            else:
                self._parts.append(part)

    def _add_call(self, piece: Json) -> None:
        index, function = piece.get("index"), piece.get("function") or piece.get("custom") or {}
        name, known = function.get("name") or "", self._by_index.get(index)
        # Some servers give every call the same index, and then only a new id shows that another has begun.
        if known is None or (name and piece.get("id") and piece["id"] != known[0]["id"]):
            self._open_block(index, {"id": piece.get("id"), "name": ""})
        call, pieces = self._by_index[index]
        # A name may come in pieces, or whole in every chunk.
        if name != call["name"]:
            call["name"] += name
        arguments = function.get("arguments") or function.get("input") or ""
        pieces.append(as_text(arguments))

    def _add_anthropic_event(self, event: Json) -> None:
        kind, delta = event["type"], mapping_in(event.get("delta"))
        if kind == "message_start" and type(event.get("message")) is dict:
            self._api, self._fields = "anthropic", dict(event["message"])
        elif self._api != "anthropic":
            return
        elif kind == "content_block_start":
            self._open_block(event["index"], event["content_block"])
        elif kind == "content_block_delta":
            self._by_index[event["index"]][1].append(delta.get("text") or delta.get("partial_json") or "")
        elif kind == "message_delta":
            counts = {key: value for key, value in mapping_in(event.get("usage")).items() if value is not None}
            self._fields |= delta | {"usage": mapping_in(self._fields.get("usage")) | counts}
            self.ended = self.ended or bool(delta.get("stop_reason"))

    def _add_response_event(self, event: Json) -> None:
        if type(event.get("response")) is dict:
            self._api, self._fields = "responses", event["response"]
            self.ended = event["type"] in _LAST_RESPONSE_EVENTS
        elif event["type"] == "response.output_item.done":
            # Some servers leave the items out of the last event.
            self._parts.append(event["item"])


def _whole_block(block: Json, streamed: str) -> Json:
    if block.get("type") == "text":
        return block | {"text": block.get("text", "") + streamed}
    return block | {"input": decoded(streamed)} if streamed else block
