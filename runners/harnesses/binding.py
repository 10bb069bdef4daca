"""These pure functions write a harness's sealed models into it, and name the secrets that it then needs."""

from collections.abc import Mapping

from everdict.errors import BadRequest
from everdict.outbound.addresses import origin_of
from everdict.schemas.harnesses import Environment, HarnessSpec, SecretRef, Service, secret_names
from everdict.schemas.judges import SealedModel
from everdict.schemas.model_specs import ModelSpec, Provider

_PROVIDERS: dict[str, Provider] = {"claude-code": "anthropic", "codex": "openai"}
# With one of these, the user has chosen another endpoint or another way to log in, which gets no key unasked.
_OWN_ACCESS = {
    "claude-code": (
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CLAUDE_CODE_USE_",
        "CLAUDE_CONFIG_DIR",
    ),
    "codex": ("OPENAI_BASE_URL", "CODEX_API_KEY", "CODEX_HOME"),
}


def bound(spec: HarnessSpec, model: SealedModel | None, service_models: Mapping[str, SealedModel]) -> HarnessSpec:
    """Raises BadRequest if the harness cannot use that model."""
    named = {"model": model.spec.model} if model else {}
    if spec.kind != "service":
        return spec.model_copy(update=named | {"env": _given(spec, model) | spec.env})
    services = [_bound_service(service, spec.env, service_models.get(service.name)) for service in spec.services]
    return spec.model_copy(update=named | {"services": services} | _endpoint(spec, model))


def _given(spec: HarnessSpec, model: SealedModel | None) -> Environment:
    provider = _PROVIDERS.get(spec.kind)
    if model and model.ref and provider:
        _require_provider(model, provider, spec.kind)
    elif provider and not any(name.startswith(_OWN_ACCESS[spec.kind]) for name in spec.env):
        key = f"{provider.upper()}_API_KEY"
        return {key: SecretRef(secret_ref=key)}
    return model.env if model else {}


def _bound_service(service: Service, shared: Environment, model: SealedModel | None) -> Service:
    named = {"model": model.spec.model} if model else {}
    return service.model_copy(update=named | {"env": (model.env if model else {}) | shared | service.env})


def _endpoint(spec: HarnessSpec, model: SealedModel | None) -> dict[str, str | None]:
    if spec.services or (spec.url and not spec.is_chat):
        return {}
    if spec.url:
        chat = ModelSpec(provider="openai", model="any", base_url=origin_of(spec.url))
    elif model:
        _require_provider(model, "openai", "A chat endpoint")
        chat = model.spec
    else:
        raise BadRequest(f"harness: give a 'url', since {spec.model!r} is not a registered model.")
    key = spec.api_key_secret or (chat.key_name if chat.needs_key else None)
    return {"url": spec.url or chat.url, "api_key_secret": key}


def _require_provider(model: SealedModel, provider: Provider, user: str) -> None:
    if model.spec.provider != provider:
        raise BadRequest(f"{user} needs a model with provider: {provider}, and {model.ref} has {model.spec.provider}.")


def sandbox_secret_names(spec: HarnessSpec) -> set[str]:
    """Returns the names of the secrets that enter the containers or the sandbox of a bound harness."""
    names = secret_names(spec.env).union(*(secret_names(service.env) for service in spec.services))
    return names | request_secret_names(spec) if spec.services else names


def request_secret_names(spec: HarnessSpec) -> set[str]:
    return secret_names(spec.front_door.request.headers) | set(filter(None, [spec.api_key_secret]))
