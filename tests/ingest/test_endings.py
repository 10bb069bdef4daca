"""Which words of a trace are its answer, and which endings fail it."""

import pytest

from tests.ingest import kit
from tests.ingest.kit import chat, span, tool
from tests.ingest.samples import CLAUDE_RESULT, INSPECT_LOG, INSPECT_SAMPLE, MESSAGES

AGENT = {"gen_ai.operation.name": "invoke_agent"}
LLM = {"openinference.span.kind": "LLM"}
BROKEN = {"status": {"code": 2, "message": "boom"}}
ASKS = LLM | {"output.value": MESSAGES[1] | {"content": None}}
OSLO = {"role": "assistant", "content": [{"type": "text", "text": "Oslo"}]}


def trace_of(*spans):
    return kit.one(kit.export(list(spans)))


def lasting(number, attributes, until_ms, parent=1, **more):
    return span(number, attributes, parent, endTimeUnixNano=str(kit.ZERO + until_ms * 10**6), **more)


@pytest.mark.parametrize(
    "check",
    [
        {"openinference.span.kind": "EVALUATOR"},
        {"langfuse.observation.type": "guardrail"},
        {"mlflow.spanType": "GUARDRAIL"},
    ],
)
def test_a_guardrail_or_an_evaluator_gives_neither_the_task_nor_the_answer(check):
    checking = chat("SAFE") | {"input.value": "Is this safe?"}
    answering = chat("Oslo") | {"input.value": "Capital?"}
    before, after = [span(2, check), span(3, checking, 2)], [span(5, check), span(6, {}, 5), span(7, checking, 6)]
    trace = trace_of(span(1), *before, span(4, answering), *after)
    assert {"task": trace.task, "answer": trace.answer} == {"task": "Capital?", "answer": "Oslo"}
    assert trace.usage.calls == 3


def test_a_guardrail_around_the_whole_run_holds_the_answer():
    assert trace_of(span(1, {"openinference.span.kind": "GUARDRAIL"}), span(2, chat("Oslo"))).answer == "Oslo"


@pytest.mark.parametrize(
    "message",
    [
        {"role": "model", "parts": [{"text": "Rome?", "thought": True}, {"text": "Oslo"}]},
        {"role": "assistant", "content": [{"type": "text", "text": "Oslo"}, {"type": "reasoning", "text": "Rome?"}]},
        {"role": "assistant", "content": "Oslo", "reasoning_content": "Rome?"},
    ],
)
def test_reasoning_is_not_the_answer(message):
    assert trace_of(span(1, LLM | {"output.value": message})).answer == "Oslo"


@pytest.mark.parametrize(("thought_tokens", "answer"), [(50, "Oslo"), (0, "Rome?\nOslo")])
def test_adk_records_a_thought_as_text(thought_tokens, answer):
    parts = [{"type": "text", "content": text} for text in ("Rome?", "Oslo")]
    adk = {"gcp.vertex.agent.event_id": "e", "gen_ai.usage.reasoning.output_tokens": thought_tokens}
    messages = {"gen_ai.output.messages": [{"role": "assistant", "parts": parts}]}
    assert trace_of(span(1, chat() | adk | messages)).answer == answer


def test_an_agent_that_stops_at_a_tool_answers_with_its_result():
    result = span(3, tool() | {"gen_ai.tool.call.result": "Oslo"})
    assert trace_of(span(1, AGENT), span(2, ASKS), result).answer == "Oslo"
    assert trace_of(span(1), span(2, ASKS), result).answer is None


def test_earlier_words_are_not_the_answer_of_a_run_that_ends_on_a_call():
    assert trace_of(span(1), span(2, chat("Maybe Oslo")), span(3, ASKS)).answer == ""


