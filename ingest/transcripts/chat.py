"""This module reads conversations with a model API: lists of messages, and logs of requests and replies."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from everdict.core.text import as_text
from ingest.drafts import Draft, reconcile
from ingest.messages.exchanges import exchange_in, has_response
from ingest.messages.shapes import Turn
from ingest.messages.streams import is_stream_event
from ingest.messages.tools import STOPPED_FOR_A_CALL, hidden_call, stopped_for_no_call
from ingest.messages.turns import after_last_reply, is_message, turn_of, turns_in
from ingest.records import Records
from ingest.spans.usage import cost_in_reply
from ingest.values import Json, first

# A link ties a request to the reply before it: by that reply's id, or by the task and the id of a tool call.
Link = tuple[str | None, str]

_FILTER_ERROR = re.compile(r"content_filter|content_policy_violation")
# A log may interleave conversations. This many are held while each waits for the results of its tool calls.
_MOST_WAITING = 1000


class Request:
    """A request is one record of a file, with the messages that it sent to the model."""

    def __init__(self, record: Json) -> None:
        self.record = record
        self.exchange = exchange = exchange_in(record)
        self.messages = exchange.messages or []
        if not (self.messages or exchange.reply or exchange.error):
            raise ValueError("a conversation has no messages")
        self.turns = [_turn(message, number) for number, message in enumerate(self.messages, 1)]
        self.task = next((turn.text for turn in self.turns if turn.role == "user" and turn.text), None)

    def links(self) -> list[Link]:
        if self.exchange.previous_reply:
            return [(None, str(self.exchange.previous_reply))]
        # A record that holds no reply, or that names its own trial, is a whole conversation.
        if not (self.exchange.reply or self.exchange.error) or "trial" in self.record:
            return []
        return [(self.task or "", str(result.id)) for turn in after_last_reply(self.turns) for result in turn.results]


class Conversation:
    def __init__(self, record: Json, origin: str) -> None:
        expected = first(record, "expected", "target", "ideal")
        # The id that a provider gives to its reply is new each time, so it names no case.
        is_providers = "object" in record or record.get("type") == "message"
        self._draft = Draft(
            "openai-chat",
            origin,
            caseId=first(record, "caseId", "case_id", "task_id", "custom_id", *([] if is_providers else ["id"])),
            traceId=record.get("id") if is_providers else None,
            trial=record.get("trial"),
            expected=None if expected is None else as_text(expected),
        )
        for name in ("reward", "score"):
            self._draft.score(name, record.get(name))
        self.links: list[Link] = []
        """A request with one of these goes on from the last reply, which waits for the results of tool calls."""
        self._last: Request | None = None
        self._reply: list[Turn] = []

    def add(self, request: Request) -> None:
        draft, exchange = self._draft, request.exchange
        model = first(exchange.reply or {}, "model") or exchange.request.get("model")
        first_event = len(draft.events)
        if self._last:
            for turn in after_last_reply(request.turns):
                draft.say(turn)
        else:
            self._add_history(request, model)
        self._last, self._reply, self.links = request, turns_in(exchange.reply, "assistant"), []
        if exchange.reply:
            draft.add("llm_call", model=model)
            for turn in self._reply:
                draft.say(turn)
            if self._reply and stopped_for_no_call(self._reply, self._reply[-1].stop):
                draft.unread(STOPPED_FOR_A_CALL)
            elif why := hidden_call(self._reply):
                draft.unread(why)
            if pending := [call for turn in self._reply for call in turn.pending_calls()]:
                self.links = [(request.task or "", str(call.id)) for call in pending]
                self.links.append((None, str(exchange.reply.get("id"))))
        calls = [event for event in draft.events[first_event:] if event["kind"] == "llm_call"]
        reconcile(calls, cost_in_reply(exchange.reply or request.record.get("response") or request.record))

    def _add_history(self, request: Request, model: Any) -> None:
        if request.exchange.previous_reply:
            self._draft.unread("The request goes on from an earlier reply, whose tool calls are not in this trace.")
        elif why := hidden_call(request.turns):
            self._draft.unread(why)
        for message, turn in zip(request.messages, request.turns, strict=True):
            if turn.role == "assistant" and "role" in message:
                cost = cost_in_reply(message)
                self._draft.add("llm_call", model=message.get("model", model), **({"cost": cost} if cost else {}))
            self._draft.say(turn)

    def close(self) -> Draft:
        assert self._last
        draft, request = self._draft, self._last
        error = request.exchange.error
        if self._reply:
            # One reply may well end in a call. Its answer is then not what an earlier turn said.
            if not any(turn.text for turn in self._reply):
                draft.answer("")
            draft.end(self._reply[-1].stop)
        elif error and _FILTER_ERROR.search(error):
            draft.end("content_filter")
        elif error:
            draft.fail("UPSTREAM_ERROR", f"The request failed: {error}")
        elif has_response(request.record) or "request" in request.record:
            self._close_without_reply(request.record.get("response"))
        else:
            self._close_transcript(request.turns)
        kinds = Counter(event["kind"] for event in draft.events)
        if kinds["tool_result"] > kinds["tool_call"] and not draft.facts.get("unread"):
            draft.unread("The conversation has the result of a tool call that it does not show.")
        return draft

    def _close_without_reply(self, response: Any) -> None:
        if type(response) is str:
            self._draft.answer(response)
            self._draft.unread("The log holds only the text of the reply, and not its tool calls.")
        else:
            self._draft.stop_short("The request has no reply that everdict can read.", "The reply is missing.")

    def _close_transcript(self, turns: list[Turn]) -> None:
        draft = self._draft
        replies = [turn for turn in turns if turn.role == "assistant"]
        if not replies:
            draft.note("gaps", "The conversation holds nothing that the agent did.")
            return
        draft.end(replies[-1].stop)
        if turns[-1].pending_calls():
            draft.facts["unfinished"] = True
            draft.note("gaps", "The conversation ends on a tool call that has no result.")


def _turn(message: Any, number: int) -> Turn:
    if type(message) is not dict or not ("role" in message or "type" in message or is_message(message)):
        raise ValueError(f"message {number} has no role")
    return turn_of(message, "user")


def matches(record: Json) -> bool:
    if is_message(record) or is_stream_event(record):
        return True
    exchange = exchange_in(record)
    is_failed_request = exchange.error is not None and "custom_id" in record
    return exchange.messages is not None or exchange.reply is not None or is_failed_request


def read(records: Records) -> Iterator[Draft]:
    """In a log, the requests of one agent's loop are one attempt: each brings the results that the last waited for."""
    waiting = _Waiting()
    for record, origin in _with_origins(records):
        request = Request(record)
        conversation = waiting.take(request.links()) or Conversation(record, origin)
        conversation.add(request)
        if conversation.links:
            yield from waiting.hold(conversation)
        else:
            yield conversation.close()
    yield from waiting.close_all()


