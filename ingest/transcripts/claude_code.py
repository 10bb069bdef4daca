"""This module reads the output of `claude -p --verbose --output-format stream-json`."""

import re
from collections.abc import Iterator

from everdict.core.text import as_text
from ingest.drafts import Draft, failure_from, reconcile
from ingest.messages.turns import turn_of
from ingest.records import Records
from ingest.spans.usage import cost_in_reply
from ingest.values import Json, amount, count, first, nanoseconds

_TYPES = ("system", "assistant", "user", "result", "stream_event", "rate_limit_event")
_INPUT_PARTS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_OWN_LIMITS = ("error_max_turns", "error_max_budget_usd", "error_max_structured_output_retries")
# Older releases flag nothing: the provider's refusal is simply the result's text.
_REFUSAL = re.compile(r"API Error: |Claude AI usage limit reached")


def matches(record: Json) -> bool:
    return record.get("type") in _TYPES and bool(record.keys() & {"session_id", "subtype", "message"})


def read(records: Records) -> Iterator[Draft]:
    session = Session(records.name)
    for event in records:
        if event["type"] == "system" and event.get("subtype") == "init" and session.is_other(event):
            yield session.close()
            session = Session(str(records))
        session.take(event)
    yield session.close()


class Session:
    def __init__(self, origin: str) -> None:
        self.draft = Draft("claude-code", origin)
        self.calls: dict[str, Json] = {}
        self.result: Json | None = None
        self.refusal: Json | None = None
        self.stop: str | None = None
        self.zero = 0
        self.took = 0.0

    def is_other(self, event: Json) -> bool:
        return self.draft.facts.get("traceId") not in (None, event.get("session_id"))

    def take(self, event: Json) -> None:
        self.draft.facts["traceId"] = self.draft.facts.get("traceId") or event.get("session_id")
        if event.get("timestamp"):
            self.zero = self.zero or nanoseconds(event["timestamp"])
            self.draft.t = max(self.draft.t, (nanoseconds(event["timestamp"]) - self.zero) / 1e6)
        if event["type"] == "result":
            self.result = event
            self.took += amount(event.get("duration_ms")) or 0
        elif event["type"] == "assistant" and (event.get("error") or event.get("isApiErrorMessage")):
            text = turn_of(event["message"], "assistant").text
            self.draft.add("error", message=text or as_text(event.get("error")))
            if not event.get("parent_tool_use_id"):
                self.refusal = {"error": event.get("error"), "text": text}
        elif event["type"] in ("assistant", "user"):
            self._message(event["message"], event["type"], event.get("parent_tool_use_id"))
        elif type(event.get("message")) is dict:
            self.draft.unread(f"A message is on a line of a type that everdict cannot read: {event['type']}.")
        elif event.get("subtype") in ("api_retry", "compact_boundary"):
            self.draft.add("env_action", action=event["subtype"], detail=first(event, "error", "compact_metadata"))

    def _message(self, message: Json, role: str, parent: str | None) -> None:
        if role == "assistant":
            # One message arrives as several events, which repeat its id and its usage.
            key = message.get("id") or str(len(self.calls))
            if key not in self.calls:
                self.calls[key] = self.draft.add("llm_call", model=message.get("model"), parentId=parent)
            self.calls[key]["cost"] = cost_in_reply(message)
            if not parent:
                self.result = self.refusal = None
                self.stop = message.get("stop_reason")
        turn = turn_of({"role": role, **message}, role)
        if parent:
            # A subagent talks to the agent, so its words are neither the task nor the answer.
            turn.role, turn.unknown = "subagent", turn.unknown if role == "assistant" else ()
        self.draft.say(turn, parentId=parent)

    def close(self) -> Draft:
        draft, result = self.draft, self.result or {}
        draft.facts["durationMs"] = self.took or None
        self._add_totals(result)
        text = as_text(first(result, "structured_output", "result") or "")
        subtype, status = result.get("subtype", "success"), count(result.get("api_error_status"))
        if subtype in _OWN_LIMITS:
            draft.fail("AGENT_EXITED", f"Claude Code stopped at its limit ({subtype}).")
        elif self.refusal or result.get("is_error") or status or subtype != "success" or _REFUSAL.match(text):
            refusal = self.refusal or {}
            words = text or refusal.get("text") or as_text(result.get("errors") or subtype)
            reasons = (refusal.get("error"), status, "refusal" if result.get("stop_reason") == "refusal" else None)
            labels = "".join(f" ({reason})" for reason in reasons if reason)
            draft.facts["failure"] = failure_from(f"Claude Code failed{labels}: {words}")
            draft.events = [event for event in draft.events if event.get("text") != words]
        elif self.result is None:
            draft.stop_short("Claude Code's output ends before its result.", "The result is missing.")
        elif "result" in result or text:
            draft.answer(text)
        draft.end(result.get("stop_reason") or self.stop)
        return draft

    def _add_totals(self, result: Json) -> None:
        """Events undercount output, and `usage` leaves out subagents. `modelUsage` has everything."""
        by_model = result.get("modelUsage") or {}
        known = {name for model in by_model for name in (model, model.partition("[")[0])}
        for call in self.draft.calls():
            # Where events give a model a shorter name, its tokens would count under both.
            if call["model"] not in known and any(str(call["model"]) in model for model in by_model):
                call["cost"] = {"inputTokens": 0, "outputTokens": 0}
        for model, usage in by_model.items():
            # Events leave out the suffix of a name such as `sonnet[1m]`.
            names = {model} | ({model.partition("[")[0]} - by_model.keys())
            calls = [call for call in self.draft.calls() if call["model"] in names]
            if not calls:
                # First, since the last call names the model that answered.
                self.draft.events.insert(0, call := {"kind": "llm_call", "t": 0, "model": model})
                calls = [call]
            totals = {
                "inputTokens": sum(count(usage.get(part)) or 0 for part in _INPUT_PARTS),
                "outputTokens": count(usage.get("outputTokens")),
                "usd": amount(usage.get("costUSD")),
            }
            reconcile(calls, totals)
        totals = {**cost_in_reply(result), "usd": amount(first(result, "total_cost_usd", "cost_usd"))}
        if any(totals.values()):
            reconcile(self.draft.calls() or [self.draft.add("llm_call")], totals)
