"""The trace browser, and the sources that it reads."""

from datetime import timedelta
from typing import Any

from django.http import HttpResponse
from django.utils import timezone

from everdict.core import limits
from everdict.errors import BadRequest, EverdictError, suggest
from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.pages.transcript import transcript_of
from everdict.plugins import SOURCES
from everdict.schemas.base import Count, PageQuery, Shape, parse
from everdict.schemas.platforms import OWN_SOURCE, InspectRequest, TraceQuery, TraceSourceRecord
from ingest import api

pages = Pages("traces")
WINDOWS = {
    "": "Any time",
    "24h": "Last 24 hours",
    "yesterday": "Yesterday (UTC)",
    "7d": "Last 7 days",
    "30d": "Last 30 days",
}
_TITLES = {"otel": "Jaeger", "mlflow": "MLflow", "langsmith": "LangSmith"}


class StepQuery(Shape):
    step: Count = 0


def source_kinds() -> dict[str, str]:
    return {kind: _TITLES.get(kind, kind.capitalize()) for kind in SOURCES.names()}


def source_names(visit: PageRequest) -> list[str]:
    registered = visit.call(api.list_workspace_trace_sources, PageQuery(limit=limits.PAGE_ITEMS))
    return [OWN_SOURCE, *(source.name for source in registered.items)]


def window_named(name: str) -> dict[str, Any]:
    if name not in WINDOWS:
        raise BadRequest(f"There is no window {name[:40]!r}. {suggest(name, filter(None, WINDOWS))}")
    now = timezone.now()
    if name == "yesterday":
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        return {"since": midnight - timedelta(days=1), "until": midnight}
    return {"since": now - timedelta(days={"24h": 1, "7d": 7, "30d": 30}[name])} if name else {}


def browse(visit: PageRequest) -> dict[str, Any]:
    """A platform that does not answer leaves the page standing, so that another can be chosen."""
    source = visit.query["source"] or OWN_SOURCE
    context: dict[str, Any] = {"source": source, "sources": source_names(visit), "windows": WINDOWS}
    query = visit.filters(TraceQuery, limit=50, **window_named(visit.query["window"]))
    try:
        return context | {"page": visit.call(api.list_trace_source_traces, source, query)}
    except EverdictError as error:
        return context | {"refusal": error.message}


@pages.add("GET", "traces")
def traces(visit: PageRequest) -> HttpResponse:
    return visit.render("traces", kinds=source_kinds(), **browse(visit))


@pages.add("POST", "traces/sources")
def add_source(visit: PageRequest) -> HttpResponse:
    given = visit.form.given("name", "kind", "endpoint", "authSecretName", "project", "service")
    source = visit.call(api.set_workspace_trace_source, parse(TraceSourceRecord, given))
    return visit.go("traces", notice=f"{source.name} is connected.", query={"source": source.name})


@pages.add("GET", "traces/view")
def trace(visit: PageRequest) -> HttpResponse:
    source, id = visit.query["source"] or OWN_SOURCE, visit.query["trace"]
    found = visit.call(api.inspect_trace, source, id, InspectRequest())
    transcript = transcript_of(found.events, visit.filters(StepQuery).step)
    return visit.render("trace", source=source, id=id, trace=found, transcript=transcript)