class _Waiting:
    def __init__(self) -> None:
        self._held: dict[Conversation, None] = {}
        self._by_link: dict[Link, Conversation] = {}

    def hold(self, conversation: Conversation) -> Iterator[Draft]:
        """Yields the one that has waited longest if there is no room for it."""
        self._held[conversation] = None
        self._by_link.update(dict.fromkeys(conversation.links, conversation))
        if len(self._held) > _MOST_WAITING:
            yield self._release(next(iter(self._held))).close()

    def take(self, links: list[Link]) -> Conversation | None:
        return next((self._release(self._by_link[link]) for link in links if link in self._by_link), None)

    def close_all(self) -> Iterator[Draft]:
        return (conversation.close() for conversation in self._held)

    def _release(self, conversation: Conversation) -> Conversation:
        del self._held[conversation]
        for link in conversation.links:
            if self._by_link.get(link) is conversation:
                del self._by_link[link]
        return conversation


def _with_origins(records: Records) -> Iterator[tuple[Json, str]]:
    """Gathers bare messages, and the events of a stream, into records."""
    in_stream = is_stream_event(records.first())
    for (bare, _), group in groupby(records, lambda item: (in_stream or _is_bare(item), records.list_number)):
        origin = str(records)
        if in_stream:
            yield {"response": list(group)}, origin
        elif bare:
            yield from ((record, origin) for record in _records_of_messages(list(group)))
        else:
            yield from (({"messages": one} if type(one) is list else one, str(records)) for one in group)


def _is_bare(item: Any) -> bool:
    if type(item) is not dict or "messages" in item or has_response(item):
        return False
    # An item of an unknown type stays among the messages around it, where it is reported.
    return is_message(item) or ("type" in item and not matches(item))


def _records_of_messages(messages: list[Json]) -> list[Json]:
    """Anthropic's replies look like messages. With nobody else between them, they answer separate requests."""
    if all(message.get("type") == "message" and "stop_reason" in message for message in messages):
        return messages
    return [{"messages": messages}]
