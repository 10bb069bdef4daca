"""Values that are costly to check, or that are spelt in an unusual way."""

import pytest

from everdict import limits
from everdict.documents import parse_yaml
from everdict.errors import BadRequest
from everdict.schemas.base import parse
from everdict.schemas.cases import EvalCase
from everdict.schemas.gates import GatePolicy
from judges.graders.patterns import valid_pattern


@pytest.mark.parametrize("pattern", ["a{400000}", "((a{60}){60}){60}", "(" * 17 + "a" + "b)+" * 17])
def test_a_pattern_that_is_huge_when_compiled_is_refused(pattern):
    with pytest.raises(ValueError, match="over 100,000 characters"):
        valid_pattern(pattern)


@pytest.mark.parametrize("pattern", [r"\d{400}-\d{400}-(\w{8}-){4}", r"a{0,999999}", r"\{999999}", "[{999999}]+"])
def test_repeats_side_by_side_or_optional_are_taken(pattern):
    assert valid_pattern(pattern) == pattern


def test_a_flood_of_problems_is_counted_and_not_listed(monkeypatch):
    monkeypatch.setattr(limits, "EXPLAINED_PROBLEMS", 9)
    with pytest.raises(BadRequest, match="case 1 has 10 wrong keys or values"):
        parse(EvalCase, {"id": "a", "task": "t", "graders": [1] * 10}, "case 1")


def test_the_length_of_a_text_is_given_in_characters():
    with pytest.raises(BadRequest, match="id: should have at most 300 characters"):
        parse(EvalCase, {"id": "a" * 301, "task": "t"})


def test_a_share_in_a_gate_policy_may_end_in_zero():
    policy = parse(GatePolicy, parse_yaml("{minDelta: 0.10, maxMissingFraction: 0.20}", "policy.yaml"))
    assert (policy.min_delta, policy.max_missing_fraction) == (0.1, 0.2)
