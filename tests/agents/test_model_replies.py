"""A live endpoint's replies and streams get the verdicts that the same ones get in a trace."""

from tests.agents.test_service import at, by_task, endings, over
from tests.support.http_agent import events
from tests.support.mock_model import Raw

STREAMED = {"completion": {"mode": "stream"}}
FAILED = ("failed", "AGENT_EXITED")
BROKEN = ("error", "UPSTREAM_ERROR")
PASSED = ("passed", None)


def chunk(delta, finish=None):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def response(text, **more):
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    return {"object": "response", "status": "completed", "output": [{"type": "reasoning"}, message]} | more


def anthropic_events(text, stop):
    yield {"type": "message_start", "message": {"role": "assistant"}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}}


def endings_by_task(api, cases, **harness):
    with by_task({task: reply for task, (reply, _) in cases.items()}) as server:
        return dict(zip(cases, endings(api.run(over(at(server, **harness), *cases))), strict=True))


def test_whole_replies(api):
    filtered = {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
    cut = {"role": "assistant", "content": [{"type": "text", "text": "cut"}], "stop_reason": "max_tokens"}
    cases = {
        "chat": (Raw(200, {"choices": [{"message": {"content": "chat"}, "finish_reason": "content_filter"}]}), FAILED),
        "whole": (Raw(200, response("whole")), PASSED),
        "filtered": (Raw(200, response("filtered", **filtered)), FAILED),
        "queued": (Raw(200, response("queued", status="queued")), BROKEN),
        "cut": (Raw(200, cut), FAILED),
    }
    assert endings_by_task(api, cases) == {task: ending for task, (_, ending) in cases.items()}


def test_streams(api):
    thought = chunk({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "no"}]}]})
    cases = {
        "unmarked": (events(chunk({"content": "unmarked"}), chunk({}, "stop"), {"choices": [], "usage": {}}), PASSED),
        "stopped": (events(chunk({"content": "stopped"})), BROKEN),
        "parts": (events(thought, chunk({"content": [{"type": "text", "text": "parts"}]}), "[DONE]"), PASSED),
        "reasoned": (events(chunk({"reasoning_content": "no"}), chunk({"content": "reasoned"}, "stop")), PASSED),
        "filtered": (events(chunk({"content": "filtered"}), chunk({}, "content_filter"), "[DONE]"), FAILED),
        "anthropic": (events(*anthropic_events("anthropic", "end_turn")), PASSED),
        "refused": (events(*anthropic_events("refused", "refusal")), FAILED),
        "responses": (events({"type": "response.completed", "response": response("responses")}), PASSED),
    }
    assert endings_by_task(api, cases, frontDoor=STREAMED) == {task: ending for task, (_, ending) in cases.items()}


def test_a_streamed_call_of_a_forbidden_tool_fails(api):
    call = {"index": 0, "id": "a", "function": {"name": "delete", "arguments": "{}"}}
    replies = {"calls": events(chunk({"tool_calls": [call]}, "tool_calls")), "talks": events(chunk({}, "stop"))}
    with by_task(replies) as server:
        harness = at(server, "/v1", model="m", frontDoor=STREAMED)
        card = api.run(over(harness, *replies, graders=[{"id": "trace-check", "config": {"never": ["delete"]}}]))
    assert endings(card) == [("failed", None), ("unmeasured", None)]
