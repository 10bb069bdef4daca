"""No page may make a scorecard look better or worse than it is."""

import re

from tests.analytics.kit import scored, trace
from tests.support.evals import an_eval, cases


def test_the_trend_compares_with_what_the_change_is_measured_against(api, admin):
    first, second, third = (scored(api, marks) for marks in ("P P", "P F", "F F"))
    for path, baseline in (("trend", first), ("trend?baseline=previous", second)):
        assert re.findall(r"baseline=(\w+)&amp;candidate=(\w+)", admin.html(path)) == [
            (baseline, third),
            (first, second),
        ]


def test_a_pass_hides_neither_an_earlier_block_nor_a_missed_minimum(api, admin):
    good, bad = scored(api, "P " * 12), scored(api, "P " * 5 + "F " * 7)
    card = scored(api, "P " * 5 + "F " * 7, minPassRate=0.5)
    decisions = [api.post("/scorecards/gate", {"baseline": old, "candidate": card})["decision"] for old in (good, bad)]
    assert decisions == ["block", "pass"]
    for path in (f"scorecards/{card}", f"scorecards/{card}/report"):
        page = admin.text(path)
        assert f"Against the baseline {bad}" in page
        assert f"said: Blocked. Against the baseline {good}" in page
        assert "The pass rate is under the minimum of 50%" in page
    assert "may be under the minimum" in admin.text(f"scorecards/{scored(api, 'P ?', minPassRate=0.9)}")
    assert "under the minimum" not in admin.text(f"scorecards/{scored(api, 'P F', minPassRate=0.5)}")


def test_only_errors_are_called_errors_and_each_has_a_tab(api, admin):
    rows = cases(2)
    body = {"dataset": {"id": "words", "cases": rows}, "traces": [trace(row, "P") | {"scores": []} for row in rows]}
    old, new = (api.run(body, "/scorecards/ingest")["id"] for _ in range(2))
    assert admin.text(f"scorecards/compare?baseline={old}&candidate={new}").count("Not graded · 0 errors") == 2
    page = admin.html(f"scorecards/{scored(api, 'P ?')}")
    assert "outcome=unmeasured" in page
    assert "outcome=error" not in page
    assert "1 not measured" in admin.text("scorecards")


def test_filters_of_another_dataset_are_cleared_and_a_misspelt_one_gets_a_suggestion(api, admin):
    old = scored(api, "P", graders=[{"id": "answer-match"}, {"id": "steps"}])
    scored(api, "P P", dataset="more")
    for page in ("trend", "leaderboard"):
        assert admin.get(f"{page}?dataset=more&metric=gone&like={old}").url == f"/dashboard/{page}?dataset=more"
        assert admin.get(f"{page}?dataset=more&metric=checked&like={old}").url.endswith("more&metric=checked")
    assert admin.get("trend?metric=checked&from=2020-01-02&to=2020-01-01").status_code == 400
    assert "Did you mean 'agent'?" in admin.text("scorecards?harness=agnet")


def test_compare_says_why_the_test_and_the_interval_differ(api, admin):
    old, few, many = (scored(api, "FFF " * broken + "PPP " * (10 - broken)) for broken in (0, 2, 9))
    assert admin.text(f"scorecards/compare?baseline={old}&candidate={few}").count("about cases like them") == 2
    assert "about cases like them" not in admin.text(f"scorecards/compare?baseline={old}&candidate={many}")


def test_a_rerun_is_not_called_a_retry(api, admin):
    source = api.run(an_eval("exit 75", 1, retries=0))["id"]
    rerun = api.settled(api.post(f"/scorecards/{source}/rerun", {})["id"])["id"]
    retry = api.settled(api.client.retry(rerun).id)["id"]
    assert "Rerun of" in admin.text(f"scorecards/{rerun}")
    assert "Retry of" in admin.text(f"scorecards/{retry}")
    assert re.findall(r'"badge">(re\w+)<', admin.html("scorecards")) == ["retry", "rerun"]
