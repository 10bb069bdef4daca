"""These checks find what is wrong with a service harness before anything runs. Each raises BadRequest."""

from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.harnesses import HarnessSpec
from runners.commands.placeholders import require_known
from runners.commands.template import command_template
from runners.harnesses.base import drops_conversation
from runners.harnesses.service.requests import ISOLATION_KEYS, Templates
from runners.topologies.order import in_order

_OWN = (*ISOLATION_KEYS, "callback_url", "traceparent")
_FILES = ("task_file", "messages_file", "root")


def require_sound(spec: HarnessSpec) -> None:
    door = spec.front_door
    if (spec.url and spec.services) or not (spec.url or spec.services or spec.is_chat):
        raise BadRequest("harness: give either the 'url' of a running agent, or the 'services' to start.")
    if not spec.services and (spec.env or spec.resources or door.service):
        raise BadRequest("harness: 'env', 'resources' and 'frontDoor.service' are for 'services'.")
    if spec.replayable and not spec.services:
        raise BadRequest("harness.replayable: a URL answers with what is deployed today, so it cannot be.")
    if spec.trace.kind == "file":
        raise BadRequest("harness.trace: a service writes no file. See frontDoor.traceInline.")
    if door.trace_inline and (spec.trace.kind != "none" or door.completion.mode == "trace"):
        raise BadRequest("harness: give either 'trace' or frontDoor.traceInline.")
    if door.answer and door.completion.mode == "trace":
        raise BadRequest("harness.frontDoor.answer: in the mode trace, the answer is the trace's. See trace.mapping.")
    if taken := spec.params.keys() & set(_OWN):
        raise BadRequest(f"harness.params: {min(taken)!r} is a built-in placeholder. Choose another name.")
    for service in in_order(spec.services):
        where = f"harness.services: {service.name}"
        if service.readiness.path and not service.port:
            raise BadRequest(f"{where} needs a 'port' for its readiness path.")
        if service.command:
            known = [*spec.params, "model"] if service.model or spec.model else list(spec.params)
            if unknown := set(command_template(service.command, where).names).difference(known):
                raise BadRequest(f"{where} starts once for all cases, so it has no {{{{{min(unknown)}}}}}.")


def placeholders_of(spec: HarnessSpec, templates: Templates, of_commands: list[str]) -> set[str]:
    """Returns the placeholders that a case or the harness must fill."""
    used = templates.names | templates.status_names
    require_known(used, [*(name for name in of_commands if name not in _FILES), *_OWN], "harness.frontDoor")
    if not any(name in ("task", "messages", "case_id") or name.startswith("vars.") for name in templates.names):
        raise BadRequest("harness.frontDoor: the agent would never see the case. Put {{task}} in the request.")
    if ("callback_url" in templates.names) != (spec.front_door.completion.mode == "callback"):
        raise BadRequest("harness.frontDoor: {{callback_url}} and the completion mode callback go together.")
    return used.difference(_OWN)


def require_servable(spec: HarnessSpec, case: EvalCase, templates: Templates) -> None:
    kind = case.env.kind if case.env else "prompt"
    if kind not in ("prompt", "browser"):
        raise BadRequest(f"The case {case.id!r} has a {kind} environment, which an agent behind HTTP cannot work in.")
    if drops_conversation(case, templates.names):
        raise BadRequest(
            f"The case {case.id!r} is a conversation, and the agent would see only its newest message. "
            'Put "{{messages}}" in the bodyTemplate, which becomes the list of every message.'
        )
    if case.resources or (case.network and case.network.mode != "public") or (case.placement and case.placement.os):
        raise BadRequest(f"The case {case.id!r} sets resources, network or os, which a shared service cannot keep to.")
    if kind == "browser" and not (templates.has_default_body or "browser_cdp_url" in templates.names):
        raise BadRequest(f"The case {case.id!r} has a browser. Put {{{{browser_cdp_url}}}} in the request.")
    if kind == "browser" and not spec.services and (spec.image or case.image):
        raise BadRequest(f"The case {case.id!r}: an agent at a URL cannot reach a browser that is inside an image.")


def require_a_thread(case: EvalCase, templates: Templates) -> None:
    """A case's id is not enough, since its trials would share one conversation."""
    if templates.names.isdisjoint({"messages", "run_id", "callback_url", *ISOLATION_KEYS}):
        raise BadRequest(
            f"The case {case.id!r} has several turns, and the agent could not tell that they belong together. "
            'Put "{{messages}}" in the request, or {{thread_id}} if the agent keeps the conversation itself.'
        )
