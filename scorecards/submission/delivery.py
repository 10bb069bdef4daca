"""This module resolves once, at submit, where a scorecard's traces come from and where its results go."""

from django.conf import settings

from everdict.errors import BadRequest
from everdict.schemas.base import parse
from everdict.schemas.harnesses import OWN_TRACE_KINDS, TraceSpec
from everdict.schemas.platforms import SinkSpec, SourceSpec, TraceSinkRecord
from everdict.schemas.scorecards import Orchestration, Tracing
from everdict.schemas.submissions import Delivery
from everdict.workspaces.secrets import secret_for_url
from ingest.registry import require_known_kind, sink_named, source_named, tracing_of


def _require_usable(workspace: str, platform: SourceSpec | SinkSpec) -> None:
    require_known_kind(platform)
    if platform.auth_secret_name:
        secret_for_url(workspace, platform.auth_secret_name, platform.endpoint)


def seal_delivery(workspace: str, request: Delivery, harness_id: str, plan: Orchestration) -> None:
    choice = request.trace_sink or tracing_of(workspace, harness_id).sink
    if choice not in (None, "none"):
        sink = sink_named(workspace, choice) if isinstance(choice, str) else choice
        assert sink
        plan.trace_sink = TraceSinkRecord(**dict(sink) | {"name": choice if isinstance(choice, str) else sink.kind})
        _require_usable(workspace, sink)
    if webhook := request.webhook:
        secret_for_url(workspace, webhook.secret, webhook.url)
        plan.webhook = webhook
    if plan.tracing and plan.tracing.source:
        _require_usable(workspace, plan.tracing.source)


def seal_tracing(workspace: str, harness_id: str, spec: TraceSpec, *, in_containers: bool) -> Tracing | None:
    """Returns None if the agent's trace is not collected. A harness that names no source gets its assigned one."""
    assigned = tracing_of(workspace, harness_id, spec.mapping)
    if spec.kind == "file":
        return Tracing(mapping=assigned.mapping)
    if spec.kind not in OWN_TRACE_KINDS:
        given = {"kind": spec.kind, "endpoint": spec.endpoint, "authSecretName": spec.auth_secret}
        given |= spec.model_dump(include={"config", "project", "service", "correlate"}, exclude_none=True)
        return Tracing(pulled=True, source=parse(SourceSpec, given, "harness.trace"), mapping=assigned.mapping)
    name = "everdict" if spec.kind == "everdict" else spec.source or assigned.source
    if name is None and spec.kind == "source":
        raise BadRequest("harness.trace: give 'source', the name of a registered trace source.")
    if name is None:
        return None
    if name == "everdict" and in_containers and not settings.PUBLIC_URL:
        raise BadRequest("harness.trace: to export from a container, EVERDICT_PUBLIC_URL must say where the server is.")
    source = None if name == "everdict" else SourceSpec(**dict(source_named(workspace, name)))
    return Tracing(pulled=True, source=source, mapping=assigned.mapping)
