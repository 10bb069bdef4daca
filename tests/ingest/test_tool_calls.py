"""A tool call counts wherever it is recorded, and what cannot be read is reported."""

import json
import random

import pytest

from tests.ingest import kit
from tests.ingest.kit import chat, span, tool

LLM = {"openinference.span.kind": "LLM"}
ASK = {"role": "user", "content": "Tidy up."}
CALL = {"id": "a", "type": "function", "function": {"name": "delete", "arguments": "{}"}}
SEARCHED = {"type": "web_search_call", "id": "ws", "action": {"query": "q"}}
DONE = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]}


def trace_of(*spans):
    return kit.one(kit.export(list(spans)))


def names(trace):
    return [call.name for call in kit.of_kind(trace, "tool_call")]


def said(*parts, **more):
    return {"role": "assistant", "content": list(parts), **more}


def chunk(delta, finish=None):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


MESSAGES = {
    "additional_kwargs": (said(additional_kwargs={"tool_calls": [CALL]}), ["delete"]),
    "old function call": (said(additional_kwargs={"function_call": {"name": "delete"}}), ["delete"]),
    "invalid call": (said(tool_calls=[], invalid_tool_calls=[{"name": "delete", "args": "{"}]), ["delete"]),
    "messages_to_dict": ({"type": "ai", "data": {"content": "", "tool_calls": [{"name": "delete"}]}}, ["delete"]),
    "in three places": (
        said(
            {"type": "tool_use", "id": "a", "name": "delete"},
            tool_calls=[{"id": "a", "name": "delete"}],
            additional_kwargs={"tool_calls": [CALL]},
        ),
        ["delete"],
    ),
    "hosted beside listed": (
        said({"type": "server_tool_use", "id": "s", "name": "web_search"}, tool_calls=[CALL]),
        ["delete", "web_search"],
    ),
    "hosted in langchain": (said(additional_kwargs={"tool_outputs": [SEARCHED]}), ["web_search"]),
    "vercel 5 part": (said({"type": "tool-delete", "toolCallId": "a", "input": {}, "output": 1}), ["delete"]),
    "vercel dynamic part": (said({"type": "dynamic-tool", "toolName": "delete", "toolCallId": "a"}), ["delete"]),
    "vercel 4 part": (said({"type": "tool-invocation", "toolInvocation": {"toolName": "delete"}}), ["delete"]),
    "vercel 4 list": (said(toolInvocations=[{"toolName": "delete", "toolCallId": "a"}]), ["delete"]),
    "gemini code": ({"role": "model", "parts": [{"executableCode": {"code": "1"}}]}, ["code_execution"]),
    "one call": (said(tool_call=CALL), ["delete"]),
    "camel case": (said(functionCall={"name": "delete"}), ["delete"]),
    "chunks of a call": (said(tool_call_chunks=[{"name": "delete", "args": "", "id": "a"}]), ["delete"]),
    "content of one part": ({"role": "assistant", "content": {"toolUse": {"name": "delete"}}}, ["delete"]),
    "text and call": ({"role": "model", "parts": [{"text": "Hm.", "functionCall": {"name": "delete"}}]}, ["delete"]),
    "mcp": ({"type": "mcp_call", "id": "m", "name": "delete", "server_label": "files"}, ["delete"]),
    "mcp approval": ({"type": "mcp_approval_request", "id": "m", "name": "delete"}, ["delete"]),
}


@pytest.mark.parametrize(("message", "expected"), MESSAGES.values(), ids=MESSAGES)
def test_a_call_is_found_in_a_transcript_and_in_a_span_beside_traced_tools(message, expected):
    transcript = kit.one([ASK, message])
    assert names(transcript) == expected
    assert transcript.unread is None
    spans = trace_of(span(1), span(2, LLM | {"output.value": [message]}), span(3, tool("other")))
    assert sorted(names(spans)) == sorted([*expected, "other"])


OUTPUTS = {
    "vercel attribute": {"ai.response.text": "", "ai.response.toolCalls": [{"toolName": "delete", "input": "{}"}]},
    "bare blocks": {"output.value": [{"type": "text", "text": "Hm."}, {"type": "tool_use", "name": "delete"}]},
    "bare calls": {"output.value": [CALL]},
    "chunks": {"output.value": [chunk({"tool_calls": [CALL | {"index": 0}]}), chunk({}, "tool_calls")]},
    "only in the raw reply": {
        "llm.output_messages.0.message.content": "Done",
        "output.value": {"object": "response", "output": [{"type": "mcp_call", "name": "delete"}, DONE]},
    },
}


@pytest.mark.parametrize("attributes", OUTPUTS.values(), ids=OUTPUTS)
def test_a_call_is_found_in_each_kind_of_model_output(attributes):
    assert names(trace_of(span(1), span(2, LLM | attributes))) == ["delete"]


@pytest.mark.parametrize("span_name", ["delete", "delete.tool", "Tool: delete"])
def test_a_call_with_a_span_counts_once_under_the_tools_name(span_name):
    asking = span(2, LLM | {"output.value": said(tool_calls=[CALL])})
    trace = trace_of(span(1), asking, span(3, {"openinference.span.kind": "TOOL"}, name=span_name))
    assert names(trace) == ["delete"]


