"""This module reads the session logs that Codex keeps under ~/.codex/sessions, which it calls rollouts."""

import re
from collections.abc import Iterator

from ingest.drafts import Draft
from ingest.messages.turns import is_message, turn_of
from ingest.records import Records
from ingest.spans.usage import cache_in
from ingest.transcripts import codex
from ingest.values import Json, count, mapping_in, moment_of, nanoseconds

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
# Codex passes its own context to the model as messages of the user.
_CONTEXT = re.compile(
    r"\s*(# AGENTS\.md instructions|<(environment_context|user_instructions|turn_aborted|skill|subagent_notification)>)"
)


def matches(record: Json) -> bool:
    return record.get("type") in _TYPES and "payload" in record


def read(records: Records) -> Iterator[Draft]:
    rollout = _Rollout(records.name)
    for line in records:
        # The log of a forked session repeats its parent's first line before any item.
        is_other = line["type"] == "session_meta" and line["payload"].get("id") != rollout.draft.facts.get("traceId")
        if is_other and rollout.draft.events:
            yield rollout.close()
            rollout = _Rollout(str(records))
        rollout.take(line)
    yield rollout.close()


class _Rollout:
    def __init__(self, origin: str) -> None:
        self.draft = Draft("codex-session", origin)
        self._model: str | None = None
        self._zero = 0
        self._used: Json = {}
        self._ended = False
        # Newer releases log the start and the end of each turn. In older ones, a turn ends with a reply.
        self._logs_turns = False
        self._error: str | None = None

    def take(self, line: Json) -> None:
        draft, payload = self.draft, mapping_in(line.get("payload"))
        if line.get("timestamp"):
            self._zero = self._zero or nanoseconds(line["timestamp"])
            draft.t = max(draft.t, (nanoseconds(line["timestamp"]) - self._zero) / 1e6)
        if line["type"] == "session_meta":
            draft.facts.setdefault("traceId", payload.get("id"))
        elif line["type"] == "turn_context":
            self._model = payload.get("model")
        elif line["type"] == "response_item":
            self._take_item(payload)
        elif line["type"] == "event_msg":
            self._take_event(payload)
        elif is_message(payload):
            draft.unread(f"An item is on a line of a type that everdict cannot read: {line['type']}.")

    def _take_item(self, item: Json) -> None:
        turn = turn_of(item, "assistant")
        if turn.role == "user" and _CONTEXT.match(turn.text):
            turn.role = "context"
        if any(call.name == "spawn_agent" for call in turn.calls):
            self.draft.unread("The session started a subagent, whose tool calls are in another log.")
        self.draft.say(turn)
        if turn.role == "user" or turn.calls:
            self._ended = False
        elif turn.role == "assistant" and turn.text:
            self._ended = not self._logs_turns and item.get("phase") != "commentary"
            self._error = None

    def _take_event(self, event: Json) -> None:
        kind = event.get("type")
        if kind in ("task_started", "turn_started"):
            self._logs_turns, self._ended, self._error = True, False, None
        elif kind in ("task_complete", "turn_complete"):
            self._ended = True
            self._error = mapping_in(event.get("error")).get("message") or self._error
            if event.get("last_agent_message"):
                self.draft.answer(event["last_agent_message"])
            elif "last_agent_message" in event:
                self._error = self._error or "The turn ended with no reply."
        elif kind == "turn_aborted":
            self._ended = False
        elif kind == "error":
            self._error = event["message"]
        elif kind == "user_message" and event.get("message"):
            self.draft.facts.setdefault("task", event["message"])
        elif kind == "token_count":
            self._take_usage(mapping_in(event.get("info")))

    def _take_usage(self, info: Json) -> None:
        """Codex logs the counts after each model call, and again unchanged whenever its rate limits change."""
        if not info or info["total_token_usage"] == self._used:
            return
        self._used, usage = info["total_token_usage"], info["last_token_usage"]
        cost = {"inputTokens": count(usage.get("input_tokens")), "outputTokens": count(usage.get("output_tokens"))}
        self.draft.add("llm_call", model=self._model, cost=cost | cache_in(usage))

    def close(self) -> Draft:
        draft = self.draft
        if self._zero:
            draft.facts |= {"startedAt": moment_of(self._zero), "durationMs": draft.t or None}
        if self._error is not None:
            codex.fail(draft, self._error)
        elif not self._ended:
            draft.stop_short("Codex's log ends before its turn does.", "The end of the turn is missing.")
        return draft
