"""This module reads tokens and cost. Input counts cached tokens once, and output counts reasoning tokens once."""

from typing import Any

from everdict.core.tokens import output_with_reasoning
from ingest.spans.conventions import Layout
from ingest.values import Json, amount, count, decoded, first, mapping_in

_KEYS_OF_USAGE = frozenset(("usage_metadata", "usage", "generations", "llm_output"))
_KEYS_OF_CACHE_READS = (
    "cache_read_input_tokens",
    "cached_tokens",
    "cached_input_tokens",
    "cache_read",
    "input_cached_tokens",
    "input_cache_read",
    "cached_content_token_count",
)
_KEYS_OF_CACHE_WRITES = ("cache_creation_input_tokens", "input_cache_creation")


def cost_of(attributes: Json, layout: Layout) -> Json:
    """Returns only the measures that the span reports."""
    prompt, completion = count(attributes.get(layout.input_tokens)), count(attributes.get(layout.output_tokens))
    if prompt is None and completion is None and layout.usage:
        prompt, completion = tokens_in(mapping_in(attributes[layout.usage]), cache_apart="langfuse" in layout.usage)
    elif prompt is not None and (layout.cached_tokens or layout.cache_write_tokens or layout.total_tokens):
        cached = _total(attributes, layout.cached_tokens, layout.cache_write_tokens)
        total = count(attributes.get(layout.total_tokens))
        # The conventions count cached tokens inside the input, but some emitters pass on Anthropic's own figure.
        if cached > prompt or prompt + cached + (completion or 0) == total:
            prompt += cached
        completion = output_with_reasoning(prompt, completion, total)
    cost: Json = {}
    if prompt is not None:
        cost["inputTokens"] = prompt
    if completion is not None:
        cost["outputTokens"] = completion
    if layout.cost_usd and (usd := _price(decoded(attributes[layout.cost_usd]))) is not None:
        cost["usd"] = usd
    if layout.usage:
        cost |= cache_in(mapping_in(attributes[layout.usage]))
    return cost | cache_counts(attributes.get(layout.cached_tokens), attributes.get(layout.cache_write_tokens))


def cost_in_reply(reply: Any) -> Json:
    """Returns the tokens of a model call whose only record of them is the provider's reply."""
    body = mapping_in(reply)
    if _KEYS_OF_USAGE.isdisjoint(body):
        return {}
    usage = first(body, "usage_metadata", "usage") or _langchain_usage(body)
    prompt, completion = tokens_in(mapping_in(usage), cache_apart=True)
    cost = {key: value for key, value in (("inputTokens", prompt), ("outputTokens", completion)) if value is not None}
    return cost | cache_in(mapping_in(usage))


def cache_in(usage: Json) -> Json:
    """Returns how many of the input tokens were read from the provider's cache, and how many were written to it."""
    details = mapping_in(first(usage, "prompt_tokens_details", "input_tokens_details", "input_token_details"))
    written = first(usage, *_KEYS_OF_CACHE_WRITES) or details.get("cache_creation")
    return cache_counts(first({**usage, **details}, *_KEYS_OF_CACHE_READS), written)


def cache_counts(read: Any, written: Any = None) -> Json:
    counts = {"cachedInputTokens": count(read), "cacheWriteTokens": count(written)}
    return {key: tokens for key, tokens in counts.items() if tokens}


def tokens_in(usage: Json, *, cache_apart: bool) -> tuple[int | None, int | None]:
    """With `cache_apart`, Anthropic's cache keys stand beside its input count, as they do in its own replies."""
    if "input" in usage or "output" in usage:
        # Langfuse splits each side into parts that do not overlap.
        prompt, completion = (
            _total(usage, *(key for key in usage if side in key and type(usage[key]) is not dict))
            for side in ("input", "output")
        )
        # Its total adds up every key, so it tells of hidden reasoning only if no key is left over.
        if all("input" in key or "output" in key or key == "total" for key in usage):
            return prompt, output_with_reasoning(prompt, completion, count(usage.get("total")))
        return prompt, completion
    own = count(first(usage, "input_tokens", "prompt_tokens", "prompt_token_count"))
    output = count(first(usage, "output_tokens", "completion_tokens", "candidates_token_count"))
    if own is None:
        return None, output
    total = count(first(usage, "total_tokens", "total_token_count"))
    cached = _total(usage, "cache_read_input_tokens", "cache_creation_input_tokens")
    if (cache_apart and "input_tokens" in usage) or own + cached + (output or 0) == total:
        own += cached
    # Gemini counts what its own tools feed to the model apart from the prompt, and bills it as input.
    own += _total(usage, "tool_use_prompt_token_count")
    return own, output_with_reasoning(own, output, total)


def _langchain_usage(reply: Json) -> Any:
    match reply:
        case {"generations": [[{"message": dict(message)}, *_], *_]}:
            if usage := message.get("kwargs", message).get("usage_metadata"):
                return usage
    return mapping_in(reply.get("llm_output")).get("token_usage")


def _total(counts: Json, *keys: str) -> int:
    return sum(count(counts.get(key)) or 0 for key in keys)


def _price(value: Any) -> float | None:
    if type(value) is not dict:
        return amount(value)
    if (total := first(value, "total", "total_cost")) is not None:
        return amount(total)
    return sum(amount(part) or 0 for part in value.values()) if value else None
