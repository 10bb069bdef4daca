"""This module refuses settings that would have no effect, since whoever wrote them believes that they do.

These rules apply at submit and are no part of the shapes, because stored documents must still open.
"""

from collections.abc import Collection

from everdict.errors import BadRequest
from everdict.schemas.harnesses import HarnessSpec, TraceSpec
from runners.commands.placeholders import PLACEHOLDER

_OF_A_PLATFORM = {"mapping", "config", "endpoint", "authSecret", "project", "service", "correlate"}
_TRACE_KEYS = {
    "none": {"mapping"},
    "file": {"mapping", "path"},
    "everdict": {"mapping"},
    "source": {"mapping", "source"},
}


def refuse_unused_settings(spec: HarnessSpec, placeholders: Collection[str], *, uses_sandbox: bool) -> None:
    """`placeholders` are those that the harness and the graders use. `uses_sandbox` is about graders and cases."""
    used = {*placeholders, *(name for service in spec.services for name in PLACEHOLDER.findall(service.command or ""))}
    _refuse_unused_params(spec, used)
    _refuse_unused_trace_keys(spec.trace)
    if spec.model and PLACEHOLDER.search(spec.model):
        raise BadRequest("harness.model: placeholders are not filled in here. Give the model's name.")
    if spec.url and not uses_sandbox and (spec.files or spec.image):
        raise BadRequest("harness: 'files' and 'image' never reach an agent at a URL, and no grader here uses them.")


def _refuse_unused_params(spec: HarnessSpec, used: set[str]) -> None:
    for name, value in spec.params.items():
        if name not in used and spec.is_chat:
            raise BadRequest(
                f"harness.params.{name} would not be sent: a chat endpoint gets only 'system'. "
                "Set it on a registered model, or write the request with frontDoor.request.bodyTemplate."
            )
        if name not in used:
            raise BadRequest(f"harness.params.{name} would change nothing: {{{{{name}}}}} is used nowhere.")
        if any(found.startswith("vars.") or found == "task" for found in PLACEHOLDER.findall(value)):
            raise BadRequest(f"harness.params.{name}: placeholders are not filled in here, so it would stay as typed.")


def _refuse_unused_trace_keys(trace: TraceSpec) -> None:
    written = trace.model_dump(exclude_defaults=True, exclude={"kind"})
    unused = written.keys() - _TRACE_KEYS.get(trace.kind, _OF_A_PLATFORM)
    if unused:
        raise BadRequest(f"harness.trace: the kind {trace.kind} has no {min(unused)!r}. Set 'kind', or remove it.")
