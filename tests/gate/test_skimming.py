from hypothesis import given
from hypothesis import strategies as st

from everdict.core.digests import SequenceDigest, canonical_json
from everdict.schemas.results import Failure, Findings
from everdict.schemas.scores import Score
from scorecards.gate.skimming import without_details
from scorecards.scores.revisions import decided, seal_scores

SCORES = st.builds(
    Score,
    graderId=st.text(),
    metric=st.text(),
    status=st.sampled_from(["measured", "unmeasured", "invalid"]),
    value=st.none() | st.floats(allow_nan=False, allow_infinity=False),
    label=st.none() | st.text(),
    reason=st.sampled_from([None, "grader_error"]),
    retryable=st.none() | st.booleans(),
    required=st.none() | st.booleans(),
    detail=st.recursive(st.text() | st.integers(), lambda inner: st.dictionaries(st.sampled_from(["pass"]), inner)),
    **{"pass": st.none() | st.booleans()},
)
CRASH = Failure(stage="run", fault="agent", code="AGENT_EXITED", message='It said "no".')
FINDINGS = st.builds(Findings, scores=st.lists(SCORES, max_size=3), failure=st.sampled_from([None, CRASH]))


@given(FINDINGS)
def test_skimming_loses_only_the_details(findings):
    skimmed = Findings.model_validate_json(without_details(findings.to_json()))

    assert skimmed.scores == [score.model_copy(update={"detail": None}) for score in findings.scores]
    assert skimmed.failure == findings.failure
    assert decided(skimmed) == decided(findings)


def test_every_field_of_a_score_but_its_detail_is_skimmed():
    skimmed = without_details(Findings(scores=[Score(grader_id="a", metric="a")]).to_json()).decode()

    assert [name for name, field in Score.model_fields.items() if f'"{field.alias}"' not in skimmed] == ["detail"]


@given(st.text(), st.integers(0, 99), FINDINGS)
def test_scores_are_sealed_as_the_first_release_sealed_them(case_id, number, findings):
    now, released = SequenceDigest(), SequenceDigest()
    seal_scores(now, case_id, number, decided(findings))
    scores = [(one.metric, one.status, one.value, one.passed, one.label, one.reason) for one in findings.scores]
    released.add(canonical_json((case_id, number, scores)))

    assert str(now) == str(released)
