"""Judges, rubrics and models in the registry."""

from contextlib import suppress

from everdict.core.digests import content_digest
from everdict.errors import BadRequest, NotFound
from everdict.models import Entry
from everdict.registry import entries
from everdict.schemas.base import ShapeT, parse
from everdict.schemas.harnesses import Environment, HarnessSpec, SecretRef
from everdict.schemas.judges import JudgeSpec, RubricSpec, SealedModel
from everdict.schemas.model_specs import ModelRef, ModelSpec, ModelVariables, Provider
from everdict.schemas.registry import Ref
from everdict.workspaces.access import Caller
from everdict.workspaces.secrets import secret_for_url
from judges.prompts.template import check_template

JUDGE, RUBRIC, MODEL = "judge", "rubric", "model"


def content_of(shape: type[ShapeT], given: ShapeT) -> ShapeT:
    """Without the id and the version that a request gave it."""
    return shape(**{name: getattr(given, name) for name in shape.model_fields})


def register_judge(caller: Caller, name: str, version: str | None, given: JudgeSpec) -> Entry:
    """What it refers to is resolved only when it is used, so the order of registration is free."""
    check_template(given.prompt_template, "promptTemplate")
    if isinstance(given.rubric, RubricSpec):
        check_template(given.rubric.prompt_template, "rubric.promptTemplate")
    return entries.register(caller, JUDGE, name, version, content_of(JudgeSpec, given))[0]


def register_rubric(caller: Caller, name: str, version: str, given: RubricSpec) -> Entry:
    check_template(given.prompt_template, "promptTemplate")
    return entries.register(caller, RUBRIC, name, version, content_of(RubricSpec, given))[0]


def register_model(caller: Caller, name: str, version: str, given: ModelSpec) -> Entry:
    return entries.register(caller, MODEL, name, version, content_of(ModelSpec, given))[0]


def seal_model(workspace: str, binding: str | ModelRef | ModelSpec, provider: Provider | None = None) -> SealedModel:
    """Text that names no registered model is a raw name, which brings no environment with it."""
    if isinstance(binding, ModelRef):
        return _registered(workspace, Ref(id=binding.ref, version=binding.version), binding.env)
    chosen = {"provider": provider} if provider else {}
    if isinstance(binding, ModelSpec):
        # A provider that is only the default gives way to one that the judge states.
        spec = binding.model_copy(update=chosen) if binding.provider == "anthropic" else binding
        return SealedModel(digest=content_digest(spec), spec=spec, env=model_environment(spec))
    # A raw name may hold a slash, which no id can.
    with suppress(NotFound, BadRequest):
        return _registered(workspace, parse(Ref, {"id": binding}), ModelVariables())
    spec = parse(ModelSpec, {"model": binding} | chosen)
    return SealedModel(digest=content_digest(spec), spec=spec)


def registered_model(workspace: str, name: str | None) -> SealedModel | None:
    """A harness's `model` is a registered model if there is one by that id, and otherwise only a word."""
    sealed = seal_model(workspace, name) if name and name.strip() and len(name) <= 200 else None
    return sealed if sealed and sealed.ref else None


def service_models(workspace: str, spec: HarnessSpec) -> dict[str, SealedModel]:
    return {service.name: model for service in spec.services if (model := registered_model(workspace, service.model))}


def _registered(workspace: str, ref: Ref, names: ModelVariables) -> SealedModel:
    entry = entries.resolve(workspace, MODEL, ref)
    spec = ModelSpec.model_validate_json(entry.document)
    return SealedModel(ref=entry.ref, digest=entry.digest, spec=spec, env=model_environment(spec, names))


def model_environment(spec: ModelSpec, names: ModelVariables | None = None) -> Environment:
    names, prefix = names or ModelVariables(), spec.provider.upper()
    environment: Environment = {names.model or f"{prefix}_MODEL": spec.model}
    if spec.base_url:
        environment[names.base_url or f"{prefix}_BASE_URL"] = spec.base_url
    if spec.needs_key:
        environment[names.api_key or f"{prefix}_API_KEY"] = SecretRef(secret_ref=spec.key_name)
    return environment


def api_key(workspace: str, spec: ModelSpec) -> str | None:
    """The key for everdict's own calls to a model."""
    if not spec.needs_key:
        return None
    key = secret_for_url(workspace, spec.key_name, spec.url).strip()
    if not (key.isascii() and key.isprintable() and key):
        raise BadRequest(f"The secret {spec.key_name} is not a key: it must be one line of plain ASCII.")
    return key
