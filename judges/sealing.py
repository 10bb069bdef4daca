"""Resolving a judge's whole closure once, and checking later whether it would still resolve the same."""

from collections.abc import Callable

from everdict.core.digests import content_digest, short
from everdict.errors import BadRequest, EverdictError, NotFound
from everdict.registry import entries
from everdict.schemas.harnesses import Environment, secret_names
from everdict.schemas.judges import (
    DraftJudge,
    FacetDrift,
    InlineJudge,
    JudgeRef,
    JudgeSpec,
    RubricSpec,
    SealedAgent,
    SealedJudge,
    SealedModel,
    SealedPart,
    SealedRubric,
)
from everdict.schemas.registry import Ref
from everdict.workspaces.access import Caller
from everdict.workspaces.secrets import sandbox_secrets
from judges import store
from judges.prompts import built_in
from judges.prompts.template import Instructions, placeholders
from judges.store import api_key, model_environment, seal_model
from runners.commands.placeholders import names_in
from runners.harnesses import store as harnesses
from runners.harnesses.binding import bound
from runners.harnesses.catalog import harness_for


def seal_judge(caller: Caller, choice: Ref | InlineJudge) -> SealedJudge:
    """Registers a judge that is written inline, and refuses one that could not run."""
    try:
        if isinstance(choice, InlineJudge):
            entry = store.register_judge(caller, choice.id, None, choice)
        else:
            entry = entries.resolve(caller.workspace, store.JUDGE, choice)
        sealed = _closure(caller.workspace, entry.ref, JudgeSpec.model_validate_json(entry.document))
        if isinstance(choice, JudgeRef):
            sealed.spec.required = choice.required
        load_secrets(caller.workspace, sealed)
    except EverdictError as error:
        raise type(error)(f"In the judge {choice.id!r}: {error.message}", error.data) from None
    return sealed


def seal_draft(workspace: str, choice: Ref | DraftJudge | InlineJudge) -> SealedJudge:
    """For a preview or a try. It registers nothing and needs no key."""
    if isinstance(choice, Ref):
        entry = entries.resolve(workspace, store.JUDGE, choice)
        return _closure(workspace, entry.ref, JudgeSpec.model_validate_json(entry.document))
    spec = store.content_of(JudgeSpec, choice)
    return _closure(workspace, Ref(id=choice.id, version=short(content_digest(spec))), spec)


def load_secrets(workspace: str, sealed: SealedJudge) -> dict[str, str]:
    if sealed.spec.kind == "model" and sealed.model:
        key = api_key(workspace, sealed.model.spec)
        return {sealed.model.spec.key_name: key} if key else {}
    return sandbox_secrets(workspace, sorted(secret_names(sandbox_environment(sealed))))


def sandbox_environment(sealed: SealedJudge) -> Environment:
    model = sealed.model
    if sealed.harness:
        return bound(sealed.harness.spec, model, {}).env
    if model is None:
        return {}
    named: Environment = {"EVERDICT_JUDGE_MODEL": model.spec.model, "EVERDICT_JUDGE_PROVIDER": model.spec.provider}
    return named | (model.env or model_environment(model.spec))


def _closure(workspace: str, ref: Ref, spec: JudgeSpec) -> SealedJudge:
    sealed = SealedJudge(
        id=ref.id,
        version=ref.version,
        spec_digest=content_digest(spec),
        spec=spec,
        rubric=_rubric(workspace, spec),
        model=_model(workspace, spec),
        harness=_harness(workspace, spec),
    )
    if spec.provider and sealed.model and sealed.model.spec.provider != spec.provider:
        raise BadRequest(f"The judge says provider: {spec.provider}, but its model says {sealed.model.spec.provider}.")
    if spec.builtin == "similarity" and sealed.model and sealed.model.spec.provider != "openai":
        raise BadRequest("similarity needs an endpoint with OpenAI's embeddings API: provider: openai.")
    if sealed.harness:
        _check_agent(sealed.harness)
    if spec.kind == "code":
        _check_program(spec)
    else:
        Instructions.of(sealed).check()
        built_in.check_texts(spec)
    _refuse_unused_settings(spec, Instructions.of(sealed).template)
    return sealed


