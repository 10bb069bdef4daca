"""The reserved source `everdict` reads the workspace's own trajectory store."""

from datetime import UTC, datetime
from typing import Any

from django.db.models import Sum

from everdict.core.limits import in_mib
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import OWN_SOURCE, Correlation, InspectedTrace, Trace, TraceSummary
from everdict.schemas.trace import first_task
from ingest import limits, store
from ingest.artifacts import with_artifacts
from ingest.models import Trajectory
from ingest.sources.base import Source, Window, add_figures, summary_of
from ingest.spans.normaliser import Normaliser
from ingest.spans.span import Span

EVERY_ORIGIN = "all"
_ORIGINS = {None: ["otlp"], "otlp": ["otlp"], "import": ["import"], EVERY_ORIGIN: ["otlp", "import"]}


class OwnedSource(Source):
    """An id is a trace id, a run id or an import's key."""

    kind = OWN_SOURCE

    def __init__(self, workspace: str, *, for_run: bool = False) -> None:
        self._workspace, self._for_run = workspace, for_run

    def close(self) -> None:
        """This source holds nothing open."""

    def fetch(
        self, id: str, mapping: SpanAttrMapping | None = None, correlate: Correlation | None = None
    ) -> Trace | None:
        """Seals a finished trace, so that what was judged stays as it was."""
        if not (spans := self._spans(id, None)):
            return store.sealed(self._workspace, id)
        trace = self._trace(spans, mapping)
        # More may have arrived between the reading and the seal.
        rows = store.traces_of(self._workspace, id, for_run=self._for_run)
        if not trace.unfinished and store.seal_received(rows) != len(spans):
            trace = self._trace(self._spans(id, None), mapping)
        return self._whole_or_failed(trace)

    def peek(self, id: str) -> Trace | None:
        """Seals nothing and fetches no artifact."""
        spans = self._spans(id, None)
        return Normaliser().trace_of(spans, "otlp", OWN_SOURCE) if spans else store.sealed(self._workspace, id)

    def inspect(self, id: str, mapping: SpanAttrMapping | None = None) -> InspectedTrace | None:
        imported = store.sealed(self._workspace, id)
        return InspectedTrace(**dict(imported)) if imported else super().inspect(id, mapping)

    def _spans(self, id: str, correlate: Correlation | None) -> list[Span]:
        rows = store.traces_of(self._workspace, id, for_run=self._for_run)
        if (rows.aggregate(size=Sum("span_bytes"))["size"] or 0) > limits.SPAN_BYTES_PER_TRACE:
            raise TooLarge(f"The spans of the run {id} are over the limit of {in_mib(limits.SPAN_BYTES_PER_TRACE)}.")
        return store.spans_in(rows, for_run=self._for_run)

    def _trace(self, spans: list[Span], mapping: SpanAttrMapping | None) -> Trace:
        return with_artifacts(Normaliser(mapping).trace_of(spans, "otlp", OWN_SOURCE))

    def _page(self, window: Window) -> tuple[list[TraceSummary], Any]:
        """Lists the newest first. Imports come only when asked for: they are copies of traces that were judged."""
        if window.scope not in _ORIGINS:
            raise BadRequest(f"The scope of {OWN_SOURCE} is otlp, import or {EVERY_ORIGIN}.")
        rows = Trajectory.objects.filter(workspace_id=self._workspace, origin__in=_ORIGINS[window.scope])
        rows = rows.filter(started_at__gte=window.since, started_at__lt=window.until).order_by("-started_at", "-pk")
        if window.position:
            started_at, pk = _place_in(window.position)
            rows = rows.filter(started_at__lte=started_at).exclude(started_at=started_at, pk__gte=pk)
        found = list(rows.defer("document")[: window.limit + 1])
        shown = found[: window.limit]
        following = f"{shown[-1].started_at.isoformat()} {shown[-1].pk}" if len(found) > window.limit else None
        return [_summary(row) for row in shown], following


def _place_in(position: Any) -> tuple[datetime, int]:
    try:
        started_at, pk = str(position).split()
        return datetime.fromisoformat(started_at).astimezone(UTC), int(pk)
    except (ValueError, OverflowError):
        raise BadRequest("The cursor is not one that this list gave out.") from None


def _summary(row: Trajectory) -> TraceSummary:
    if row.span_count and (spans := store.spans_in(Trajectory.objects.filter(pk=row.pk))):
        return summary_of(spans)
    listed = TraceSummary(trace_id=row.key, started_at=row.started_at)
    if row.origin == Trajectory.Origin.IMPORT:
        trace = Trace.model_validate_json(row.document)
        listed.name = (trace.task or first_task(trace.events) or trace.origin)[:200]
        add_figures(listed, trace)
    return listed
