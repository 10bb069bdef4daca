"""This module knows the attributes of OTel GenAI, OpenInference, OpenLLMetry, MLflow, Langfuse and LangSmith.

The first key that a span has wins. Platforms add their own keys to a span, so two are never added up.
"""

from functools import lru_cache
from typing import NamedTuple

from everdict.schemas.mappings import SpanAttrMapping

MODEL, EMBEDDING, TOOL, STRUCTURE = "model", "embedding", "tool", "structure"
GUARDRAIL = "guardrail"
AGENTS = ("agent", "invoke_agent", "workflow", "invoke_workflow")
CHAINS = ("chain", "task")
CHECKS = (GUARDRAIL, "evaluator")
KINDS = {
    **dict.fromkeys(["llm", "chat", "chat_model", "generation", "generate_content"], MODEL),
    **dict.fromkeys(["completion", "text_completion"], MODEL),
    **dict.fromkeys(["embedding", "embeddings"], EMBEDDING),
    **dict.fromkeys(["tool", "execute_tool", "function"], TOOL),
    **dict.fromkeys([*AGENTS, *CHAINS, *CHECKS], STRUCTURE),
    **dict.fromkeys(["create_agent", "retriever", "retrieval", "reranker", "parser", "prompt", "memory"], STRUCTURE),
}

_KIND = """openinference.span.kind langfuse.observation.type langsmith.span.kind traceloop.span.kind mlflow.spanType
    gen_ai.operation.name llm.request.type span.kind"""
_INPUT = """everdict.input mlflow.spanInputs langfuse.observation.input traceloop.entity.input input.value gen_ai.prompt
    langfuse.trace.input input"""
_OUTPUT = """everdict.output mlflow.spanOutputs langfuse.observation.output traceloop.entity.output output.value
    gen_ai.completion langfuse.trace.output output"""
# A key that ends in a dot stands for a list that is spread over numbered keys.
_KEYS = {
    "model": """gen_ai.response.model llm.model_name mlflow.llm.model langfuse.observation.model.name
        gen_ai.request.model langsmith.metadata.ls_model_name embedding.model_name""",
    "input_tokens": "gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens llm.token_count.prompt",
    "output_tokens": "gen_ai.usage.output_tokens gen_ai.usage.completion_tokens llm.token_count.completion",
    "total_tokens": "gen_ai.usage.total_tokens llm.usage.total_tokens llm.token_count.total",
    "cached_tokens": """gen_ai.usage.cache_read.input_tokens gen_ai.usage.cache_read_input_tokens
        llm.token_count.prompt_details.cache_read""",
    "cache_write_tokens": """gen_ai.usage.cache_creation.input_tokens gen_ai.usage.cache_creation_input_tokens
        llm.token_count.prompt_details.cache_write""",
    "usage": "mlflow.chat.tokenUsage langfuse.observation.usage_details langsmith.metadata.usage_metadata",
    "cost_usd": """everdict.cost.usd gen_ai.usage.cost llm.cost.total operation.cost langfuse.observation.cost_details
        mlflow.llm.cost""",
    "tool_name": "gen_ai.tool.name tool.name ai.toolCall.name",
    "entity_name": "traceloop.entity.name",
    "tool_call_id": "gen_ai.tool.call.id tool.call_id tool.id ai.toolCall.id",
    "tool_args": f"""gen_ai.tool.call.arguments tool.arguments tool_arguments ai.toolCall.args
        gcp.vertex.agent.tool_call_args {_INPUT} gen_ai.input.messages""",
    "tool_result": f"""gen_ai.tool.call.result tool.result tool_response ai.toolCall.result
        gcp.vertex.agent.tool_response {_OUTPUT} gen_ai.output.messages""",
    "prompt": f"""gen_ai.input.messages llm.input_messages. llm.input_messages gen_ai.prompt. ai.prompt.messages
        gcp.vertex.agent.llm_request {_INPUT}""",
    "message_text": f"""final_result gen_ai.output.messages llm.output_messages. llm.output_messages gen_ai.completion.
        ai.response.text ai.response.object ai.result.text ai.result.object gcp.vertex.agent.llm_response {_OUTPUT}
        message.content""",
    "raw_reply": f"gcp.vertex.agent.llm_response {_OUTPUT}",
    "asked_calls": "ai.response.toolCalls ai.result.toolCalls llm.function_call",
    "stop": """gen_ai.response.finish_reasons gen_ai.response.finish_reason gen_ai.response.stop_reason
        llm.finish_reason llm.response.finish_reason ai.response.finishReason ai.finishReason""",
    "adk_event": "gcp.vertex.agent.event_id",
    "artifact": "artifact.ref artifact.uri mlflow.artifact.uri",
}


class Layout(NamedTuple):
    """A layout gives the key under which a span holds each fact, or "" if it has none."""

    kinds: tuple[str, ...]
    mapped_kind: str | None
    mapped_text: bool
    model: str
    input_tokens: str
    output_tokens: str
    total_tokens: str
    cached_tokens: str
    cache_write_tokens: str
    usage: str
    cost_usd: str
    tool_name: str
    entity_name: str
    tool_call_id: str
    tool_args: str
    tool_result: str
    prompt: str
    message_text: str
    raw_reply: str
    asked_calls: str
    stop: str
    adk_event: str
    artifact: str


class Conventions:
    def __init__(self, mapping: SpanAttrMapping | None = None) -> None:
        self.mapping = mapping or SpanAttrMapping()
        self._candidates = [
            (fact, key)
            for fact, usual in _KEYS.items()
            for key in reversed([*getattr(self.mapping, fact, ()), *usual.split()])
        ]
        # An agent's spans come in a few layouts, so looking for the keys once per layout saves most of the work.
        self.layout = lru_cache(maxsize=512)(self._layout)

    def _layout(self, keys: tuple[str, ...]) -> Layout:
        present = {*keys, *(key.partition(".0.")[0] + "." for key in keys if ".0." in key)}
        found = dict.fromkeys(_KEYS, "")
        # The keys of each fact are in reverse order, so the most preferred one is written last.
        found.update((fact, key) for fact, key in self._candidates if key in present)
        kinds = tuple(key for key in _KIND.split() if key in present)
        mapped_kind = TOOL if present.intersection(self.mapping.tool_name) else None
        return Layout(kinds, mapped_kind, not present.isdisjoint(self.mapping.message_text), **found)
