from contextlib import closing

from everdict.api.operations import Routes
from everdict.errors import NotFound
from everdict.schemas.base import Page, PageQuery, parse
from everdict.schemas.platforms import (
    Assignment,
    HarnessTracing,
    InspectedTrace,
    InspectRequest,
    MappingOverlay,
    TraceQuery,
    TraceSinkRecord,
    TraceSourceRecord,
    TraceSummary,
)
from everdict.schemas.registry import Ref
from everdict.storage.paging import page_of
from everdict.workspaces.access import Caller
from ingest import registry
from ingest.models import TraceSink, TraceSource
from ingest.sources.catalog import open_source

routes = Routes()


@routes.add("GET", "/workspace/trace-sources", needs="harnesses:read")
def list_workspace_trace_sources(caller: Caller, query: PageQuery) -> Page[TraceSourceRecord]:
    """The registered sources. `everdict`, the workspace's own store, needs no registration."""
    return page_of(TraceSource.objects.filter(workspace_id=caller.workspace), query, lambda row: row.spec)


@routes.add("PUT", "/workspace/trace-sources", needs="settings:write")
def set_workspace_trace_source(caller: Caller, body: TraceSourceRecord) -> TraceSourceRecord:
    """Register a platform to pull traces from, or replace the one of that name."""
    registry.register(caller.workspace, body)
    return body


@routes.add("DELETE", "/workspace/trace-sources/{name}", needs="settings:write", status=204)
def remove_workspace_trace_source(caller: Caller, name: str) -> None:
    """Remove a source that no harness uses."""
    registry.remove(caller.workspace, "source", name)


@routes.add("GET", "/workspace/trace-sources/{name}/traces", needs="runs:read")
def list_trace_source_traces(caller: Caller, name: str, query: TraceQuery) -> Page[TraceSummary]:
    """The traces that started in a window. A page may be short or empty and still have a cursor."""
    with closing(open_source(caller.workspace, name, patient=False)) as source:
        return source.list_traces(query)


@routes.add("POST", "/workspace/trace-sources/{name}/traces/{trace_id}/inspect", needs="runs:read")
def inspect_trace(caller: Caller, name: str, trace_id: str, body: InspectRequest) -> InspectedTrace:
    """One trace as graders would see it under a mapping, beside its spans' attributes. Nothing is stored."""
    with closing(open_source(caller.workspace, name, patient=False)) as source:
        if trace := source.inspect(trace_id, body.mapping):
            return trace
    raise NotFound(f"The source {name!r} has no trace {trace_id!r}.")


@routes.add("GET", "/workspace/trace-sinks", needs="harnesses:read")
def list_workspace_trace_sinks(caller: Caller, query: PageQuery) -> Page[TraceSinkRecord]:
    """The registered sinks."""
    return page_of(TraceSink.objects.filter(workspace_id=caller.workspace), query, lambda row: row.spec)


@routes.add("PUT", "/workspace/trace-sinks", needs="settings:write")
def set_workspace_trace_sink(caller: Caller, body: TraceSinkRecord) -> TraceSinkRecord:
    """Register a platform to export traces and scores to, or replace the one of that name."""
    registry.register(caller.workspace, body)
    return body


@routes.add("DELETE", "/workspace/trace-sinks/{name}", needs="settings:write", status=204)
def remove_workspace_trace_sink(caller: Caller, name: str) -> None:
    """Remove a sink that no harness uses."""
    registry.remove(caller.workspace, "sink", name)


@routes.add("PUT", "/harnesses/{id}/trace-source", needs="harnesses:write")
def assign_harness_trace_source(caller: Caller, id: str, body: Assignment) -> HarnessTracing:
    """Choose where the traces of every version of this harness are pulled from."""
    registry.assign(caller.workspace, _harness(id), "source", body.name)
    return registry.tracing_of(caller.workspace, id)


@routes.add("PUT", "/harnesses/{id}/trace-sink", needs="harnesses:write")
def assign_harness_trace_sink(caller: Caller, id: str, body: Assignment) -> HarnessTracing:
    """Choose where the results of every version of this harness are exported to."""
    registry.assign(caller.workspace, _harness(id), "sink", body.name)
    return registry.tracing_of(caller.workspace, id)


@routes.add("GET", "/harnesses/{id}/span-attr-mapping", needs="harnesses:read")
def get_harness_span_attr_mapping(caller: Caller, id: str) -> HarnessTracing:
    """The harness's mapping overlay, with its source and its sink."""
    return registry.tracing_of(caller.workspace, _harness(id))


@routes.add("PUT", "/harnesses/{id}/span-attr-mapping", needs="harnesses:write")
def set_harness_span_attr_mapping(caller: Caller, id: str, body: MappingOverlay) -> HarnessTracing:
    """Set the mapping that replaces the one in any version of this harness."""
    registry.set_overlay(caller.workspace, _harness(id), body.mapping)
    return registry.tracing_of(caller.workspace, id)


def _harness(id: str) -> str:
    """It need not be registered yet: an ingest names its harness by a mere label."""
    return parse(Ref, {"id": id}, "The harness").id
