"""A chat stream reports tokens only on request, so the gateway asks, and hides the extra event from the agent."""

import json
import re

from ingest.values import mapping_in
from runners.gateway.calls import Call

_END_OF_EVENT = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)")
_NO_CHOICES = re.compile(rb'"choices":\s*\[\s*\]')


def lacks_usage(call: Call) -> bool:
    if call.kind != "conversation" or not call.path.endswith("/chat/completions") or not call.request.get("stream"):
        return False
    return not mapping_in(call.request.get("stream_options")).get("include_usage")


def asking_for_usage(call: Call) -> bytes:
    options = mapping_in(call.request.get("stream_options")) | {"include_usage": True}
    return json.dumps(call.request | {"stream_options": options}).encode()


class UsageFilter:
    """It holds back only a part of an event, which no client could act on."""

    def __init__(self) -> None:
        self._held = bytearray()

    @property
    def rest(self) -> bytes:
        return bytes(self._held)

    def passed(self, piece: bytes) -> bytes:
        # An event may hold an image and come in thousands of pieces, so only the new piece is searched for its end.
        start = len(self._held)
        self._held += piece
        if not _END_OF_EVENT.search(self._held, start):
            return b""
        *events, rest = _END_OF_EVENT.split(self.rest)
        self._held = bytearray(rest)
        return b"".join(event for event in events if not _is_only_usage(event))


def _is_only_usage(event: bytes) -> bool:
    if not _NO_CHOICES.search(event):
        return False
    chunk = mapping_in(event.decode(errors="replace").strip().removeprefix("data:").strip())
    return chunk.get("choices") == [] and bool(chunk.get("usage"))
