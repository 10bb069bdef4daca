"""These shapes say where a language model is served, with which key, and at what price."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, AliasChoices, Field

from everdict.schemas.base import Name, Positive, Seconds, Shape, Text, VariableName
from everdict.schemas.registry import LATEST, NewVersion

Provider = Literal["anthropic", "openai"]
OFFICIAL_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}


def _base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or len(url.split()) > 1:
        raise ValueError("must be a URL that starts with http:// or https://")
    if "@" in parts.netloc or parts.fragment:
        raise ValueError("must have no user, password or #fragment. Name a key with apiKeySecret")
    return url.strip().rstrip("/")


def _has_text(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


Words = Annotated[Text, Field(max_length=200_000), AfterValidator(_has_text)]
Price = Annotated[float, Field(ge=0, le=1e6)]


class ModelParams(Shape):
    temperature: float | None = Field(default=None, ge=0, le=2, description="Default for `openai`: 0, if accepted.")
    max_tokens: Positive | None = None


class Prices(Shape):
    """US dollars for a million tokens."""

    input: Price
    output: Price
    cached_input: Price | None = None
    cache_write: Price | None = None

    @property
    def is_free(self) -> bool:
        return not (self.input or self.output)

    def usd(self, input_tokens: int, cached_tokens: int, output_tokens: int, written_tokens: int = 0) -> float:
        """The tokens that were read from the cache, and those written to it, are among the input tokens."""
        cached = min(cached_tokens, input_tokens)
        written = min(written_tokens, input_tokens - cached)
        for_cached = cached * (self.input if self.cached_input is None else self.cached_input)
        for_written = written * (self.input if self.cache_write is None else self.cache_write)
        for_the_rest = (input_tokens - cached - written) * self.input
        return (for_the_rest + for_cached + for_written + output_tokens * self.output) / 1e6


class CallPrices(Prices):
    """The prices from which everdict worked out a call's cost."""

    listed_as: str | None = Field(default=None, description="Its name in the price table. Absent for your own prices.")


ModelPrices = Annotated[dict[Annotated[Words, Field(max_length=200)], Prices], Field(max_length=1000)]


class ModelSpec(Shape):
    provider: Provider = Field(default="anthropic", description="`openai` is any endpoint compatible with OpenAI's.")
    model: Annotated[Words, Field(max_length=200)]
    base_url: Annotated[str, Field(max_length=2000), AfterValidator(_base_url)] | None = None
    api_key_secret: VariableName | None = Field(
        default=None, description="Default: `<PROVIDER>_API_KEY` at the provider's own endpoint, and no key elsewhere."
    )
    params: ModelParams = Field(default_factory=ModelParams)
    prices: Prices | None = None
    max_concurrent: Positive | None = Field(default=None, description="Calls at once, across all workers.")
    timeout_sec: Seconds = Field(default=180, description="For one call.")
    description: Text | None = None
    tags: list[Text] = []

    @property
    def url(self) -> str:
        return self.base_url or OFFICIAL_URLS[self.provider]

    @property
    def is_official(self) -> bool:
        given, official = urlsplit(self.url), urlsplit(OFFICIAL_URLS[self.provider])
        return given.scheme == official.scheme and given.netloc.lower().removesuffix(":443") == official.netloc

    @property
    def key_name(self) -> str:
        return self.api_key_secret or f"{self.provider.upper()}_API_KEY"

    @property
    def needs_key(self) -> bool:
        """An endpoint of one's own gets no key but one that is named for it."""
        return self.api_key_secret is not None or self.is_official


class ModelRegistration(ModelSpec):
    id: Name
    version: NewVersion


class ModelVariables(Shape):
    """Other names for the variables that a sandbox gets."""

    api_key: VariableName | None = None
    base_url: VariableName | None = None
    model: VariableName | None = None


class ModelRef(Shape):
    ref: Name = Field(validation_alias=AliasChoices("ref", "id"))
    version: Name = LATEST
    env: ModelVariables = Field(default_factory=ModelVariables)


class ConnectionTest(ModelSpec):
    """Takes a registration as it is."""

    id: Name | None = None
    version: Name | None = None


class ConnectionReport(Shape):
    ok: bool
    provider: Provider
    model: str
    latency_ms: float | None = None
    reply: str | None = None
    error: str | None = None
