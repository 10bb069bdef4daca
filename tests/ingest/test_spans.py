import pytest

from tests.ingest import kit
from tests.ingest.kit import chat, span, tool
from tests.ingest.samples import MESSAGES

AGENT = {"gen_ai.operation.name": "invoke_agent"}
LLM = {"openinference.span.kind": "LLM"}
LANGFUSE = "langfuse.observation.usage_details"


def trace_of(*spans, **options):
    return kit.one(kit.export(list(spans)), **options)


@pytest.mark.parametrize(
    "attributes",
    [
        chat(None, 1000, 200) | {"gen_ai.usage.cache_read.input_tokens": 900, "gen_ai.usage.reasoning_tokens": 150},
        chat(None, 100, 200) | {"gen_ai.usage.cache_read_input_tokens": 900},
        chat(None, 1000, 200) | {"llm.token_count.prompt": 1000, "mlflow.chat.tokenUsage": {"input_tokens": 1000}},
        LLM
        | {
            "output.value": {
                "generations": [[{"message": {"usage_metadata": {"input_tokens": 1000, "output_tokens": 200}}}]]
            }
        },
        {"llm.token_count.prompt": "1000", "llm.token_count.completion": 200.0},
        {"mlflow.chat.tokenUsage": {"input_tokens": 1000, "output_tokens": 200, "cache_read_input_tokens": 900}},
        {
            LANGFUSE: {
                "input": 100,
                "input_cached_tokens": 900,
                "output": 50,
                "output_reasoning_tokens": 150,
                "total": 1200,
            }
        },
        {LANGFUSE: {"prompt_tokens": 1000, "completion_tokens": 200, "prompt_tokens_details": {"cached_tokens": 900}}},
        LLM | {"output.value": {"usage": {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 200}}},
    ],
)
def test_cached_and_reasoning_tokens_count_once(attributes):
    assert kit.gist(trace_of(span(1, attributes)))[2:] == (1000, 200)


@pytest.mark.parametrize("parent", [AGENT, {}])
def test_a_parent_that_repeats_its_childrens_figures_adds_nothing_but_what_they_lack(parent):
    totals = chat(None, 300, 4) | parent | {"gen_ai.usage.cost": 0.5}
    usage = trace_of(span(1, totals), span(2), span(3, chat(None, 100), 2), span(4, chat(None, 200))).usage
    assert usage.prompt_tokens == 300
    assert usage.calls == 2
    assert usage.usd == 0.5
    assert trace_of(span(1, totals)).usage.prompt_tokens == 300


def test_a_call_without_a_price_has_none():
    trace = trace_of(
        span(1, AGENT | {"llm.cost.total": 0.1}), span(2, chat() | {"llm.cost.total": 0.1}), span(3, chat())
    )
    assert [call.cost.usd for call in kit.of_kind(trace, "llm_call")] == [0.1, None]


def test_two_layers_of_instrumentation_count_once():
    trace = trace_of(
        span(1), span(2, tool()), span(3, tool(), 2), span(4, chat("Paris", 30, 5)), span(5, chat(None, 30, 5), 4)
    )
    assert kit.gist(trace) == kit.GIST


@pytest.mark.parametrize(
    "reply",
    [
        {"choices": [{"message": MESSAGES[1]}, {"message": MESSAGES[3]}]},
        {
            "role": "assistant",
            "content": [{"type": "text", "text": "Let me look."}, {"type": "tool_use", "name": "search"}],
        },
        {
            "candidates": [
                {
                    "content": {
                        "role": "model",
                        "parts": [{"text": "Let me look."}, {"functionCall": {"name": "search"}}],
                    },
                    "index": 0,
                }
            ]
        },
        {
            "output": {
                "message": {"role": "assistant", "content": [{"text": "Let me look."}, {"toolUse": {"name": "search"}}]}
            }
        },
        {
            "output": [
                {"type": "reasoning"},
                {"role": "assistant", "content": "Let me look."},
                {"type": "function_call", "name": "search"},
            ]
        },
        {
            "generations": [
                [{"message": {"kwargs": {"type": "ai", "content": "Let me look.", "tool_calls": [{"name": "search"}]}}}]
            ]
        },
    ],
    ids=["openai", "anthropic", "gemini", "bedrock", "responses", "langchain"],
)
def test_replies_of_each_provider(reply):
    assert kit.gist(trace_of(span(1, LLM | {"output.value": reply})))[:2] == ("Let me look.", ["search"])


def test_without_tool_spans_calls_and_results_come_from_the_messages():
    first = LLM | {"input.value": MESSAGES[:1], "output.value": MESSAGES[1]}
    second = LLM | {"input.value": MESSAGES[:3], "output.value": MESSAGES[3]}
    third = LLM | {"input.value": [*MESSAGES, {"role": "user", "content": "Sure?"}], "output.value": '{"sure":  true}'}
    trace = trace_of(span(1), span(2, first), span(3, second), span(4, third))
    assert [(result.id, result.output) for result in kit.of_kind(trace, "tool_result")] == [("c1", "Paris is.")]
    texts = ["Capital of France?", "Let me look.", "Paris", "Sure?", '{"sure":  true}']
    assert [message.text for message in kit.of_kind(trace, "message")] == texts
    assert kit.gist(trace)[1] == ["search"]


