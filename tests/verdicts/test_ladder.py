import pytest
from hypothesis import given
from hypothesis import strategies as st

from everdict.schemas.policy import CriticalCase, Match, MetricRule
from everdict.schemas.results import Evidence, Findings
from everdict.schemas.scores import Score
from everdict.schemas.trace import Message
from runners.failures import failure
from scorecards.rules.verdicts import policy as policies
from scorecards.rules.verdicts.evidence import evidence_status
from scorecards.rules.verdicts.ladder import Ladder

CHECK = MetricRule(match=Match(metric="span"), authority="objective", veto=True)
LADDER = Ladder(policies.compose([CHECK], []))


def decide(results, code=None):
    scores = [
        Score(grader_id="g", metric=metric, status="unmeasured")
        if passed is None
        else Score(grader_id="g", metric=metric, value=passed, passed=passed)
        for metric, passed in results
    ]
    return LADDER.decide(Findings(scores=scores, failure=failure(code, "") if code else None)).outcome


@pytest.mark.parametrize(
    ("results", "code", "outcome"),
    [
        ({"tests_pass": True, "answer_match": False, "judge:a": False}, None, "passed"),
        ({"tests_pass": True, "resolved": False}, None, "failed"),
        ({"answer_match": True, "anything_else": False}, None, "failed"),
        ({"command": False, "judge:a": True}, None, "failed"),
        ({"judge:a": True, "judge:a:style": False, "usd": None}, None, "passed"),
        ({"tests_pass": None, "answer_match": True}, None, "unmeasured"),
        ({"answer_match": True, "command": None}, None, "unmeasured"),
        ({"answer_match": False, "command": None}, None, "failed"),
        ({"tests_pass": True, "span": False}, None, "failed"),
        ({"tests_pass": True, "span": None}, None, "unmeasured"),
        ({"judge:a": False, "span": True}, None, "failed"),
        ({"span": True}, None, "passed"),
        ({}, None, "unmeasured"),
        ({"answer_match": True}, "AGENT_EXITED", "failed"),
        ({"tests_pass": True}, "TIMEOUT", "passed"),
        ({"tests_pass": None}, "TIMEOUT", "unmeasured"),
        ({"tests_pass": True}, "HARNESS_RUN_FAILED", "error"),
        ({"tests_pass": True}, "TRACE_COLLECT_FAILED", "passed"),
        ({"tests_pass": True}, "CANCELLED", "cancelled"),
    ],
)
def test_the_ladder(results, code, outcome):
    assert decide(results.items(), code) == outcome


metrics = st.sampled_from(["tests_pass", "resolved", "answer_match", "other", "judge:a", "span", "usd"])
results = st.lists(st.tuples(metrics, st.sampled_from([True, False, None])), min_size=1, max_size=6)


@given(results, st.sampled_from([None, "TIMEOUT"]), st.randoms())
def test_losing_or_failing_a_score_never_makes_a_pass_and_order_is_irrelevant(scores, code, random):
    before = decide(scores, code)
    (metric, _), *rest = scores
    assert before == "passed" or decide([(metric, None), *rest], code) != "passed"
    assert before == "passed" or decide([(metric, False), *rest], code) != "passed"
    assert decide(random.sample(scores, len(scores)), code) == before


def test_the_built_in_policies_never_change():
    assert policies.stamp(policies.LADDER).digest[:23] == "sha256:77a88cbbe77e20ad"
    assert policies.stamp(policies.UNGRADED).digest[:23] == "sha256:fd72a56d5b2e10a9"


def test_a_policy_resolves_only_to_the_document_that_was_stamped():
    composed = policies.compose([], [CriticalCase(prefix="auth/")])
    stamp, standard = policies.stamp(composed), policies.stamp(policies.LADDER)
    assert policies.resolve(stamp, composed) == composed
    assert policies.resolve(standard, None) == policies.LADDER
    assert policies.resolve(stamp, None) is None
    assert policies.resolve(stamp, composed.model_copy(update={"critical_cases": []})) is None
    assert policies.resolve(standard.model_copy(update={"version": "9.0.0"}), None) is None
    assert policies.resolve(standard.model_copy(update={"digest": "md5:0"}), None) is None


@pytest.mark.parametrize(
    ("claims", "status"),
    [
        ({"trace_sealed": True}, "complete"),
        ({}, "partial"),
        ({"trace_sealed": True, "truncated": ["stdout"]}, "partial"),
        ({"trace_sealed": True, "evidence_version": 99}, "partial"),
    ],
)
def test_evidence_is_complete_only_when_vouched_for(claims, status):
    evidence = Evidence(trace=[Message(kind="message", role="user", text="")], **claims)
    assert evidence_status(evidence, None).trace == status
    assert evidence_status(evidence, failure("HARNESS_RUN_FAILED", "")).trace == "missing"
