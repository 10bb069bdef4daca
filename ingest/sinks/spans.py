"""This module turns an exported result into a tree, with a root for the case and a child for each step."""

from collections import defaultdict, deque
from typing import Any, Literal, NamedTuple

from everdict.schemas.platforms import ExportItem
from everdict.schemas.trace import Cost, Event, ToolCall, ToolResult, final_answer
from ingest.values import nanoseconds

_PLACE = {"kind", "t", "span_id", "parent_id", "duration_ms", "at"}


class Node(NamedTuple):
    kind: Literal["agent", "llm", "tool", "chain"]
    name: str
    start: int
    end: int
    input: Any = None
    output: Any = None
    error: str | None = None
    model: str | None = None
    cost: Cost | None = None


def nodes_of(item: ExportItem) -> list[Node]:
    """Returns the tree's nodes, with the root first."""
    zero, results = nanoseconds(item.started_at), _results(item)

    def at(event: Event, lasting: float | None = 0) -> int:
        return zero + round(max(event.t + max(lasting or 0, 0), 0) * 1e6)

    nodes = []
    for event in item.events:
        start, end = at(event), at(event, event.duration_ms)
        if event.kind == "llm_call":
            end = at(event, event.duration_ms or event.latency_ms)
            nodes.append(Node("llm", event.model or "model", start, end, model=event.model, cost=event.cost))
        elif event.kind == "tool_call":
            result = results.get(id(event))
            failed = "The tool failed." if result and not result.ok else None
            end = max(end, at(result)) if result else end
            nodes.append(Node("tool", event.name, start, end, event.args, result and result.output, failed))
        elif id(event) not in results:
            fields = event.model_dump(mode="json", exclude=_PLACE, exclude_none=True)
            error = event.message if event.kind == "error" else None
            nodes.append(Node("chain", fields.get("name", event.kind), start, end, output=fields, error=error))
    end = max([zero, *(node.end for node in nodes)])
    asked = next((event.text for event in item.events if event.kind == "message" and event.role == "user"), None)
    return [Node("agent", item.case_id, zero, end, item.task or asked, final_answer(item.events)), *nodes]


def _results(item: ExportItem) -> dict[int, ToolResult]:
    """Returns each result under its call's identity and its own. Agents reuse call ids, so order decides."""
    waiting: dict[str | None, deque[ToolCall]] = defaultdict(deque)
    paired = {}
    for event in item.events:
        if event.kind == "tool_call":
            waiting[event.id].append(event)
        elif event.kind == "tool_result" and waiting[event.id]:
            paired[id(waiting[event.id].popleft())] = paired[id(event)] = event
    return paired
