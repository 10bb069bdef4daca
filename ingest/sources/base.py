"""This module holds what all sources share: fetching a trace, listing traces, and the rows of such a list."""

import base64
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime
from time import sleep
from typing import Any, Literal, NamedTuple

from pydantic_core import to_jsonable_python

from everdict.core.documents import tidy
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.base import Page
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import Correlation, InspectedTrace, RawSpan, Trace, TraceQuery, TraceSummary
from everdict.schemas.results import Failure
from ingest.connection import UpstreamError
from ingest.drafts import failure_of, malformed
from ingest.spans.normaliser import Normaliser
from ingest.spans.span import Span
from ingest.values import Json, amount, count, moment_of, nanoseconds

_ALL_TIME = datetime(1970, 1, 2, tzinfo=UTC)


class Window(NamedTuple):
    """`since` is included and `until` is not. `position` is the platform's own cursor."""

    scope: str | None
    since: datetime
    until: datetime
    limit: int
    position: Any


class Source(ABC):
    kind: str

    @abstractmethod
    def _spans(self, id: str, correlate: Correlation | None) -> list[Span]:
        """Returns all of a trace's spans, or none if there is no such trace."""

    @abstractmethod
    def _page(self, window: Window) -> tuple[list[TraceSummary], Any]:
        """Returns a page of summaries, and the position of the next page, if there is one."""

    @abstractmethod
    def _trace(self, spans: list[Span], mapping: SpanAttrMapping | None) -> Trace: ...

    @abstractmethod
    def close(self) -> None: ...

    def fetch(
        self, id: str, mapping: SpanAttrMapping | None = None, correlate: Correlation | None = None
    ) -> Trace | None:
        """Returns None if there is no such trace. One that has not all arrived comes with a retryable failure."""
        spans = self._spans(id, correlate)
        return self._whole_or_failed(self._trace(spans, mapping)) if spans else None

    def collect(
        self, id: str, mapping: SpanAttrMapping | None = None, tries: int = 3, wait_sec: float = 2
    ) -> Trace | None:
        """Fetches the trace of a run that has just ended, and waits for spans that may still be on their way."""
        for _ in range(tries - 1):
            spans = self._spans(id, None)
            if spans and not self._trace(spans, mapping).gaps:
                break
            sleep(wait_sec)
        return self.fetch(id, mapping)

    def inspect(self, id: str, mapping: SpanAttrMapping | None = None) -> InspectedTrace | None:
        if not (spans := self._spans(id, "id")):
            return None
        with malformed(f"The trace {id}", "spans"):
            raw = [RawSpan(**tidy({"span_id": s.span_id, "name": s.name, "attributes": s.attributes})) for s in spans]
        return InspectedTrace(**dict(self._trace(spans, mapping)), raw_attributes=raw)

    def list_traces(self, query: TraceQuery) -> Page[TraceSummary]:
        until, position = _from_cursor(query.cursor) if query.cursor else (query.until or datetime.now(UTC), None)
        if (since := query.since or _ALL_TIME) >= until:
            raise BadRequest("`since` must be before `until`.")
        items, following = self._page(Window(query.scope, since, until, query.limit, position))
        if following and following == position:
            raise UpstreamError(f"{self.kind} gives the same page again.")
        # The cursor fixes the window's end, or traces that arrive meanwhile would shift the pages.
        cursor = base64.urlsafe_b64encode(json.dumps(to_jsonable_python([until, following])).encode()).decode()
        return Page(items=items, next_cursor=cursor if following else None)

    def window(self, since: datetime, until: datetime, scope: str | None = None) -> Iterator[TraceSummary]:
        """Yields every trace that started in the window, once."""
        query, seen = TraceQuery(since=since, until=until, scope=scope), set()
        while True:
            page = self.list_traces(query)
            for summary in page.items:
                if summary.trace_id not in seen:
                    seen.add(summary.trace_id)
                    yield summary
            if not page.next_cursor:
                return
            query.cursor = page.next_cursor

    @staticmethod
    def _whole_or_failed(trace: Trace) -> Trace:
        if trace.unfinished and not trace.failure:
            message = f"The trace {trace.trace_id} has not all arrived. {' '.join(trace.gaps or ())}"
            trace.failure = Failure.model_validate(failure_of("TRACE_COLLECT_FAILED", message))
        return trace


def _from_cursor(cursor: str) -> tuple[datetime, Any]:
    try:
        until, position = json.loads(base64.urlsafe_b64decode(cursor))
        if type(position) not in (str, int):
            raise TypeError
        return moment_of(nanoseconds(until)), position
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise BadRequest("The cursor is not one that this list gave out.") from None


def summary(trace_id: str, start: str | None, end: str | None, **facts: Any) -> TraceSummary:
    """Takes times and figures as platforms spell them."""
    took = (nanoseconds(end) - nanoseconds(start)) / 1e6 if start and end else None
    figures: Json = {key: count(facts.get(key)) for key in ("input_tokens", "output_tokens")}
    figures["usd"] = amount(facts.get("usd"))
    started_at = moment_of(nanoseconds(start)) if start else None
    return TraceSummary(
        **tidy({"trace_id": trace_id, "started_at": started_at, "duration_ms": took, **facts, **figures})
    )


def status_of(*, failed: bool, ended: bool) -> Literal["ok", "error", "unfinished"]:
    if failed:
        return "error"
    return "ok" if ended else "unfinished"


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
    add_figures(listed, trace)
    return listed


def add_figures(listed: TraceSummary, trace: Trace) -> None:
    listed.duration_ms = trace.duration_ms
    listed.status = "unfinished" if trace.unfinished else status_of(failed=bool(trace.failure), ended=True)
    if usage := trace.usage:
        listed.input_tokens, listed.output_tokens = usage.prompt_tokens, usage.completion_tokens
        listed.usd = usage.usd or None
