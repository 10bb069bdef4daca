"""This module reads an agent's reply or stream of events: whether it has ended, its answer, and what it cost."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from typing import Any, NamedTuple

import httpx2

from everdict.core.documents import parse_json
from everdict.core.dot_paths import value_at
from everdict.core.text import as_text, storable
from everdict.core.tokens import output_with_reasoning
from everdict.errors import BadRequest, listed
from everdict.pricing import charge
from everdict.schemas.completions import Completion, Matcher
from everdict.schemas.model_specs import Prices
from everdict.schemas.trace import Cost, LlmCall, ToolCall
from ingest.drafts import malformed
from ingest.messages.endings import BadEnding, bad_ending
from ingest.messages.exchanges import is_reply
from ingest.messages.shapes import Turn
from ingest.messages.streams import END_MARK, Stream
from ingest.messages.turns import turns_in
from ingest.spans.usage import cost_in_reply
from ingest.values import amount, count, decoded
from runners.failures import TrialError

_USUAL_KEYS = ("answer", "output", "response", "result", "reply", "text", "content", "message")
_ERROR_WORDS = ("error", "failed", "failure")


class Reply(NamedTuple):
    text: str
    document: Any
    """This is the parsed JSON, or else the text itself."""
    streamed: str | None = None
    """These are the pieces of the answer, put together."""

    def at(self, path: str) -> Any:
        return value_at(self.document, path, decoded)

    def matches(self, matcher: Matcher | None) -> bool:
        if matcher is None or (value := self.at(matcher.field)) is None:
            return False
        return as_text(value) in matcher.one_of if matcher.one_of else as_text(value) == matcher.equals

    def turns(self) -> list[Turn]:
        """Returns what a model said, if this is the reply of a model API. Traces are read by the same code."""
        if not is_reply(self.document):
            return []
        with self.wrong_shapes_refused():
            return turns_in(self.document, "assistant")

    def wrong_shapes_refused(self) -> AbstractContextManager[None]:
        return malformed("The agent's reply", "messages", lambda why: TrialError("UPSTREAM_ERROR", why, self.text))

    def bad_ending(self) -> BadEnding | None:
        turns = self.turns()
        with self.wrong_shapes_refused():
            return bad_ending(turns[-1].stop) if turns else None

    def ends(self, completion: Completion) -> bool:
        return completion.done is None or self.matches(completion.done) or self.matches(completion.failed)


def reply_of(text: str, content_type: str = "") -> Reply:
    if text.lstrip()[:1] in ("{", "[", '"'):
        with suppress(BadRequest):
            document = parse_json(text, "The reply")
            # Many servers label JSON as plain text, but plain text may also be an answer that is JSON.
            if not content_type.startswith("text/plain") or (
                isinstance(document, dict) and document.keys() & {*_USUAL_KEYS, "error", "choices", "status"}
            ):
                return Reply(text, document)
    # Broken JSON must not be graded as if it were the answer.
    broken = "json" in content_type and text.lstrip()[:1] in ("{", "[", "")
    return Reply(text, None if broken else text)


def reports_error(reply: Reply) -> bool:
    """Says whether the reply reports an error in one of the usual ways that servers use with HTTP 200."""
    if not isinstance(fields := reply.document, dict):
        return False
    said_no = fields.get("success") is False or fields.get("ok") is False
    return said_no or any(str(fields.get(key)).lower() in _ERROR_WORDS for key in ("status", "type"))


def answer_in(reply: Reply, path: str | None) -> str | None:
    if reply.streamed is not None and path is None:
        return reply.streamed
    if path:
        *preferred, last = path.split(" || ")
        found = next(filter(None, map(reply.at, preferred)), reply.at(last))
    elif not isinstance(reply.document, dict):
        found = reply.document if isinstance(reply.document, str) else None
    elif turns := reply.turns():
        found = next((turn.text for turn in reversed(turns) if turn.text), "")
    else:
        # Two candidates would be a guess, and an `error` means that what stands beside it is no answer.
        candidates = [reply.document[key] for key in _USUAL_KEYS if reply.document.get(key) is not None]
        plain = len(candidates) == 1 and not isinstance(candidates[0], dict | list)
        found = candidates[0] if plain and not reply.document.get("error") else None
    return None if found is None else str(as_text(found))


def tool_calls_in(reply: Reply) -> list[ToolCall]:
    calls = [call for turn in reply.turns() for call in turn.calls]
    with reply.wrong_shapes_refused():
        return [ToolCall(kind="tool_call", id=call.id, name=as_text(call.name), args=call.args) for call in calls]


def why_no_answer(reply: Reply, path: str | None) -> str:
    if isinstance(reply.document, dict):
        held = f"Its keys are {listed(reply.document, 12)}." if reply.document else "It is empty."
    else:
        held = "It is not valid JSON." if reply.document is None else "It is not a JSON object."
    if path:
        return f"The agent's reply has nothing at {path} (frontDoor.answer). {held}"
    return f"Say where the answer is in the agent's reply, with frontDoor.answer. {held}"


def model_call_in(reply: Reply, model: str | None, prices: Prices | None) -> LlmCall | None:
    """Returns the model call if the reply is OpenAI's or Anthropic's. Tokens that it does not report stay unknown."""
    call = LlmCall(kind="llm_call", model=as_text(reply.at("model") or model or "") or None)
    if reply.at("type") == "message" and reply.at("usage"):
        with suppress(ValueError, TypeError):
            call.cost = Cost.model_validate(cost_in_reply(reply.document))
            charge(call, prices)
        return call
    if not isinstance(reply.at("choices"), list):
        return None
    with suppress(ValueError, TypeError):
        prompt, completion = (count(reply.at(f"usage.{side}_tokens")) for side in ("prompt", "completion"))
        completion = output_with_reasoning(prompt, completion, count(reply.at("usage.total_tokens")))
        call.cost = Cost(input_tokens=prompt, output_tokens=completion, usd=amount(reply.at("usage.cost")))
        call.cost.cached_input_tokens = count(reply.at("usage.prompt_tokens_details.cached_tokens")) or None
        charge(call, prices)
    return call


def read_stream(completion: Completion, headers: dict[str, str], pieces: Iterator[bytes]) -> Reply:
    """A stream that merely stops may have been cut off, so what it held is never graded."""
    if not (kind := headers.get("content-type", "")).lower().startswith("text/event-stream"):
        raise TrialError("HARNESS_RUN_FAILED", f"The agent's reply is {kind or 'untyped'}, not text/event-stream.")
    request, content = httpx2.Request("GET", "/"), _with_last_event_closed(pieces)
    response = httpx2.Response(200, headers={"content-type": kind}, content=content, request=request)
    last, said, stream = Reply("", None), list[str](), Stream()

    def whole() -> Reply:
        with last.wrong_shapes_refused():
            body, fields = stream.reply() or {}, last.document or {}
        # The event that matched `failed` is matched again later, so its own fields must stay as they are.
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
        with last.wrong_shapes_refused():
            stream.add(last.document)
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
