"""The rows of a list of traces."""

from typing import Any

from everdict.core.documents import tidy
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.platforms import TraceSummary
from ingest.spans.normaliser import Normaliser
from ingest.spans.span import Span
from ingest.values import amount, count, moment_of, nanoseconds


def summary(trace_id: str, start: str | None, end: str | None, **facts: Any) -> TraceSummary:
    """Takes times and figures as platforms spell them."""
    took = (nanoseconds(end) - nanoseconds(start)) / 1e6 if start and end else None
    figures = {key: count(facts.get(key)) for key in ("input_tokens", "output_tokens")} | {
        "usd": amount(facts.get("usd"))
    }
    started_at = moment_of(nanoseconds(start)) if start else None
    return TraceSummary(
        **tidy({"trace_id": trace_id, "started_at": started_at, "duration_ms": took, **facts, **figures})
    )


def summary_of(spans: list[Span]) -> TraceSummary:
    """One trace that cannot be read must not hide the rest of a list. Fetching it gives the reason."""
    earliest = min(spans, key=lambda span: span.start)
    listed = TraceSummary(
        **tidy({"trace_id": earliest.trace_id, "name": str(earliest.name)}), started_at=moment_of(earliest.start)
    )
    try:
        trace = Normaliser().trace_of(spans, "spans", "")
    except (BadRequest, TooLarge):
        return listed
    listed.duration_ms = trace.duration_ms
    listed.status = "unfinished" if trace.unfinished else "error" if trace.failure else "ok"
    if usage := trace.usage:
        listed.input_tokens, listed.output_tokens = usage.prompt_tokens, usage.completion_tokens
        listed.usd = usage.usd or None
    return listed
