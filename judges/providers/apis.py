"""What the providers' APIs have in common."""

import json
from abc import ABC, abstractmethod
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from everdict.core.tokens import output_with_reasoning
from everdict.schemas.judgments import Screenshot
from everdict.schemas.model_specs import ModelSpec


class Question(NamedTuple):
    prompt: str
    max_tokens: int
    screenshot: Screenshot | None = None
    schema: dict[str, Any] | None = None
    system: str = ""
    history: tuple[tuple[str, str], ...] = ()
    """The role and the text of each message before the prompt."""

    @property
    def whole_text(self) -> str:
        return "".join([self.system, *(text for _, text in self.history), self.prompt])

    def messages(self, content: Any) -> list[dict[str, Any]]:
        return [{"role": role, "content": text} for role, text in (*self.history, ("user", content))]


class Answer(NamedTuple):
    text: str
    cut_off: bool = False
    refused: bool = False
    input_tokens: int | None = None
    """Cached tokens included."""
    cached_tokens: int = 0
    output_tokens: int | None = None
    usd: float | None = None
    vectors: tuple[list[float], ...] = ()


class Api(ABC):
    """Endpoints differ in which optional features they take, and say so only by refusing a request."""

    path: str

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec

    @property
    def url(self) -> str:
        """Forgives a base URL that already ends in the path, or in its start."""
        parts = urlsplit(self.spec.url)
        base = parts.path.rstrip("/").removesuffix(self.path).removesuffix(self.path.rpartition("/")[0])
        return parts._replace(path=base + self.path).geturl()

    def headers(self, key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def body(self, question: Question, without: frozenset[str]) -> dict[str, Any]: ...

    @abstractmethod
    def answer(self, body: Any) -> Answer:
        """Raises LookupError, TypeError or AttributeError if the body is not of this API."""

    def blamed(self, complaint: str, question: Question, without: frozenset[str]) -> str | None:
        """The feature to do without, after the endpoint refused a request in these words."""
        words = ("response_format", "schema", "output_config", "output format", "structured", "grammar", "json mode")
        if question.schema and "schema" not in without and any(word in complaint for word in words):
            return "schema"
        return None


def count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


class ChatCompletions(Api):
    path = "/chat/completions"

    def body(self, question: Question, without: frozenset[str]) -> dict[str, Any]:
        content: Any = question.prompt
        if image := question.screenshot:
            picture = {"type": "image_url", "image_url": {"url": f"data:{image.media_type};base64,{image.data}"}}
            content = [picture, {"type": "text", "text": question.prompt}]
        # OpenAI's reasoning models refuse the old name, and many other servers ignore the new one.
        limit = "max_completion_tokens" if self.spec.is_official or "max_tokens" in without else "max_tokens"
        system = [{"role": "system", "content": question.system}] if question.system else []
        body = {
            "model": self.spec.model,
            "messages": system + question.messages(content),
            limit: question.max_tokens,
        }
        if question.schema and "schema" not in without:
            described = {"name": "verdict", "strict": True, "schema": question.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        return body if "temperature" in without else body | {"temperature": self.spec.params.temperature or 0}

    def blamed(self, complaint: str, question: Question, without: frozenset[str]) -> str | None:
        if "max_completion_tokens" in complaint and not self.spec.is_official and "max_tokens" not in without:
            return "max_tokens"
        # A temperature that the user chose is never dropped.
        if "temperature" in complaint and self.spec.params.temperature is None and "temperature" not in without:
            return "temperature"
        return super().blamed(complaint, question, without)

    def answer(self, body: Any) -> Answer:
        choice, usage = body["choices"][0], mapping(body.get("usage"))
        message, cost = choice["message"], usage.get("cost")
        text = message.get("content") or message.get("refusal") or ""
        if not isinstance(text, str):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        prompt, completion, total = (count(usage.get(f"{part}_tokens")) for part in ("prompt", "completion", "total"))
        return Answer(
            text=text,
            cut_off=choice.get("finish_reason") == "length",
            refused=bool(message.get("refusal")) or choice.get("finish_reason") in ("content_filter", "error"),
            input_tokens=prompt,
            cached_tokens=count(mapping(usage.get("prompt_tokens_details")).get("cached_tokens")) or 0,
            output_tokens=output_with_reasoning(prompt, completion, total),
            usd=cost if isinstance(cost, int | float) and 0 <= cost < 1e6 else None,
        )


class Embeddings(Api):
    """A question's prompt is a JSON list of the texts."""

    path = "/embeddings"

    def body(self, question: Question, without: frozenset[str]) -> dict[str, Any]:
        return {"model": self.spec.model, "input": json.loads(question.prompt)}

    def answer(self, body: Any) -> Answer:
        items = sorted(body["data"], key=lambda item: item.get("index", 0))
        vectors = tuple([float(number) for number in item["embedding"]] for item in items)
        tokens = count(mapping(body.get("usage")).get("prompt_tokens"))
        return Answer("", input_tokens=tokens, output_tokens=0, vectors=vectors)


_VERSION = "2026-10-21"
_LAST_VERSION_WITH_TEMPERATURE = "2023-06-01"


class Messages(Api):
    path = "/v1/messages"

    def headers(self, key: str | None) -> dict[str, str]:
        version = _VERSION if self.spec.params.temperature is None else _LAST_VERSION_WITH_TEMPERATURE
        return super().headers(key) | {"anthropic-version": version}

    def body(self, question: Question, without: frozenset[str]) -> dict[str, Any]:
        content: Any = question.prompt
        if image := question.screenshot:
            source = {"type": "base64", "media_type": image.media_type, "data": image.data}
            content = [{"type": "image", "source": source}, {"type": "text", "text": question.prompt}]
        body = {"model": self.spec.model, "max_tokens": question.max_tokens, "messages": question.messages(content)}
        if question.system:
            body["system"] = question.system
        if question.schema and "schema" not in without:
            body["output_config"] = {"format": {"type": "json_schema", "schema": question.schema}}
        return body | self.spec.params.model_dump(include={"temperature"}, exclude_none=True)

    def answer(self, body: Any) -> Answer:
        usage = mapping(body.get("usage"))
        fresh, cached = count(usage.get("input_tokens")), count(usage.get("cache_read_input_tokens")) or 0
        written = count(usage.get("cache_creation_input_tokens")) or 0
        return Answer(
            text="".join(block["text"] for block in body["content"] if block["type"] == "text"),
            cut_off=body.get("stop_reason") in ("max_tokens", "model_context_window_exceeded"),
            refused=body.get("stop_reason") in ("refusal", "schema_enforcement_failed"),
            # Here, unlike elsewhere, the input count leaves out what the cache held.
            input_tokens=None if fresh is None else fresh + cached + written,
            cached_tokens=cached,
            output_tokens=count(usage.get("output_tokens")),
        )
