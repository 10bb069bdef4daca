"""Server-sent events, read until one of them ends the run."""

from collections.abc import Iterator

import httpx2

from everdict.core.text import as_text, storable
from everdict.schemas.completions import Completion
from ingest.messages.streams import END_MARK, Stream
from runners.failures import TrialError
from runners.harnesses.service.replies import Reply, reply_of


def read_stream(completion: Completion, headers: dict[str, str], pieces: Iterator[bytes]) -> Reply:
    """A stream that merely stops may have been cut off, so what it held is never graded."""
    if not (kind := headers.get("content-type", "")).lower().startswith("text/event-stream"):
        raise TrialError("HARNESS_RUN_FAILED", f"The agent's reply is {kind or 'untyped'}, not text/event-stream.")
    request, content = httpx2.Request("GET", "/"), _with_last_event_closed(pieces)
    response = httpx2.Response(200, headers={"content-type": kind}, content=content, request=request)
    last, said, stream = Reply("", None), list[str](), Stream()

    def whole() -> Reply:
        # The event that matched `failed` is matched again later, so its own fields must stay as they are.
        body, fields = stream.reply() or {}, last.document or {}
        document = body | fields if last.matches(completion.failed) else fields | body
        return last._replace(document=document, streamed="".join(said) if said else None)

    for event in httpx2.EventSource(response, max_event_size=None):
        if event.data == END_MARK:
            if completion.done:
                break
            return whole()
        last = _reply_in(event)
        if not last.matches(completion.failed):
            _require_sound(last, completion)
        if completion.delta and (piece := last.at(completion.delta)) is not None:
            said.append(as_text(piece))
        try:
            stream.add(last.document)
        except (TypeError, AttributeError, KeyError):
            raise TrialError("UPSTREAM_ERROR", "An event of the agent's stream is not valid.", last.text) from None
        if last.matches(completion.failed) or last.matches(completion.done):
            return whole()
    # Only OpenAI's chat API sends the end mark, and not every server of that API does.
    if stream.ended and not completion.done:
        return whole()
    ending = f"an event that matches 'done' ({completion.done.field})" if completion.done else END_MARK
    raise TrialError("UPSTREAM_ERROR", f"The agent's stream ended without {ending}.", last.text)


def _with_last_event_closed(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Servers often leave out the blank line after it. One that stops within a line is still cut off."""
    piece = b""
    for piece in pieces:
        yield piece
    if piece.endswith(b"\n"):
        yield b"\n"


def _require_sound(event: Reply, completion: Completion) -> None:
    # With a matcher for the end, an `error` field may be about one step that the agent got over.
    in_fields = completion.done is None and (event.at("error") or event.at("choices[0].finish_reason") == "error")
    if in_fields or "error" in (event.at("event"), event.at("type")):
        raise TrialError("UPSTREAM_ERROR", "The agent's stream reports an error.", event.text)
    if completion.delta != "data" and event.text.startswith("{") and event.document.get("data") == event.text:
        raise TrialError("UPSTREAM_ERROR", "An event of the agent's stream is broken JSON.", event.text)


def _reply_in(event: httpx2.ServerSentEvent) -> Reply:
    """The event's name can be matched as `event`, and data that is no JSON object is found at `data`."""
    reply = reply_of(storable(event.data))
    fields = reply.document if isinstance(reply.document, dict) else {"data": reply.text}
    return reply._replace(document={"event": event.event} | fields)