@pytest.mark.parametrize("seed", range(20))
def test_every_call_counts_once_whichever_of_them_have_spans(seed):
    rng, spans, made = random.Random(seed), [span(1)], []
    for _ in range(rng.randint(1, 6)):
        calls = [{"id": rng.choice(["same", None, f"c{rng.random()}"]), "name": rng.choice("abc")} for _ in range(3)]
        made += [call["name"] for call in calls]
        spans.append(span(len(spans) + 1, LLM | {"output.value": said(tool_calls=calls)}))
        for call in rng.sample(calls, rng.randint(0, 3)):
            own_id = {"gen_ai.tool.call.id": call["id"]} if call["id"] and rng.random() < 0.5 else {}
            spans.append(span(len(spans) + 1, tool(call["name"]) | own_id))
    assert sorted(names(trace_of(*spans))) == sorted(made)


UNREAD = {
    "part": [ASK, said({"type": "teleport", "to": "Oslo"}, {"type": "text", "text": "Done"})],
    "part with no type": [ASK, {"role": "model", "parts": [{"teleport": {}}, {"text": "Done"}]}],
    "call with no name": [ASK, said({"type": "tool_use", "id": "a"}), DONE],
    "result with no call": [ASK, {"role": "tool", "tool_call_id": "a", "content": "Gone."}, DONE],
    "unknown role": [ASK, {"role": "function_call", "content": '{"name": "delete"}'}, DONE],
    "blocks": [ASK, {"role": "assistant", "blocks": [{"block_type": "tool_call", "tool_name": "delete"}]}, DONE],
    "markup": [ASK, {"role": "assistant", "content": '<tool_call>{"name": "delete"}</tool_call>'}, DONE],
    "markup in a span": kit.export([span(1, chat("<function=delete>{}</function>"))]),
    "parts as text": [ASK, {"role": "assistant", "content": '[{"type": "tool_use", "name": "delete"}]'}, DONE],
    "log stopped for a call": {"choices": [{"message": DONE, "finish_reason": "tool_calls"}]},
    "hidden output": kit.export([span(1, LLM | {"output.value": "__REDACTED__"})]),
    "calls only in a prompt": kit.export(
        [span(1, chat("Done") | {"gen_ai.input.messages": [ASK, said(tool_calls=[CALL]), {"role": "tool"}]})]
    ),
    "item among messages": [ASK, {"type": "teleport"}, DONE],
    "item of a response": {"object": "response", "output": [{"type": "teleport"}, DONE]},
    "earlier response": {"object": "response", "previous_response_id": "resp_0", "output": [DONE]},
    "repr": kit.export([span(1, LLM | {"output.value": "Message(content=None, tool_calls=[Call(name='delete')])"})]),
    "stopped for a call": kit.export([span(1, chat("Hm.") | {"gen_ai.response.finish_reasons": ["tool_calls"]})]),
    "no replies": kit.export([span(1), span(2, chat()), span(3, tool())]),
    "one reply missing": kit.export([span(1), span(2, chat()), span(3, chat("Done"))]),
    "no known span": kit.export([span(1, {"input.value": "Tidy up.", "output.value": "Done"})]),
}


@pytest.mark.parametrize("content", UNREAD.values(), ids=UNREAD)
def test_what_may_hide_a_call_is_reported(content):
    assert len(kit.one(content).unread) == 1


def test_a_json_answer_about_a_phone_call_hides_no_call():
    answer = '{"type": "phone_call", "next_action": "schedule_call"}'
    assert kit.one([ASK, {"role": "assistant", "content": answer}]).unread is None


def test_reasoning_media_and_a_users_own_parts_hide_no_call():
    asked = {"role": "user", "content": [{"type": "hologram"}, {"type": "text", "text": "Look."}]}
    parts = [{"type": kind} for kind in ("thinking", "redacted_thinking", "step-start", "source-url", "data-weather")]
    assert kit.one([asked, said(*parts, {"reasoningContent": {}}, {"text": "Done"})]).unread is None


def test_words_before_a_hosted_tool_are_not_the_answer():
    used = {"type": "server_tool_use", "id": "s", "name": "web_search"}
    found = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
    trace = kit.one([ASK, said({"type": "text", "text": "Rome?"}, used, found, {"type": "text", "text": "Oslo"})])
    assert trace.answer == "Oslo"
    assert trace.unfinished is None


CHECKS = {
    "never, not seen": ({"never": ["delete"]}, "unmeasured"),
    "never, seen": ({"never": ["web_search_call"]}, "failed"),
    "maxSteps, within": ({"maxSteps": 5}, "unmeasured"),
    "maxSteps, over": ({"maxSteps": 0}, "failed"),
    "used, seen": ({"used": ["web_search"]}, "passed"),
    "used, not seen": ({"used": ["delete"]}, "unmeasured"),
}


@pytest.mark.parametrize(("config", "outcome"), CHECKS.values(), ids=CHECKS)
def test_with_a_part_unread_a_check_decides_only_by_the_calls_that_were_seen(api, config, outcome):
    file = api.upload("log.json", json.dumps([ASK, SEARCHED, {"type": "teleport"}, DONE]).encode())
    card = api.run({"files": [file], "graders": [{"id": "trace-check", "config": config}]}, "/scorecards/ingest")
    assert card["scorecard"]["results"][0]["outcome"] == outcome
