"""What is in both the agent's own trace and the gateway's counts once."""

import pytest

from everdict.schemas.trace import Cost, LlmCall, Message, ToolCall, ToolResult, final_answer, usage_of
from runners.gateway.callers import Seen
from runners.gateway.outcomes import Outcomes
from runners.harnesses.model_calls import add_seen
from runners.job import AgentRun


def call(model, tokens=None, usd=None):
    return LlmCall(kind="llm_call", model=model, cost=tokens and Cost(input_tokens=tokens, output_tokens=0, usd=usd))


def tool(name, id=None):
    return [ToolCall(kind="tool_call", name=name, id=id), ToolResult(kind="tool_result", id=id)]


def merged(own, *, missed=False, **facts):
    """The gateway saw two calls of 100 and 200 tokens, at a dollar each, around one use of `lookup`."""
    answer = Message(kind="message", role="assistant", text="Done.", t=5)
    run = AgentRun([*own, answer], "Done.", steps_collected=True, **facts)
    events = [call("gpt-4.1-2025-04-14", 100, 1), *tool("lookup", "call_1"), call("gpt-4.1-2025-04-14", 200, 1)]
    add_seen(run, Seen(events, ["Missed."] if missed else [], missed, {"gpt-4.1"}, Outcomes()), has_own_trace=True)
    assert final_answer(run.trace) == "Done."
    return run


@pytest.mark.parametrize(
    ("own", "calls", "tokens"),
    [
        ([], 2, 300),
        ([call("gpt-4.1", 100), call("gpt-4.1", 200)], 2, 300),
        ([call("openai/gpt-4.1"), call(None)], 2, 300),
        ([call("gpt-4.1", 300)], 2, 300),
        ([call("our-alias", 100), call("our-alias", 200)], 2, 300),
        ([call("gemini-2.5-pro", 50)], 3, 350),
        ([call("gpt-4.1", 100), call("gpt-4.1", 200), call("gpt-4.1", 400)], 3, 700),
    ],
    ids=["none", "the same", "no tokens", "a total", "an alias", "another provider", "one more"],
)
def test_model_calls(own, calls, tokens):
    usage = usage_of(merged(own).trace)
    assert (usage.calls, usage.total_tokens) == (calls, tokens)


@pytest.mark.parametrize(
    ("own", "facts", "names"),
    [
        ([], {}, ["lookup"]),
        (tool("tools.lookup", "call_1"), {}, ["tools.lookup"]),
        (tool("lookup", "span-7"), {}, ["lookup"]),
        (tool("lookup") + tool("lookup"), {}, ["lookup", "lookup"]),
        (tool("delete"), {}, ["delete", "lookup"]),
        (tool("command_execution", "item_0"), {"stdout_is_trace": True}, ["command_execution"]),
    ],
)
def test_tools(own, facts, names):
    trace = merged(own, **facts).trace
    assert [event.name for event in trace if event.kind == "tool_call"] == names
    assert sum(event.kind == "tool_result" for event in trace) == len(names)


def test_a_missed_call_is_a_gap_unless_the_agent_records_its_model_calls():
    assert not merged(tool("lookup"), missed=True).steps_collected
    assert merged([call("gemini-2.5-pro", 50)], missed=True).steps_collected
