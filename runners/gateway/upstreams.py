"""This module finds, in a harness's variables, where model calls go and with which keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from everdict.errors import BadRequest
from everdict.outbound.addresses import origin_of
from everdict.schemas.harnesses import Environment, SecretRef, with_secrets
from everdict.schemas.model_specs import OFFICIAL_URLS, Provider

# The SDKs read the first name. LangChain and litellm prefer the others.
URL_VARIABLES: dict[Provider, tuple[str, ...]] = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"),
}
KEY_VARIABLES: dict[Provider, tuple[str, ...]] = {
    "openai": ("OPENAI_API_KEY", "CODEX_API_KEY"),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
}


@dataclass(frozen=True)
class Upstream:
    provider: Provider
    url: str
    origin: str
    path: str
    is_official: bool
    keys: dict[str, str] = field(repr=False)
    """This maps each stand-in that the agent may send to the real key."""


def stand_in(variable: str) -> str:
    """Returns what an agent gets in place of a key. It is the same in every trial, and works nowhere else."""
    return f"everdict-holds-the-{variable}"


def url_of(provider: Provider, env: Environment, secrets: dict[str, str]) -> str:
    """Raises BadRequest if the variables name no URL, or two that differ."""
    given = with_secrets({name: env[name] for name in URL_VARIABLES[provider] if env.get(name)}, secrets)
    urls = {url.strip().rstrip("/") for url in given.values()}
    if len(urls) > 1:
        raise BadRequest(f"harness.env: {' and '.join(given)} differ, and the model gateway can forward to only one.")
    url = urls.pop() if urls else OFFICIAL_URLS[provider]
    try:
        origin_of(url)
    except BadRequest as error:
        raise BadRequest(f"{next(iter(given))}: {error.message}") from None
    return url


def key_secrets(provider: Provider, env: Environment) -> set[str]:
    """Returns the names of the secrets that are this provider's keys."""
    values = [env.get(name) for name in KEY_VARIABLES[provider]]
    return {value.secret_ref for value in values if isinstance(value, SecretRef)}


def stand_ins(env: Environment) -> dict[str, str]:
    """Returns the variables that hold a key, each with its stand-in. A key's secret may be under other names too."""
    keys = {name: env[name] for names in KEY_VARIABLES.values() for name in names if env.get(name)}
    by_secret = {value.secret_ref: name for name, value in keys.items() if isinstance(value, SecretRef)}
    others = {
        name: stand_in(by_secret[value.secret_ref])
        for name, value in env.items()
        if isinstance(value, SecretRef) and value.secret_ref in by_secret
    }
    return others | {name: stand_in(name) for name in keys}


def upstreams_in(env: Environment, secrets: dict[str, str]) -> Mapping[str, Upstream]:
    urls = {provider: url_of(provider, env, secrets) for provider in URL_VARIABLES}
    upstreams: dict[str, Upstream] = {}
    for provider, url in urls.items():
        origin = origin_of(url)
        # One server may speak both APIs, and then a request's URL does not say which key it will carry.
        names = [name for other in urls if origin_of(urls[other]) == origin for name in KEY_VARIABLES[other]]
        keys = with_secrets({name: env[name] for name in names if env.get(name)}, secrets)
        upstreams[provider] = Upstream(
            provider,
            url,
            origin,
            urlsplit(url).path.rstrip("/"),
            is_official=origin == origin_of(OFFICIAL_URLS[provider]),
            keys={stand_in(name): key.strip() for name, key in keys.items()},
        )
    return upstreams
