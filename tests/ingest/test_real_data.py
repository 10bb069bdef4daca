import gzip
import json

import pytest

from ingest.files import read_traces
from tests.ingest import kit


def test_every_sample_trace_gives_what_the_model_served(real_data):
    truth = json.loads((real_data / "traces/expected.json").read_text())
    calls = [(call["name"], call["arguments"]) for call in truth["about"]["tool_calls_in_order"]]
    assert len(truth["files"]) == len(list((real_data / "traces").iterdir())) - 1
    for name, expected in truth["files"].items():
        content = (real_data / "traces" / name).read_bytes()
        trace = kit.one(content)
        assert trace == kit.one(gzip.compress(content)), name
        assert [(call.name, call.args) for call in kit.of_kind(trace, "tool_call")] == calls, name
        assert trace.task == truth["about"]["question"], name
        assert [trace.model] == truth["about"]["models"], name
        assert trace.failure is None, name
        assert trace.gaps is None, name
        assert trace.warnings is None, name
        found = {
            "trace_id": trace.trace_id,
            "final_answer": trace.answer,
            "tool_errors": sum(not result.ok for result in kit.of_kind(trace, "tool_result")),
            "llm_calls": trace.usage.calls,
            "input_tokens": trace.usage.prompt_tokens,
            "output_tokens": trace.usage.completion_tokens,
        }
        assert found == {key: expected[key] for key in found}, name


@pytest.mark.parametrize(
    ("name", "answer", "tools", "prompt", "completion", "usd"),
    [
        ("claude_stream_explore_count_files.jsonl", "There are **21**", 2, 63_999, 710, 0.0763163),
        ("codex_exec_failed_command.jsonl", "The command exited with code `42`.", 1, 15_086, 114, 0),
        ("codex_exec_multi_command.jsonl", "`echo step1`", 3, 30_669, 205, 0),
        ("atif_harbor_openhands.json", "All done!", 2, 220, 80, 0.00135),
        ("atif_harbor_terminus2_timeout.json", "Analysis: Continue", 3, 982, 145, 0.003905),
        ("atif_harbor_terminus2_continuation.json", '{\n  "analysis": "Created file1', 0, 2252, 160, 0.00723),
        ("atif_harbor_terminus2_continuation_cont1.json", '{\n  "analysis": "Yes, confirming', 0, 7802, 1030, 0.029805),
    ],
)
def test_agents_transcripts(real_data, name, answer, tools, prompt, completion, usd):
    [trace] = read_traces([real_data / "transcripts" / name])
    said, called, *tokens = kit.gist(trace)
    assert said[: len(answer)] == answer
    assert len(called) == tools
    assert tokens == [prompt, completion]
    assert trace.failure is None
    assert trace.usage.usd == pytest.approx(usd)


def test_a_trajectory_and_its_continuation_are_one_attempt(real_data):
    [trace] = read_traces(sorted((real_data / "transcripts").glob("atif_harbor_terminus2_continuation*")))
    assert len(kit.of_kind(trace, "llm_call")) == 7
    assert kit.gist(trace)[2:] == (7802, 1030)
    assert trace.gaps is None
    assert "Yes, confirming" in trace.answer


def test_conversations_that_reuse_call_ids_keep_every_call(real_data):
    traces = list(read_traces([real_data / "transcripts/openai_chat_tau_airline.jsonl"]))
    assert len({(trace.case_id, trace.trial) for trace in traces}) == 12
    assert [sum(len(kit.of_kind(trace, kind)) for trace in traces) for kind in ("tool_call", "tool_result")] == [99, 99]


@pytest.mark.parametrize(("name", "samples", "right"), [("json", 3, 2), ("eval", 10, 8)])
def test_inspect_logs(real_data, name, samples, right):
    traces = list(read_traces([real_data / f"transcripts/inspect_popularity.{name}"]))
    assert [trace.case_id for trace in traces] == [str(number + 1) for number in range(samples)]
    assert sum(trace.scores[0].value for trace in traces) == right
    assert sum(trace.answer.strip(".") == trace.expected.strip() for trace in traces) == right


USUAL = {"task": "Weather in Paris?", "answer": "sunny", "tools": ["get_weather"], "failed": False, "unread": False}
FRAMEWORKS = {
    "adk": {"task": None, "answer": None, "unread": True},
    "agents_hosted": {"tools": ["web_search", "get_weather"]},
    "agents_stop_on_tool": {"answer": "22C clear"},
    "agents_tripwire": {"tools": [], "failed": True},
    "openai_responses": {"tools": []},
    "pydantic_struct": {"answer": '{"weather":"sunny"}'},
    "vercel5_clienttool": {"answer": None},
    "vercel5_object": {"answer": '{"weather":"sunny"}', "tools": []},
}


def test_real_frameworks(real_data):
    paths = sorted((real_data / "frameworks").iterdir())
    assert FRAMEWORKS.keys() < {path.stem for path in paths}
    for path in paths:
        [trace] = read_traces([path])
        found = {"task": trace.task, "answer": trace.answer, "tools": kit.gist(trace)[1]}
        found |= {"failed": trace.failure is not None, "unread": trace.unread is not None}
        assert found == USUAL | FRAMEWORKS.get(path.stem, {}), path.name
