from tests.support.evals import an_eval


def test_a_metric_is_not_owed_by_cases_that_have_other_graders(api):
    rows = [
        {"task": "a", "expected": "a", "graders": [{"id": "answer-match"}]},
        {"task": "b", "graders": [{"id": "tests-pass", "config": {"cmd": "no-such-program"}}]},
    ]
    summary = api.run(an_eval(rows=rows, graders=None))["summary"]
    assert {row["metric"]: row["unmeasured"] for row in summary} == {"answer_match": 0, "tests_pass": 1}
