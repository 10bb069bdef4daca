"""This module finds the endpoint, the model and the key that one of promptfoo's provider ids stands for."""

import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from everdict.datasets.assertions import NoCounterpart
from everdict.errors import BadRequest
from everdict.importing.source import Source, mapping
from everdict.outbound.addresses import LOOPBACK_HOSTS

# Each has its base URL, and the variables of its key and of another base URL. All but Anthropic's have OpenAI's API.
_VENDORS = {
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_API_BASE_URL OPENAI_BASE_URL"),
    "anthropic": ("https://api.anthropic.com", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "ollama": ("http://localhost:11434", None, "OLLAMA_BASE_URL"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", ""),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY", ""),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY", ""),
    "deepseek": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY", ""),
    "togetherai": ("https://api.together.xyz/v1", "TOGETHER_API_KEY", ""),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY", ""),
    "google": ("https://generativelanguage.googleapis.com/v1beta/openai", "GOOGLE_API_KEY", ""),
}
_MODES = ("chat", "messages", "embedding", "embeddings")
_OTHER_MODES = ("completion", "responses", "assistant", "image", "realtime", "moderation", "agents", "live", "video")
CONNECTION_KEYS = ("apiBaseUrl", "apiHost", "apiKey", "apiKeyEnvar", "apiKeyRequired", "model")
ENVIRONMENT_VARIABLE = re.compile(r"\{\{ *env\.(\w+) *\}\}")


class Provider(NamedTuple):
    id: str
    label: str
    config: dict[str, Any]
    others: dict[str, Any]


class Model(NamedTuple):
    vendor: str
    name: str
    url: str
    key_secret: str | None

    def as_judge(self) -> dict[str, Any]:
        spec = {"provider": "anthropic" if self.vendor == "anthropic" else "openai", "model": self.name}
        if self.vendor in ("openai", "anthropic") and (self.url, self.key_secret) == _VENDORS[self.vendor][:2]:
            return spec
        return spec | {"baseUrl": self.url} | ({"apiKeySecret": self.key_secret} if self.key_secret else {})


def provider_of(written: Any) -> Provider:
    """It may be an id, `{id, config}`, or `{ID: {config}}`."""
    fields = {"id": written} if isinstance(written, str) else mapping(written, "A provider")
    if "id" not in fields and len(fields) == 1:
        [(name, inner)] = fields.items()
        fields = mapping(inner, "A provider") | {"id": name}
    if not isinstance(fields.get("id"), str):
        raise BadRequest("A provider must have an 'id'.")
    others = {key: value for key, value in fields.items() if key not in ("id", "label", "config")}
    config = mapping(fields.get("config"), f"The config of {fields['id']}")
    return Provider(fields["id"], str(fields.get("label") or ""), config, others)


def model_of(provider: Provider, source: Source) -> Model:
    """Raises NoCounterpart."""
    vendor, _, name = provider.id.partition(":")
    if vendor not in _VENDORS:
        raise NoCounterpart("No harness does its work. If it has OpenAI's chat API, write it as kind: service.")
    mode, _, rest = name.partition(":")
    if mode in _OTHER_MODES and (vendor, mode) not in (("openai", "responses"), ("ollama", "completion")):
        raise NoCounterpart(f"Only chat models are carried over, and not {mode}.")
    if mode in _OTHER_MODES or (vendor in ("ollama", "google") and mode not in ("embedding", "embeddings")):
        source.differs(f"The provider {provider.id}", "It is called through the API of OpenAI's chat completions.")
    if mode in (*_MODES, *_OTHER_MODES):
        name = rest
    name = name or provider.config.get("model", "")
    if not name:
        raise NoCounterpart("It names no model.")
    url = _base_url(provider, vendor, source)
    return Model(vendor, str(name), url, _key_secret(provider, vendor, url, source))


def with_variables(text: str, source: Source) -> str:
    """Fills in `{{env.NAME}}` in a URL. Raises NoCounterpart."""

    def value(found: re.Match[str]) -> str:
        known = source.variable(found[1])
        if known is None or re.search("KEY|TOKEN|SECRET|PASS", found[1].upper()):
            raise NoCounterpart(f"Its URL needs {found[1]}, which is not set or may be a secret.")
        source.differs(f"The variable {found[1]}", "Its present value was written into the eval.")
        return known

    return ENVIRONMENT_VARIABLE.sub(value, text)


def _base_url(provider: Provider, vendor: str, source: Source) -> str:
    usual, _, variables = _VENDORS[vendor]
    url = next((f"{{{{env.{name}}}}}" for name in variables.split() if source.variable(name)), usual)
    if host := provider.config.get("apiHost"):
        url = f"https://{host}/v1"
    url = with_variables(str(provider.config.get("apiBaseUrl") or url), source).rstrip("/")
    return f"{url.removesuffix('/v1')}/v1" if vendor == "ollama" else url


def _key_secret(provider: Provider, vendor: str, url: str, source: Source) -> str | None:
    config, usual = provider.config, _VENDORS[vendor][1]
    if named := ENVIRONMENT_VARIABLE.fullmatch(str(config.get("apiKey"))):
        return named[1]
    if config.get("apiKeyEnvar"):
        return str(config["apiKeyEnvar"])
    if config.get("apiKeyRequired") is False or usual is None:
        return None
    if urlsplit(url).hostname in LOOPBACK_HOSTS:
        source.differs(f"The endpoint {url}", "It is sent no key. If it needs one, name it with apiKeySecret.")
        return None
    if config.get("apiKey"):
        source.differs(f"The apiKey of {provider.id}", f"It is not copied. Set the variable {usual}.")
    return usual