def test_a_reply_that_was_cut_short_is_a_gap():
    [gap] = trace_of(span(1, chat() | {"gen_ai.output.messages": '[{"role": "assistant", "parts": [{"ty'})).gaps
    assert "cut short" in gap


@pytest.mark.parametrize("args", [{"args": [], "kwargs": {"q": 1}}, {"input_str": "{'q': 1}", "inputs": {"q": 1}}])
def test_a_tools_arguments_lose_the_tracers_wrapping(args):
    assert kit.of_kind(trace_of(span(1, tool(**args))), "tool_call")[0].args == {"q": 1}


def test_spans_of_no_known_convention_are_reported():
    assert "may need a mapping" in trace_of(span(1, {"http.route": "/health"})).warnings[0]


def test_numbered_keys_sort_as_numbers():
    numbered = {f"gen_ai.prompt.{number}.content": f"m{number}" for number in (10, 0, 2)}
    assert trace_of(span(1, chat() | numbered)).task == "m10"


def test_messages_in_span_events():
    events = [
        {"name": "gen_ai.user.message", "attributes": kit.pairs({"content": [{"text": "Capital?"}]})},
        {"name": "gen_ai.choice", "attributes": kit.pairs({"message": [{"text": "Paris"}]})},
    ]
    trace = trace_of(span(1, chat(), events=events))
    assert trace.task == "Capital?"
    assert trace.answer == "Paris"


def test_the_root_answers_only_if_the_last_model_call_does_not():
    root = span(1, AGENT | {"output.value": {"output": "Rome"}})
    assert [trace_of(root, span(2, chat(said))).answer for said in ("Paris", None)] == ["Paris", "Rome"]


def test_a_failed_tool_is_an_event_and_a_failed_root_is_a_failure():
    broken = {
        "status": {"code": 2},
        "events": [{"name": "exception", "attributes": kit.pairs({"exception.message": "boom"})}],
    }
    trace = trace_of(span(1), span(2, tool(), **broken))
    assert kit.of_kind(trace, "tool_result")[0].ok is False
    assert kit.of_kind(trace, "error")[0].message == "boom"
    assert trace.failure is None
    assert trace_of(span(1, **broken), span(2, chat("Paris"))).failure.fault == "agent"
    assert trace_of(span(1, status={"code": 2, "message": "RateLimitError"})).failure.retryable


@pytest.mark.parametrize(
    ("spans", "gap", "unfinished"),
    [
        ([span(2, tool())], True, True),
        ([span(1, endTimeUnixNano="0")], True, True),
        ([span(1), span(2, tool(), 9)], True, None),
        ([span(2, chat(), 3), span(3, chat(), 2), span(4, chat(), 5), span(5, {}, 5)], True, True),
        ([span(2, tool(), flags=0x301)], False, None),
        ([span(2, tool(), parentSpanId=kit.TRACE[16:])], False, None),
    ],
    ids=["no root", "running", "orphan", "circle", "remote parent", "the parent that a run is given"],
)
def test_a_trace_says_whether_all_of_it_is_there(spans, gap, unfinished):
    trace = trace_of(*spans)
    assert bool(trace.gaps) == gap
    assert trace.unfinished == unfinished


def test_facts_structure_and_artifacts_are_kept():
    facts = {"everdict.case_id": 7, "everdict.trial": "2", "everdict.expected": "Paris", "everdict.run_id": "r"}
    trace = kit.one(kit.export([span(1), span(2, {"artifact.uri": "s3://b/k", "artifact.role": "report"})], facts))
    assert trace.case_id == "7"
    assert trace.trial == 2
    assert trace.expected == "Paris"
    assert trace.run_id == "r"
    assert trace.started_at == kit.START
    assert [event.name for event in kit.of_kind(trace, "span")] == ["span 1", "span 2"]
    assert [(event.ref, event.role) for event in kit.of_kind(trace, "artifact")] == [("s3://b/k", "report")]
    assert trace.events[-1].t == trace.duration_ms == 1000


@pytest.mark.parametrize(
    "prefix",
    ["metadata.", "ai.telemetry.metadata.", "langfuse.trace.metadata.", "langsmith.metadata.", "mlflow.traceTag."],
)
def test_facts_are_read_from_the_metadata_of_each_sdk(prefix):
    trace = trace_of(span(1, {f"{prefix}case_id": "refund", f"{prefix}everdict.expected": "Paris"}))
    assert trace.case_id == "refund"
    assert trace.expected == "Paris"


def test_a_mapping_is_tried_before_the_usual_keys():
    mapping = {"inputTokens": "in", "outputTokens": ["absent", "out"], "toolName": "did", "messageText": "said"}
    spans = [
        span(1),
        span(2, chat(None, 1, 1) | {"in": 30, "out": 5}),
        span(3, {"did": "search"}),
        span(4, {"said": "Paris"}),
    ]
    assert kit.gist(trace_of(*spans, mapping=mapping)) == kit.GIST


@pytest.mark.parametrize(("parent", "unfinished"), [(kit.TRACE[16:], None), ("f" * 16, True)])
def test_mlflow_never_sees_the_trace_of_a_run_end(parent, unfinished):
    *steps, top = kit.agent()
    info = {"trace_id": f"tr-{kit.TRACE}", "state": "IN_PROGRESS"}
    saved = {"trace": {"trace_info": info, "spans": [*steps, top | {"parentSpanId": parent}]}}
    assert kit.one(saved).unfinished is unfinished
