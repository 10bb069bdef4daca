"""The trace browser, and the sources that it reads."""

from contextlib import closing
from datetime import timedelta
from typing import Any

from django.http import HttpResponse
from django.utils import timezone

from everdict.core import limits
from everdict.errors import BadRequest, EverdictError, suggest
from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.pages.transcript import StepQuery, transcript_of
from everdict.plugins import SOURCES
from everdict.schemas.base import PageQuery, parse
from everdict.schemas.platforms import OWN_SOURCE, InspectRequest, TraceQuery, TraceSourceRecord
from ingest import api
from ingest.sources.catalog import open_source
from ingest.sources.owned import EVERY_ORIGIN

pages = Pages("traces")
WINDOWS = {
    "": "Any time",
    "24h": "Last 24 hours",
    "yesterday": "Yesterday (UTC)",
    "7d": "Last 7 days",
    "30d": "Last 30 days",
}
SOURCE_LABELS = {
    "name": "Name",
    "kind": "Platform",
    "endpoint": "Endpoint",
    "authSecretName": "Secret",
    "authSecret": "Secret",
    "project": "Project",
    "service": "Service",
}
_TITLES = {"otel": "Jaeger", "mlflow": "MLflow", "langsmith": "LangSmith"}


def source_kinds() -> dict[str, str]:
    return {kind: _TITLES.get(kind, kind.capitalize()) for kind in SOURCES.names()}


def source_names(page_request: PageRequest) -> list[str]:
    registered = page_request.call(api.list_workspace_trace_sources, PageQuery(limit=limits.PAGE_ITEMS))
    return [OWN_SOURCE, *(source.name for source in registered.items)]


def window_named(name: str) -> dict[str, Any]:
    if name not in WINDOWS:
        raise BadRequest(f"There is no window {name[:40]!r}. {suggest(name, filter(None, WINDOWS))}")
    now = timezone.now()
    if name == "yesterday":
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        return {"since": midnight - timedelta(days=1), "until": midnight}
    return {"since": now - timedelta(days={"24h": 1, "7d": 7, "30d": 30}[name])} if name else {}


def default_scope(source: str) -> str | None:
    """People look for the transcripts that they ingested among their traces."""
    return EVERY_ORIGIN if source == OWN_SOURCE else None


def browse(page_request: PageRequest) -> dict[str, Any]:
    """A platform that does not answer leaves the page standing, so that another can be chosen."""
    source = page_request.query["source"] or OWN_SOURCE
    context: dict[str, Any] = {"source": source, "sources": source_names(page_request), "windows": WINDOWS}
    window = window_named(page_request.query["window"])
    query = page_request.filters(TraceQuery, limit=50, scope=default_scope(source), **window)
    try:
        return context | {"page": page_request.call(api.list_trace_source_traces, source, query)}
    except EverdictError as error:
        return context | {"refusal": error.message}


@pages.add("GET", "traces")
def traces(page_request: PageRequest) -> HttpResponse:
    return page_request.render("traces", kinds=source_kinds(), **browse(page_request))


@pages.add("POST", "traces/sources", needs="settings:write", labels=SOURCE_LABELS)
def add_source(page_request: PageRequest) -> HttpResponse:
    given = page_request.form.given("name", "kind", "endpoint", "authSecretName", "project", "service")
    source = parse(TraceSourceRecord, given)
    try:
        with closing(open_source(page_request.caller.workspace, source, patient=False)) as platform:
            platform.list_traces(TraceQuery(limit=1))
    except EverdictError as error:
        raise BadRequest(f"{source.name} was not connected. {error.message}") from None
    page_request.call(api.set_workspace_trace_source, source)
    return page_request.go("traces", notice=f"{source.name} is connected.", query={"source": source.name})


@pages.add("POST", "traces/sources/<name>/remove")
def remove_source(page_request: PageRequest, name: str) -> HttpResponse:
    page_request.call(api.remove_workspace_trace_source, name)
    return page_request.go("traces", notice=f"{name} is removed.")


@pages.add("GET", "traces/view")
def trace(page_request: PageRequest) -> HttpResponse:
    source, id = page_request.query["source"] or OWN_SOURCE, page_request.query["trace"]
    found = page_request.call(api.inspect_trace, source, id, InspectRequest())
    transcript = transcript_of(found.events, page_request.filters(StepQuery).step)
    return page_request.render("trace", source=source, id=id, trace=found, transcript=transcript)
