"""This module reads everdict's own events: bare, or as the `trace` of a record that also names its case."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from everdict.schemas.base import Shape, parse
from everdict.schemas.trace import TraceEvent, final_answer
from ingest.drafts import Draft, error_of
from ingest.records import Records
from ingest.values import Json, first

_CLOCK_MS = 1e11
_SNAPSHOT_FIELDS = ("url", "dom", "domRef", "screenshot", "screenshotRef")


class _Trace(Shape):
    events: list[TraceEvent]


def validated(items: Any, source: str) -> list[TraceEvent]:
    """One bad event refuses the whole trace: without it, steps and cost would be undercounted."""
    return parse(_Trace, {"events": items}, source).events


def as_offsets(events: list[TraceEvent]) -> list[TraceEvent]:
    """Agents write either clock times or offsets, and one trace may hold both."""
    zero = min((event.t for event in events if event.t > _CLOCK_MS), default=0)
    return [event.model_copy(update={"t": event.t - zero}) if event.t > _CLOCK_MS else event for event in events]


def matches(record: Json) -> bool:
    listed = record.get("traces")
    one = listed[0] if type(listed) is list and listed and type(listed[0]) is dict else record
    # Platforms' spans have a `kind` and `events` too, but always a time of their own.
    is_ours = type(record.get("kind")) is str or type(first(one, "trace", "events")) is list
    return is_ours and "start_time" not in one


def read(records: Records) -> Iterator[Draft]:
    for (is_event, _), group in groupby(records, lambda record: ("kind" in record, records.list_number)):
        if is_event:
            yield draft_of({"trace": list(group)}, records.name)
            continue
        for record in group:
            traces = [{"trace": record}] if type(record) is list else record.get("traces", [record])
            for one in traces:
                yield draft_of(one, str(records))


def draft_of(record: Json, origin: str) -> Draft:
    facts = {key: record.get(key) for key in ("traceId", "caseId", "trial", "task", "expected", "failure", "gaps")}
    draft = Draft("everdict", origin, **facts)
    events = as_offsets(validated(record["events"] if "events" in record else record["trace"], origin))
    draft.events = [event.model_dump(exclude_none=True) for event in events]
    draft.t = max((event.t for event in events), default=0)
    draft.facts["durationMs"] = draft.t or None
    snapshot: Any = record.get("snapshot") or {}
    evidence = {key: snapshot[key] for key in _SNAPSHOT_FIELDS if snapshot.get(key)} | (record.get("evidence") or {})
    draft.facts["evidence"] = evidence or None
    if answer := evidence.get("finalAnswer") or (final_answer(events) is None and snapshot.get("output")):
        draft.answer(answer)
    else:
        draft.facts |= {key: draft.facts[key] or value for key, value in ending_of(events).items()}
    for score in record.get("scores") or ():
        draft.score(first(score, "metric", "name"), first(score, "value", "pass", "label"), None, score.get("pass"))
    return draft


def ending_of(events: list[TraceEvent]) -> dict[str, Any]:
    """Returns the fields that keep a Trace from passing if nothing happened in it, or if it ends in an error."""
    if events and (last := events[-1]).kind == "error":
        return {"failure": error_of("AGENT_EXITED", last.message)}
    if all(event.kind == "message" and event.role == "user" for event in events):
        return {"gaps": ["The trace holds nothing that the agent did."]}
    return {}
