"""A workspace's named sources and sinks, and which of them each harness uses."""

from typing import Literal, TypeVar

from django.db import transaction

from everdict.errors import Conflict, NotFound, listed, suggest
from everdict.outbound.addresses import origin_of
from everdict.plugins import SINKS, SOURCES
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import (
    OWN_SOURCE,
    HarnessTracing,
    SinkSpec,
    SourceSpec,
    TraceSinkRecord,
    TraceSourceRecord,
)
from ingest.models import HarnessSettings, TraceSink, TraceSource

Role = Literal["source", "sink"]
RowT = TypeVar("RowT", TraceSource, TraceSink)


def require_known_kind(spec: SourceSpec | SinkSpec) -> None:
    """The shapes take any kind, so that a stored one still opens once its plug-in is gone."""
    kinds = SOURCES if isinstance(spec, SourceSpec) else SINKS
    kinds.find(spec.kind).read_config(spec)


def register(workspace: str, record: TraceSourceRecord | TraceSinkRecord) -> None:
    require_known_kind(record)
    origin_of(record.endpoint)
    model = TraceSource if isinstance(record, TraceSourceRecord) else TraceSink
    model.objects.update_or_create(workspace_id=workspace, name=record.name, defaults={"spec": record})


def source_named(workspace: str, name: str) -> TraceSourceRecord:
    return _find(TraceSource, workspace, name).spec


def sink_named(workspace: str, name: str) -> TraceSinkRecord:
    return _find(TraceSink, workspace, name).spec


@transaction.atomic
def remove(workspace: str, role: Role, name: str) -> None:
    row = _row(workspace, role, name)
    users = HarnessSettings.objects.filter(workspace_id=workspace, **{role: name}).values_list("name", flat=True)
    if users:
        raise Conflict(f"The trace {role} {name!r} is in use. Clear it first from these harnesses: {listed(users)}.")
    row.delete()


@transaction.atomic
def assign(workspace: str, harness: str, role: Role, name: str | None) -> None:
    if name is not None and (role, name) != ("source", OWN_SOURCE):
        _row(workspace, role, name)
    HarnessSettings.objects.update_or_create(workspace_id=workspace, name=harness, defaults={role: name or ""})


def set_overlay(workspace: str, harness: str, mapping: SpanAttrMapping | None) -> None:
    HarnessSettings.objects.update_or_create(workspace_id=workspace, name=harness, defaults={"mapping": mapping})


def tracing_of(workspace: str, harness: str, declared: SpanAttrMapping | None = None) -> HarnessTracing:
    """The overlay replaces the mapping that the harness's version declares, which replaces that of a source."""
    row = HarnessSettings.objects.filter(workspace_id=workspace, name=harness).first()
    if row is None:
        return HarnessTracing(mapping=declared)
    return HarnessTracing(source=row.source or None, sink=row.sink or None, mapping=row.mapping or declared)


def _row(workspace: str, role: Role, name: str) -> TraceSource | TraceSink:
    return _find(TraceSource, workspace, name) if role == "source" else _find(TraceSink, workspace, name)


def _find(model: type[RowT], workspace: str, name: str) -> RowT:
    rows = model.objects.filter(workspace_id=workspace)
    if row := rows.filter(name=name).first():
        return row
    known = suggest(name, rows.values_list("name", flat=True))
    raise NotFound(f"There is no {model._meta.verbose_name} {name!r} in this workspace. {known}")