INNER_ERRORS = {
    "agent": [lasting(2, AGENT, 50, **BROKEN), span(3, chat("Oslo"), 2)],
    "graph": [lasting(2, {"langsmith.span.kind": "chain"}, 50, **BROKEN), span(3, chat("Oslo"), 2)],
    "guardrail": [span(2, chat("Oslo")), span(3, {"openinference.span.kind": "GUARDRAIL"}, **BROKEN)],
    "last model call": [span(2, chat("Oslo")), span(3, chat(), **BROKEN)],
}
FORGIVEN = {
    "retried call": [span(2, chat(), **BROKEN), span(3, chat("Oslo"))],
    "subagent": [span(2, AGENT, **BROKEN), span(3, chat("Oslo"))],
    "evaluator": [span(2, chat("Oslo")), span(3, {"openinference.span.kind": "EVALUATOR"}, **BROKEN)],
    "cleaning up": [span(2, chat("Oslo")), span(3, {"http.method": "POST"}, **BROKEN)],
}


@pytest.mark.parametrize("spans", INNER_ERRORS.values(), ids=INNER_ERRORS)
def test_an_inner_error_that_ends_the_run_fails_it(spans):
    assert trace_of(span(1), *spans).failure.code == "AGENT_EXITED"


@pytest.mark.parametrize("spans", FORGIVEN.values(), ids=FORGIVEN)
def test_an_error_that_did_not_end_the_run_is_only_an_event(spans):
    assert trace_of(span(1), *spans).failure is None


def response(reason):
    return {"object": "response", "status": "incomplete", "incomplete_details": {"reason": reason}, "output": [OSLO]}


REPLIES = {
    "chat, length": ({"choices": [{"message": OSLO, "finish_reason": "length"}]}, "cut off"),
    "chat, filter": ({"choices": [{"message": OSLO, "finish_reason": "content_filter"}]}, "content filter"),
    "chat, error": ({"choices": [{"message": OSLO, "finish_reason": "error"}]}, "reports an error"),
    "responses, length": (response("max_output_tokens"), "cut off"),
    "responses, filter": (response("content_filter"), "content filter"),
    "responses, running": ({"object": "response", "status": "in_progress", "output": [OSLO]}, "had not ended"),
    "anthropic, length": (OSLO | {"stop_reason": "max_tokens"}, "cut off"),
    "anthropic, refusal": (OSLO | {"stop_reason": "refusal"}, "content filter"),
    "gemini": ({"candidates": [{"content": {"parts": [{"text": "Oslo"}]}, "finishReason": "SAFETY"}]}, "filter"),
    "langchain": (OSLO | {"response_metadata": {"finish_reason": "length"}}, "cut off"),
    "broken stream": ([{"choices": [{"delta": {"content": "Oslo"}}]}], "had not ended"),
}


@pytest.mark.parametrize(("reply", "words"), REPLIES.values(), ids=REPLIES)
def test_a_bad_ending_fails_in_a_log_and_in_a_span(reply, words):
    assert words in kit.one({"request": {"messages": MESSAGES[:1]}, "response": reply}).failure.message
    assert words in trace_of(span(1, LLM | {"output.value": reply})).failure.message


@pytest.mark.parametrize(
    "content",
    [
        kit.export([span(1, chat("Oslo") | {"gen_ai.response.finish_reasons": ["length"]})]),
        kit.export([span(1, chat("Oslo") | {"ai.response.finishReason": "content-filter"})]),
        kit.export([span(1, chat("Oslo") | {"llm.finish_reason": "stop", "output.value": response("content_filter")})]),
        CLAUDE_RESULT | {"stop_reason": "max_tokens"},
        INSPECT_LOG
        | {"samples": [INSPECT_SAMPLE | {"output": {"choices": [{"message": OSLO, "stop_reason": "max_tokens"}]}}]},
    ],
    ids=["otel", "vercel", "openinference", "claude code", "inspect"],
)
def test_each_format_has_its_own_place_for_the_ending(content):
    assert kit.one(content).failure.fault == "agent"


def test_a_cut_off_reply_that_the_agent_continued_is_no_failure():
    cut = chat("Os") | {"gen_ai.response.finish_reasons": ["length"]}
    assert trace_of(span(1), span(2, cut), span(3, chat("Oslo"))).failure is None
