"""Conversations with a model API: bare lists of messages, records that hold one, and logs of requests and replies."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ingest.drafts import Draft
from ingest.messages.exchanges import exchange_in, has_response
from ingest.messages.streams import is_stream_event
from ingest.messages.turns import is_message
from ingest.records import Records
from ingest.transcripts.conversations import Conversation, Link, Request
from ingest.values import Json

# A log may interleave conversations. This many are held while each waits for the results of its tool calls.
_MOST_WAITING = 1000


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
