"""This module reads the output of `codex exec --json`."""

from collections.abc import Iterator
from typing import Any

from ingest.drafts import Draft, failure_from
from ingest.records import Records
from ingest.spans.usage import cache_counts
from ingest.values import Json, count, first

_ARGUMENTS = {"command_execution": "command", "file_change": "changes", "web_search": "query"}
_NOTES = ("reasoning", "plan", "todo_list")


def matches(record: Json) -> bool:
    kind = str(record.get("type"))
    return kind.startswith(("thread.", "turn.", "item.")) or (kind == "error" and "message" in record)


def read(records: Records) -> Iterator[Draft]:
    thread = _Thread(records.name)
    for event in records:
        if event["type"] == "thread.started" and thread.draft.facts.get("traceId") not in (None, event["thread_id"]):
            yield thread.close()
            thread = _Thread(str(records))
        thread.take(event)
    yield thread.close()


def fail(draft: Draft, error: str) -> None:
    draft.facts["failure"] = failure_from(f"Codex failed: {error}")


class _Thread:
    def __init__(self, origin: str) -> None:
        self.draft = Draft("codex", origin)
        self.calls: dict[str, Json] = {}
        self.completed = False
        # The last error that no work followed. One that work did follow was only a notice of reconnecting.
        self.error: str | None = None
        self.used = (0, 0, 0)

    def take(self, event: Json) -> None:
        kind = event["type"]
        if kind == "thread.started":
            self.draft.facts["traceId"] = event["thread_id"]
        elif kind == "turn.started":
            self.completed, self.calls = False, {}
        elif kind in ("item.started", "item.completed"):
            self._item(event["item"], done=kind == "item.completed")
        elif kind == "turn.completed":
            self.completed = True
            self._usage(event.get("usage") or {})
        elif kind in ("error", "turn.failed"):
            self.error = event.get("error", event)["message"]
            self.completed = self.completed and kind == "error"
            self.draft.add("log", stream="stderr", text=self.error)

    def _item(self, item: Json, *, done: bool) -> None:
        kind = first(item, "type", "item_type")
        if kind == "error":
            self.draft.add("log", stream="stderr", text=item["message"])
            return
        self.error = None
        if kind in ("agent_message", "assistant_message"):
            if done:
                self.draft.add("message", role="assistant", text=item["text"])
        elif kind in _NOTES:
            if done:
                self.draft.add("env_action", action=kind, detail=first(item, "text", "items"))
        else:
            self._tool(item, kind, done=done)

    def _tool(self, item: Json, kind: str, *, done: bool) -> None:
        if kind not in _ARGUMENTS and kind != "mcp_tool_call":
            self.draft.unread(f"Codex's output has an item whose tool calls everdict cannot read: {kind}.")
        if item["id"] not in self.calls:
            self.calls[item["id"]] = self.draft.add("tool_call", id=item["id"], name=item.get("tool") or kind)
        args: Any = {key: item.get(key)} if (key := _ARGUMENTS.get(kind)) else item.get("arguments", item)
        self.calls[item["id"]]["args"] = args
        if done:
            failed = int(item.get("exit_code") or 0) or item.get("error")
            ok = item.get("status", "completed") == "completed" and not failed
            self.draft.add(
                "tool_result", id=item["id"], ok=ok, output=first(item, "aggregated_output", "result", "error")
            )

    def _usage(self, usage: Json) -> None:
        prompt, completion = count(usage.get("input_tokens")), count(usage.get("output_tokens"))
        if prompt is None or completion is None:
            self.draft.add("llm_call")
            self.draft.note("warnings", "A turn does not say how many tokens it used.")
            return
        now = (prompt, completion, count(usage.get("cached_input_tokens")) or 0)
        # The counts are the thread's so far, unless they fall, which shows that they started again.
        before = self.used if now[0] >= self.used[0] and now[1] >= self.used[1] else (0, 0, 0)
        self.used = now
        cost = {"inputTokens": now[0] - before[0], "outputTokens": now[1] - before[1]}
        self.draft.add("llm_call", cost=cost | cache_counts(max(now[2] - before[2], 0)))

    def close(self) -> Draft:
        if self.error is not None:
            fail(self.draft, self.error)
        elif not self.completed:
            self.draft.stop_short("Codex's output ends before its turn does.", "The end of the turn is missing.")
        return self.draft
