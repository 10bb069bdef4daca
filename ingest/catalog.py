"""This module lists each format that a JSON file may hold, and recognises it by the file's first record."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from everdict.errors import BadRequest, listed
from ingest.drafts import Draft
from ingest.formats import jaeger, langfuse, langsmith, mlflow, otlp, phoenix
from ingest.records import Records
from ingest.spans.span import Span
from ingest.transcripts import (
    atif,
    chat,
    claude_code,
    claude_sessions,
    codex,
    codex_rollouts,
    inspect_logs,
    own,
    swe_agent,
)
from ingest.values import Json, first, mapping_in


class Format(NamedTuple):
    name: str
    matches: Callable[[Json], object]
    read: Callable[[Records], Iterable[Draft | Span | claude_sessions.Log]]


def _items(record: Json) -> list[Json]:
    """A platform's reply lists what was asked for under one key; a saved item stands alone."""
    found = first(record, "data", "runs", "items", "traces")
    return found if type(found) is list else [record]


def _platform(name: str, marks: set[str], spans_of: Callable[[Json], Iterable[Span]]) -> Format:
    def read(records: Records) -> Iterator[Span]:
        for record in records:
            if record.get("errors"):
                raise BadRequest(f"{records}: this reply is not whole: {str(record['errors'])[:300]}.")
            cursors = {**record, **mapping_in(record.get("cursors")), **mapping_in(record.get("meta"))}
            records.has_next_page = bool(first(cursors, "next_cursor", "next", "cursor"))
            for item in _items(record):
                yield from spans_of(item)

    return Format(name, lambda record: any(marks & set(item) for item in _items(record)[:1]), read)


def _read_otlp(records: Records) -> Iterator[Span]:
    for record in records:
        yield from otlp.spans_of(record)


FORMATS = [
    Format("otlp", otlp.matches, _read_otlp),
    Format("atif", lambda record: str(record.get("schema_version")).startswith("ATIF"), atif.read),
    Format("inspect", lambda record: "eval" in record and "version" in record, inspect_logs.read_json),
    Format("everdict", own.matches, own.read),
    Format("codex", codex.matches, codex.read),
    Format("codex-session", codex_rollouts.matches, codex_rollouts.read),
    Format("claude-code-session", claude_sessions.matches, claude_sessions.read),
    Format("swe-agent", swe_agent.matches, swe_agent.read),
    Format("claude-code", claude_code.matches, claude_code.read),
    Format("openai-chat", chat.matches, chat.read),
    _platform("jaeger", {"traceID"}, jaeger.spans_of),
    _platform("langsmith", {"run_type"}, langsmith.spans_of),
    _platform("langfuse", {"observations", "parentObservationId", "isRootObservation"}, langfuse.spans_of),
    _platform("phoenix", {"span_kind", "context", "context.span_id"}, phoenix.spans_of),
    _platform("mlflow", {"trace", "trace_info", "info", "spans"}, mlflow.spans_of),
]


def recognise(records: Records) -> Format:
    record: Any = records.first()
    if type(record) is list and record:
        record = record[0]
    if type(record) is dict and (found := next((each for each in FORMATS if each.matches(record)), None)):
        return found
    held = f"its keys are {listed(record, 8)}" if type(record) is dict and record else f"it is {str(record)[:60]!r}"
    known = listed(each.name for each in FORMATS)
    raise BadRequest(f"{records}: no trace that everdict knows ({held}). It reads: {known}.")