def _refuse_unused_settings(spec: JudgeSpec, template: str | None) -> None:
    if spec.provider and spec.model is None:
        raise BadRequest("'provider' would change nothing without a 'model'.")
    if "dom" in spec.inputs and template and "dom" not in placeholders(template):
        raise BadRequest("inputs has dom, but promptTemplate has no {dom} to show it.")
    if isinstance(spec.rubric, RubricSpec):
        if spec.criteria and spec.rubric.criteria:
            raise BadRequest("Give 'criteria' on the judge or in its rubric, not on both.")
        if spec.prompt_template and spec.rubric.prompt_template:
            raise BadRequest("Give 'promptTemplate' on the judge or in its rubric, not on both.")


def _check_program(spec: JudgeSpec) -> None:
    for text in [spec.code or "", *spec.files.values()]:
        if names_in(text, ()):
            raise BadRequest("{{vars.COLUMN}} is not filled in a judge's code. Read `case.vars` from its file.")


def _rubric(workspace: str, spec: JudgeSpec) -> SealedRubric | None:
    if isinstance(spec.rubric, Ref):
        entry = entries.resolve(workspace, store.RUBRIC, spec.rubric)
        return SealedRubric(ref=entry.ref, digest=entry.digest, spec=RubricSpec.model_validate_json(entry.document))
    written = built_in.RUBRICS.get(spec.builtin or "", spec.rubric)
    rubric = RubricSpec(text=written) if isinstance(written, str) else written
    return SealedRubric(digest=content_digest(rubric), spec=rubric) if rubric else None


def _model(workspace: str, spec: JudgeSpec) -> SealedModel | None:
    agent = _harness(workspace, spec)
    binding = agent.spec.model if agent else spec.model
    return seal_model(workspace, binding, spec.provider) if binding else None


def _harness(workspace: str, spec: JudgeSpec) -> SealedAgent | None:
    if spec.harness is None:
        return None
    entry = entries.resolve(workspace, harnesses.KIND, spec.harness)
    agent = harnesses.resolved_spec(entry, None)
    return SealedAgent(ref=entry.ref, digest=entry.digest, spec=agent, owner=entry.workspace_id)


def _check_agent(agent: SealedAgent) -> None:
    if agent.spec.kind == "service":
        raise BadRequest(f"The harness {agent.ref} is a service, which cannot be a judge. See kind: model.")
    used = harness_for(agent.spec).placeholders
    if not used & {"task", "task_file"}:
        raise BadRequest(f"The harness {agent.ref} would never see the prompt: it has no {{{{task_file}}}}.")
    if name := min((name for name in used if name == "root" or name.startswith("vars.")), default=None):
        raise BadRequest(f"The harness {agent.ref} uses {{{{{name}}}}}, which a judge does not have.")
    if agent.spec.gateway:
        raise BadRequest(f"The harness {agent.ref} sets gateway, which a judge's sandbox does not have.")
    if agent.spec.resources or (agent.spec.network and agent.spec.network.mode != "public"):
        raise BadRequest(f"The harness {agent.ref} sets resources or network, which a judge's sandbox cannot enforce.")


def drift(workspace: str, sealed: SealedJudge) -> list[FacetDrift]:
    """Whether resolving each part today gives what was sealed. A reference to `latest` drifts when `latest` moves."""

    def own_document() -> SealedPart:
        entry = entries.resolve(workspace, store.JUDGE, sealed)
        return SealedPart(ref=entry.ref, digest=entry.digest)

    own = SealedPart(ref=Ref(id=sealed.id, version=sealed.version), digest=sealed.spec_digest)
    facets: list[tuple[str, SealedPart | None, Callable[[], SealedPart | None]]] = [
        ("", own, own_document),
        (":rubric", sealed.rubric, lambda: _rubric(workspace, sealed.spec)),
        (":model", sealed.model, lambda: _model(workspace, sealed.spec)),
        (":harness", sealed.harness, lambda: _harness(workspace, sealed.spec)),
    ]
    return [part_drift(sealed.metric + name, part, resolve) for name, part, resolve in facets if part]


def part_drift(facet: str, sealed: SealedPart, resolve: Callable[[], SealedPart | None]) -> FacetDrift:
    try:
        current = resolve()
    except NotFound as error:
        return FacetDrift(facet=facet, status="missing", sealed=sealed.digest, detail=error.message)
    if current is None or (sealed.ref and not current.ref):
        return FacetDrift(facet=facet, status="missing", sealed=sealed.digest, detail="It no longer resolves.")
    if current.digest == sealed.digest:
        return FacetDrift(facet=facet, status="match", sealed=sealed.digest, current=current.digest)
    detail = f"It was {sealed.ref or 'not registered'}, and now resolves to {current.ref or 'other content'}."
    return FacetDrift(facet=facet, status="drifted", sealed=sealed.digest, current=current.digest, detail=detail)
