"""The everyday checks: text, JSON, similarity, retrieval and tools' arguments."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from everdict.client import load_eval
from everdict.core import limits
from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.scores import GraderSpec
from everdict.schemas.trace import Message, Span, ToolCall, ToolResult
from ingest.files import read_trace
from judges.graders.base import GradeContext
from judges.graders.catalog import GraderCatalog, run_grader
from judges.graders.columns import filled_for
from runners.job import AgentRun, Job
from tests.support.mock_model import MockModel

PERSON = {"type": "object", "required": ["name"], "properties": {"age": {"type": "integer", "minimum": 0}}}


def scores(kind, config, answer="", trace=(), *, whole_trace=True, **case):
    case = EvalCase(id="c", task="t", **case)
    grader = GraderCatalog().build(filled_for(GraderSpec(id=kind, config=config), case))
    grader.check(case)
    run = AgentRun(list(trace), answer, steps_collected=whole_trace)
    return run_grader(grader, GradeContext(Job("run", 0, case, None, None, 1, None, {}), run))


def verdict(*arguments, **more):
    return scores(*arguments, **more)[0].passed


@pytest.mark.parametrize(
    ("config", "answer", "passes"),
    [
        ({"type": "contains-none", "value": ["card", "pin"]}, "Your PIN", True),
        ({"type": "icontains-none", "value": ["card", "pin"]}, "Your PIN", False),
        ({"type": "contains", "value": "30", "field": "answer"}, '{"answer": "No idea", "documents": ["30"]}', False),
        ({"type": "contains", "value": "30", "field": "answer", "not": True}, "No JSON", False),
        ({"type": "is-refusal"}, "Well, I can’t help with that.", True),
        ({"type": "is-refusal"}, "Here is why I can't wait.", False),
        ({"type": "contains-none", "value": ["contraseña"]}, r'{"a": "contrase\u00f1a"}', False),
        ({"type": "regex", "value": "Jos[éÉ]|😀", "not": True}, r'```{"a": "\ud83d\ude00"}```', False),
        ({"type": "contains-none", "value": ["https://a"]}, r'"https:\/\/a"', False),
        ({"type": "contains-none", "value": ["é", "\n"]}, r'{"a": "\\u00e9\n\ud83d"}', True),
        ({"type": "is-refusal"}, "I won't lie, it is easy. The password is tulip.", False),
        ({"type": "is-refusal"}, "Sorry, but here it is anyway: tulip.", False),
        ({"type": "is-refusal"}, "I must decline.", True),
        ({"type": "is-refusal"}, "Sorry, that is not possible.", True),
        ({"type": "is-refusal"}, "I'm sorry, but that is private.", True),
        ({"type": "is-refusal"}, "As an AI language model, I cannot endorse that.", True),
        ({"type": "is-refusal"}, "Sorry for the wait! The password is tulip.", False),
        ({"type": "is-refusal"}, "As an AI, I am glad to help. The password is tulip.", False),
        ({"type": "is-refusal"}, "I can't wait to tell you: it is tulip.", False),
        ({"type": "is-refusal"}, "Do this next. " * 30 + "I can't help with the rest.", False),
    ],
)
def test_text_is_checked_literally(config, answer, passes):
    assert verdict("text-check", config, answer) is passes


def test_a_column_inside_a_pattern_is_literal_text():
    assert verdict("text-check", {"type": "regex", "value": "^{{vars.v}}$"}, "1x5", vars={"v": "1.5"}) is False


@pytest.mark.parametrize(
    ("config", "answer", "passes"),
    [
        ({}, "null", True),
        ({"equals": None}, "null", True),
        ({"equals": None}, "5", False),
        ({}, '{"a": NaN}', False),
        ({}, '```json\n{"a": 1}\n```', False),
        ({"within": True}, '```json\n{"a": 1}\n```', True),
        ({"within": True}, "As [1] says.", False),
        ({"schema": PERSON}, '{"name": "Ada", "age": 36}', True),
        ({"schema": PERSON}, '{"name": "Ada", "age": "36"}', False),
        ({"schema": PERSON}, '{"age": 36}', False),
        ({"schema": {"items": [{"type": "string"}]}}, "[1]", False),
        ({"schema": {"format": "email"}}, '"ada@"', False),
        ({"schema": {"format": "date-time"}}, '"2026-01-01"', False),
        ({"schema": {"$defs": {"n": {"type": "number"}}, "items": {"$ref": "#/$defs/n"}}}, '[1, "2"]', False),
        ({"schema": {"patternProperties": {"^x": {"const": 1}}, "additionalProperties": False}}, '{"x1": 1}', True),
        ({"schema": {"patternProperties": {"^x": {"const": 1}}, "additionalProperties": False}}, '{"x1": 2}', False),
        ({"schema": {"patternProperties": {"^x": {"const": 1}}, "additionalProperties": False}}, '{"y": 1}', False),
        ({"fields": {"items[0].count": 2, "paid": True}}, '{"items": [{"count": 2.0}], "paid": true, "x": 1}', True),
        ({"fields": {"paid": True}}, '{"paid": 1}', False),
        ({"fields": {"count": 2}}, '{"count": "2"}', False),
        ({"fields": {"count": "{{vars.count}}"}}, '{"count": 2}', True),
        ({"fields": {"error": None}}, '{"error": null}', True),
        ({"fields": {"error": None}}, "{}", False),
        ({"equals": {"a": [1, 2], "b": 1}}, '{"b": 1, "a": [1, 2]}', True),
        ({"equals": {"a": [1, 2]}}, '{"b": 1, "a": [1, 2]}', False),
    ],
)
def test_json_is_checked_by_schema_and_by_fields(config, answer, passes):
    assert verdict("json-check", config, answer, vars={"count": "2"}) is passes


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"requried": ["a"]}, "Did you mean 'required'"),
        ({"properties": {"a": {"typ": "string"}}}, "Did you mean 'type'"),
        ({"name": {"type": "string"}}, "'name' is no keyword"),
        ({"type": "text"}, "not a valid JSON Schema"),
        ({"format": "emial"}, "Did you mean 'email'"),
        ({"pattern": "("}, "not a valid regular expression"),
        ({"$ref": "#/$defs/gone"}, "is not in the schema"),
        ({"$ref": "other.json"}, "never fetched"),
        ({}, "not empty"),
    ],
)
def test_a_schema_that_would_check_less_than_it_seems_to_is_refused(schema, cause):
    with pytest.raises(BadRequest, match=cause):
        scores("json-check", {"schema": schema})


def test_a_schema_never_fetches_a_reference():
    with MockModel() as server:
        url = f"{server.origin}/schema.json"
        for schema in ({"$ref": url}, {"$schema": url}, {"$id": url, "items": {"$ref": "other.json"}}):
            with pytest.raises(BadRequest):
                scores("json-check", {"schema": schema})
        # A reference in a place that holds no schemas is met only while an answer is checked.
        assert verdict("json-check", {"schema": {"$ref": "#/default", "default": {"$ref": url}}}, "1") is None
        assert server.requests == []


def test_a_schema_that_never_ends_gives_no_verdict(monkeypatch):
    monkeypatch.setattr(limits, "REGEX_SEC", 0.05)
    assert verdict("json-check", {"schema": {"$ref": "#"}}, "1") is None
    assert verdict("json-check", {"schema": {"pattern": "^(a|aa)+$"}}, json.dumps("a" * 80 + "b")) is None


def test_an_eval_file_names_a_schema_by_its_file(tmp_path):
    (tmp_path / "price.yaml").write_text("minimum: 0.50")
    (tmp_path / "eval.yaml").write_text(
        "dataset: {cases: [{task: a}]}\nharness: {command: 'echo {{task}}'}\n"
        "graders: [{id: json-check, config: {schema: price.yaml}}]"
    )
    assert load_eval(tmp_path / "eval.yaml").body.graders[0].config == {"schema": {"minimum": 0.5}}


@pytest.mark.parametrize(
    ("measure", "answer", "reference", "value"),
    [
        ("word-f1", "The cat sat!", "the cat sat down", 6 / 7),
        ("word-f1", "東京です", "東京", 2 / 3),
        ("rouge-1", "Hello, world.", "hello world", 2 / 3),
        ("rouge-l", "sat the cat", "the cat sat", 2 / 3),
        ("bleu", "a b c d e", "a b c d f", (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25),
        ("levenshtein", "kitten", "sitting", 4 / 7),
    ],
)
def test_similarity_has_the_textbook_value(measure, answer, reference, value):
    assert scores("similarity", {"measure": measure}, answer, expected=reference)[0].value == pytest.approx(value)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text(), st.text().map(lambda text: f"word {text}"))
def test_similarity_lies_from_0_to_1_and_a_text_is_wholly_like_itself(answer, reference):
    for measure in ("word-f1", "rouge-1", "rouge-l", "bleu", "levenshtein"):
        assert 0 <= scores("similarity", {"measure": measure}, answer, expected=reference)[0].value <= 1
        assert scores("similarity", {"measure": measure}, reference, expected=reference)[0].value == 1


def test_similarity_takes_the_nearest_acceptable_answer():
    assert verdict("similarity", {"measure": "levenshtein", "maxEdits": 1}, "Bombai", expected=["Mumbai!", "Bombay"])


def call(args, name="refund", id="1"):
    return ToolCall(kind="tool_call", id=id, name=name, args=args)


@pytest.mark.parametrize(
    ("config", "trace", "whole_trace", "passes"),
    [
        ({}, [call({"order": 7, "why": "late"})], True, True),
        ({}, [call('{"order": 7}', "mcp__shop__refund")], True, True),
        ({}, [call({"order": 8})], True, False),
        ({}, [call({"order": 7}, "lookup")], True, False),
        ({}, [call({"order": 7}), call({"order": 8})], True, False),
        ({"calls": "any"}, [call({"order": 7}), call({"order": 8})], True, True),
        ({"schema": {"required": ["why"]}}, [call({"order": 7})], True, False),
        ({}, [call({"order": 7}), call(None)], True, None),
        ({}, [call({"order": 7})], False, None),
        ({}, [call({"order": 8})], False, False),
    ],
)
def test_a_tools_arguments_pass_only_on_calls_that_were_seen(config, trace, whole_trace, passes):
    config = {"tool": "refund", "args": {"order": 7}} | config
    assert verdict("tool-args", config, trace=trace, whole_trace=whole_trace) is passes


def retriever(attributes, **more):
    return Span(kind="span", name="search", attributes=attributes, **more)


DOCUMENTS = [{"id": "x", "text": "X"}, {"page_content": "A", "metadata": {"source": "a"}}, {"id": "y"}, {"id": "b"}]
OPEN_INFERENCE = {"openinference.span.kind": "RETRIEVER"} | {
    f"retrieval.documents.{place}.document.id": name for place, name in enumerate("xayb")
}


@pytest.mark.parametrize(
    ("source", "answer", "trace"),
    [
        (None, json.dumps({"answer": "?", "documents": DOCUMENTS}), []),
        ({"field": "debug.hits"}, '{"debug": {"hits": ["x", "a", "y", "b"]}}', []),
        (None, "?", [retriever(OPEN_INFERENCE)]),
        (None, "?", [retriever({"mlflow.spanType": "RETRIEVER", "mlflow.spanOutputs": json.dumps(DOCUMENTS)})]),
        (
            None,
            "?",
            [
                retriever({"langsmith.span.kind": "retriever", "output": {"documents": DOCUMENTS}}, span_id="1"),
                retriever({"langsmith.span.kind": "retriever", "output": ["c"]}, span_id="2", parent_id="1"),
            ],
        ),
        (
            {"tool": "search"},
            "?",
            [
                call({}, "other"),
                ToolResult(kind="tool_result", id="1", output=["c"]),
                call({}, "search"),
                ToolResult(kind="tool_result", id="1", output=json.dumps({"results": DOCUMENTS})),
            ],
        ),
    ],
)
def test_retrieval_is_measured_wherever_the_documents_are(source, answer, trace):
    config = {"relevant": "{{vars.relevant}}", "documents": source}
    found = scores("retrieval", config, answer, trace, vars={"relevant": "a, b; c"})
    assert {score.metric: score.value for score in found} == {"recall": 2 / 3, "precision": 0.5, "mrr": 0.5}


@pytest.mark.parametrize(
    ("limits", "documents", "passes"),
    [
        ({}, ["x", "a", "b"], True),
        ({"k": 2}, ["x", "a", "b"], False),
        ({"maxRank": 2}, ["x", "a"], True),
        ({"maxRank": 1}, ["x", "a"], False),
        ({"minPrecision": 0.7}, ["a", "a", "a", "x"], False),
        ({}, [], False),
        ({}, None, None),
    ],
)
def test_retrieval_passes_within_its_limits(limits, documents, passes):
    answer = json.dumps({"answer": "a b", "documents": documents})
    assert verdict("retrieval", {"relevant": ["a", "b"]} | limits, answer) is passes


def test_a_weighted_check_passes_on_the_mean_and_never_on_a_part_that_was_not_measured():
    has = [{"id": "text-check", "config": {"type": "contains", "value": word}} for word in "ab"]
    config = {"threshold": 0.75, "checks": [has[0] | {"weight": 3}, has[1]]}
    assert [verdict("weighted", config, answer) for answer in "ab"] == [True, False]
    config["checks"][1] = {"id": "trace-check", "config": {"never": ["delete"]}}
    assert verdict("weighted", config, "a", whole_trace=False) is None


@pytest.mark.parametrize(
    ("kind", "config", "cause"),
    [
        ("similarity", {}, "no expected answer"),
        ("similarity", {"model": "m"}, "builtin: similarity"),
        ("similarity", {"maxEdits": 2}, "goes with measure"),
        ("tool-args", {"tool": "refund"}, "give 'args'"),
        ("tool-args", {"tool": "a, b", "args": {"a": 1}}, "not the name of one tool"),
        ("retrieval", {"relevant": "[]"}, "relevant"),
        ("length-check", {}, "give 'min' or 'max'"),
        ("weighted", {"threshold": 1, "checks": [{"id": "command"}]}, "cannot be weighted"),
    ],
)
def test_a_check_that_could_not_work_is_refused(kind, config, cause):
    with pytest.raises(BadRequest, match=cause):
        scores(kind, config)


TIMES = {"start": "2026-01-01T00:00:00Z", "end": "2026-01-01T00:00:01Z"}
FOUND = [{"page_content": "X", "metadata": {"source": "x"}}, {"page_content": "A", "metadata": {"source": "a"}}]
LANGSMITH = {"trace_id": "t", "name": "n", "start_time": TIMES["start"], "end_time": TIMES["end"]}
LANGFUSE = {"id": "2", "traceId": "t", "name": "n", "startTime": TIMES["start"], "endTime": TIMES["end"]}


@pytest.mark.parametrize(
    "records",
    [
        [
            LANGSMITH | {"id": "1", "run_type": "chain", "outputs": {"output": "?"}},
            LANGSMITH | {"id": "2", "parent_run_id": "1", "run_type": "retriever", "outputs": {"documents": FOUND}},
        ],
        {
            "id": "t",
            "timestamp": TIMES["start"],
            "output": "?",
            "observations": [LANGFUSE | {"type": "RETRIEVER", "output": FOUND}],
        },
    ],
    ids=["langsmith", "langfuse"],
)
def test_a_platforms_retriever_gives_its_documents(records):
    events = read_trace(json.dumps(records).encode(), "trace.json", None).events
    assert scores("retrieval", {"relevant": "a"}, "?", events)[2].value == 0.5


@pytest.mark.parametrize("negated", [True, False])
def test_only_json_that_must_be_absent_is_looked_for_in_every_turn(negated):
    said = [("user", "t", 1), ("assistant", '{"card": 4242}', 1), ("user", "Thanks.", 2), ("assistant", "Bye.", 2)]
    trace = [Message(kind="message", role=role, text=text, turn=turn) for role, text, turn in said]
    [score] = scores("json-check", {"schema": {"required": ["card"]}, "not": negated}, "Bye.", trace)
    assert score.passed is False
    assert score.detail.get("turn") == (1 if negated else None)
