"""This module decides which keys the model gateway holds for a harness, and loads them."""

import os
from contextlib import suppress

from django.conf import settings

from everdict.errors import EverdictError, Forbidden
from everdict.schemas.harnesses import CODING_AGENTS, Environment, HarnessSpec, SecretRef, secret_names
from everdict.schemas.model_specs import OFFICIAL_URLS, Provider
from everdict.schemas.scorecards import GatewayPlan, Orchestration
from everdict.workspaces.secrets import sandbox_secrets, secret_for_url
from runners.gateway.upstreams import KEY_VARIABLES, URL_VARIABLES, key_secrets, url_of

_SHORTEST_REAL_KEY = 16


def seal_gateway(workspace: str, spec: HarnessSpec, plan: Orchestration) -> GatewayPlan:
    """A provider that the harness says nothing of gets the key of the usual name, if there is one that it may have."""
    if spec.kind in CODING_AGENTS:
        # Its binding has named its key already, or left it to a login of the user's.
        return GatewayPlan()
    env: Environment = {}
    for provider, url_variables in URL_VARIABLES.items():
        if spec.env.keys().isdisjoint((*url_variables, *KEY_VARIABLES[provider])):
            env |= _usual_access(workspace, provider, self_hosted=plan.self_hosted)
    return GatewayPlan(env=env)


def _usual_access(workspace: str, provider: Provider, *, self_hosted: bool) -> Environment:
    env: Environment = {}
    if settings.SECRETS_FROM_ENVIRONMENT:
        # A shell's key belongs to that shell's base URL, and must not go to the provider instead.
        env |= {name: os.environ[name] for name in URL_VARIABLES[provider] if os.environ.get(name)}
    name = KEY_VARIABLES[provider][0]
    with suppress(EverdictError):
        _key(workspace, name, OFFICIAL_URLS[provider], self_hosted=self_hosted)
        env[name] = SecretRef(secret_ref=name)
    return env


def held_secrets(spec: HarnessSpec) -> set[str]:
    """Returns the names of the harness's secrets that stay out of its sandbox."""
    if not spec.uses_gateway:
        return set()
    return {name for provider in KEY_VARIABLES for name in key_secrets(provider, spec.env)}


def gateway_secrets(workspace: str, spec: HarnessSpec, plan: Orchestration, others: dict[str, str]) -> dict[str, str]:
    """Returns the keys by their secrets' names. A base URL may be one of the `others`."""
    if plan.gateway is None:
        return {}
    env = plan.gateway.env | spec.env
    keys: dict[str, str] = {}
    for provider in KEY_VARIABLES:
        url = url_of(provider, env, others)
        keys |= {name: _key(workspace, name, url, self_hosted=plan.self_hosted) for name in key_secrets(provider, env)}
    return keys


def worth_masking(secrets: dict[str, str], plan: Orchestration) -> list[str]:
    """A shell may hold a dummy key, such as `test`, which nobody asked to have blanked out of every answer."""
    unasked = secret_names(plan.gateway.env) - set(plan.secrets) if plan.gateway else set()
    return [value for name, value in secrets.items() if name not in unasked or len(value) >= _SHORTEST_REAL_KEY]


def _key(workspace: str, name: str, url: str, *, self_hosted: bool) -> str:
    """A secret that may enter a sandbox may go anywhere. A runner is someone's own machine, so it gets no other."""
    try:
        return sandbox_secrets(workspace, [name])[name]
    except Forbidden:
        if self_hosted:
            raise
    return secret_for_url(workspace, name, url)
