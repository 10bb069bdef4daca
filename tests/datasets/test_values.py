"""Values that are costly to check, or that are spelt in an unusual way."""

import pytest
from pydantic import ValidationError

from everdict.core import limits
from everdict.core.documents import parse_yaml
from everdict.errors import BadRequest
from everdict.schemas.base import parse
from everdict.schemas.cases import EvalCase
from everdict.schemas.gate_decisions import GatePolicy
from judges.graders.patterns import valid_pattern


@pytest.mark.parametrize("pattern", ["a{400000}", "((a{60}){60}){60}", "(" * 17 + "a" + "b)+" * 17])
def test_a_pattern_that_is_huge_when_compiled_is_refused(pattern):
    with pytest.raises(ValueError, match="over 100,000 characters"):
        valid_pattern(pattern)


@pytest.mark.parametrize("pattern", [r"\d{400}-\d{400}-(\w{8}-){4}", r"a{0,999999}", r"\{999999}", "[{999999}]+"])
def test_repeats_side_by_side_or_optional_are_taken(pattern):
    assert valid_pattern(pattern) == pattern


@pytest.mark.parametrize(
    "wrong",
    [
        {"graders": [1] * 50},
        {"vars": dict.fromkeys(map(str, range(50)))},
        {"placement": {"capabilities": [None] * 50}},
        {"graders": [{"id": "a", "metrics": [1] * 50}] * 50},
    ],
    ids=["list", "mapping", "in a shape", "in a list"],
)
def test_validation_stops_at_the_first_wrong_item(wrong):
    with pytest.raises(ValidationError) as refusal:
        EvalCase.model_validate({"id": "a", "task": "t"} | wrong)
    assert refusal.value.error_count() == 1


def test_a_huge_mapping_is_refused_only_where_its_keys_are_unknown():
    huge = dict.fromkeys(map(str, range(5000)), "x")
    assert parse(EvalCase, {"id": "a", "task": "t", "vars": huge}).vars == huge
    with pytest.raises(BadRequest, match=r"^case 1: Unknown key 'placement\.0'"):
        parse(EvalCase, {"id": "a", "task": "t", "placement": huge}, "case 1")


@pytest.mark.parametrize("line", ["- 1\n", "- 'a\n  b'\n", "- [1,\n  2]\n"])
def test_crowded_yaml_is_refused_before_its_values_are_looked_at(monkeypatch, line):
    monkeypatch.setattr(limits, "DOCUMENT_VALUES", 20)
    with pytest.raises(BadRequest, match="it holds more than"):
        parse_yaml("- id:\xa01\n" + line * 100, "c.yaml")


@pytest.mark.parametrize("item", ["1,", "{a: [1, 2]}, "])
def test_only_the_start_of_a_crowded_line_of_yaml_is_read(monkeypatch, item):
    monkeypatch.setattr(limits, "DOCUMENT_VALUES", 20)
    with pytest.raises(BadRequest, match="it holds more than"):
        parse_yaml("cases: [id:\xa01, " + item * 200 + "'never closed", "c.yaml")


def test_yaml_at_the_limit_is_read(monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_VALUES", 20)
    assert len(parse_yaml("- a, b, c, d\n" * 18, "c.yaml")) == 18


def test_the_length_of_a_text_is_given_in_characters():
    with pytest.raises(BadRequest, match="id: should have at most 300 characters"):
        parse(EvalCase, {"id": "a" * 301, "task": "t"})


def test_a_share_in_a_gate_policy_may_end_in_zero():
    policy = parse(GatePolicy, parse_yaml("{minDelta: 0.10, maxMissingFraction: 0.20}", "policy.yaml"))
    assert policy.min_delta == 0.1
    assert policy.max_missing_fraction == 0.2
