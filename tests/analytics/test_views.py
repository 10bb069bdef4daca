import pytest

from everdict.errors import BadRequest, NotFound
from scorecards.models import Scorecard, Synopsis
from tests.analytics.kit import scored
from tests.support.api import Api
from tests.support.evals import an_eval, cases
from tests.support.mock_model import PASS, MockModel, a_judge

EXACT = [{"id": "answer-match", "config": {"mode": "exact"}}]


def test_a_trend_marks_every_fall_and_says_which_are_beyond_noise(api):
    ids = [scored(api, "P " * passes + "F " * (30 - passes)) for passes in (28, 27, 8, 9)]
    trend = api.client.analytics.trend()
    assert [point.scorecard_id for point in trend.points] == ids
    assert [(point.regressed, point.significant) for point in trend.points] == [
        (False, False),
        (True, False),
        (True, True),
        (True, True),
    ]
    assert trend.points[1].interval == api.client.scorecard(ids[1]).verdict_summary.interval
    [last] = api.client.analytics.trend(baseline="previous", limit=1).points
    assert last.delta_vs_baseline == pytest.approx(1 / 30)
    assert last.regressed is False
    assert api.client.analytics.trend(baseline=ids[2]).points[0].delta_vs_baseline == pytest.approx(20 / 30)
    assert api.client.analytics.trend(end="2000-01-01", dataset="words").points == []


def test_nothing_unlike_mixes_in_and_all_that_is_left_out_is_counted(api):
    old = scored(api, "P P")
    strict = scored(api, "P P P", graders=EXACT)
    whole = scored(api, "P F F")
    part = scored(api, "P", rows=3)
    api.run({key: value for key, value in an_eval(rows=3).items() if key != "graders"}, "/groups")
    api.run(an_eval(rows=3, budget={"runs": 1}, concurrency=1))
    left_out = {"experiments": 1, "incomplete": 1, "subsets": 1, "otherVersions": 1, "otherGrading": 1}
    for view in ("trend", "leaderboard", "flake"):
        scope = api.get(f"/scorecards/{view}", dataset="words")["scope"]
        assert scope["shown"]["like"] == whole
        assert scope["shown"]["scorecards"] == 1
        assert scope["leftOut"] == left_out
    others = {other["like"]: other["differs"] for other in scope["others"]}
    assert others == {part: ["cases"], strict: ["grading"], old: ["datasetVersion"]}
    for like in others:
        assert [row.scorecard_id for row in api.client.analytics.leaderboard(like=like).rows] == [like]
    version = api.client.scorecard(old).dataset.version
    assert api.client.analytics.trend(dataset_version=version).scope.shown.like == old
    with pytest.raises(BadRequest, match="differs from these scorecards in its cases"):
        api.client.analytics.trend(baseline=part)

    pivot = api.client.analytics.pivot()
    assert pivot.total == 3
    assert pivot.rows[0].mixed == ["datasetVersion"]
    assert pivot.left_out.in_words() == "1 ungraded, 1 still running or stopped early, 1 on a subset"
    assert api.client.analytics.pivot(include_subsets=True, include_incomplete=True).total == 5


def test_a_leaderboard_ranks_by_harness_and_model_and_shows_what_it_cannot_tell_apart(api):
    scored(api, "P " * 40, model="large", usd=0.5)
    scored(api, "P " * 37 + "F " * 3, model="large", usd=0.25)
    scored(api, "P " * 38 + "F " * 2, model="medium")
    scored(api, "P " * 10 + "F " * 30, "other")
    rows = api.client.analytics.leaderboard().rows
    assert [(row.model, row.rank, row.best_rank, row.worst_rank, row.runs, row.usd_per_trial) for row in rows] == [
        ("medium", 1, 1, 2, 1, None),
        ("large", 2, 1, 2, 2, 0.25),
        (None, 3, 3, 3, 1, None),
    ]
    assert rows[2].model_unknown
    assert api.client.analytics.leaderboard(window="best").rows[0].score == 1
    assert [row.model for row in api.client.analytics.leaderboard(model="large").rows] == ["large"]


def test_errors_are_no_way_to_the_top(api):
    scored(api, "P P P F", "finishes")
    scored(api, "P ? ? ?", "gives-up")
    first, second = api.client.analytics.leaderboard().rows
    assert first.harness.id == "finishes"
    assert second.score == 0.25
    assert second.pass_rate == 1
    assert second.errors == 3
    assert second.interval.high == 1


def test_a_crash_that_no_judge_saw_counts_against_the_judges_metric(api, settings):
    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    with MockModel(PASS) as model:
        _, card, _ = (
            api.run(
                an_eval(
                    f"case {{{{case_id}}}} in {crashes}) exit 1;; esac; echo {{{{task}}}}", 3, judges=[a_judge(model)]
                )
            )
            for crashes in ("none", "c[01]", "*")
        )
    [judged] = [metric for metric in card["summary"] if metric["metric"] == "judge:right"]
    assert judged["count"] == 1
    assert judged["unmeasured"] == 2
    views = api.client.analytics
    rows = views.leaderboard(metric="judge:right").rows
    assert [(row.score, row.errors) for row in rows] == [(1, 0), (pytest.approx(1 / 3), 2), (None, 3)]
    assert [point.errors for point in views.trend(metric="judge:right").points] == [0, 2, 3]
    assert views.pivot(metric="judge:right", group_by=[]).rows[0].value == pytest.approx(4 / 9)


def test_failures_that_turn_into_errors_are_no_gain(api):
    scored(api, "PP " * 15 + "FF " * 15, "finishes")
    scored(api, "PP " * 14 + "?? " * 16, "gives-up")
    views = api.client.analytics
    point = views.trend(baseline=views.trend().points[0].scorecard_id).points[1]
    assert point.delta_vs_baseline == 0.5
    assert point.significant is False
    expected = [("finishes", 0.5), ("gives-up", pytest.approx(14 / 30))]
    assert [(row.labels[0], row.value) for row in views.pivot().rows] == expected
    assert [(row.harness.id, row.pass_hat_k) for row in views.leaderboard().rows] == expected


def test_ingests_that_other_uploaded_scores_decide_are_graded_differently(api):
    def ingest(*scores):
        traces = [{"caseId": "c0", "trace": [{"kind": "message", "role": "assistant", "text": "hi"}], "scores": scores}]
        return api.run({"dataset": {"id": "words", "cases": cases(1)}, "traces": traces}, "/scorecards/ingest")["id"]

    ingest({"metric": "is_polite", "pass": True})
    alike = [
        ingest({"metric": "is_correct", "pass": False}),
        ingest({"metric": "is_correct", "pass": True}, {"metric": "length", "value": 2}),
    ]
    trend = api.client.analytics.trend()
    assert [point.scorecard_id for point in trend.points] == alike
    assert trend.scope.left_out.other_grading == 1
    assert api.client.analytics.pivot().mixed == ["grading"]


def test_a_misspelt_harness_gets_a_suggestion(api):
    scored(api, "P")
    for ask in (lambda views: views.trend(harness="agnet"), lambda views: views.pivot(filters={"harness": ["agnet"]})):
        with pytest.raises(NotFound, match="Did you mean 'agent'"):
            ask(api.client.analytics)


def test_a_metric_is_ranked_in_its_own_direction(api):
    graders = [{"id": "answer-match"}, {"id": "cost"}]
    cheap = scored(api, "P P", "cheap", usd=0.1, graders=graders)
    scored(api, "P", "cheap", usd=0.9, graders=graders, rows=2)
    scored(api, "P P", "dear", usd=0.4, graders=graders)
    assert [row.harness.id for row in api.client.analytics.leaderboard(metric="usd").rows] == ["cheap", "dear"]
    points = api.client.analytics.trend(metric="usd", baseline=cheap).points
    assert [point.regressed for point in points] == [False, True]
    pooled = api.client.analytics.pivot(metric="usd", measure="mean", group_by=[], include_subsets=True)
    assert pooled.rows[0].value == pytest.approx(1.9 / 5)
    assert api.client.analytics.pivot(metric="usd", group_by=[]).rows[0].value is None
    with pytest.raises(BadRequest, match="Did you mean 'usd'"):
        api.client.analytics.trend(metric="used")


def test_a_flake_is_a_case_that_changes_while_the_agent_does_not(api):
    first = scored(api, "PF PP P P?")
    second = scored(api, "PF PF P ??")
    scored(api, "P P F F", version="2")
    index = api.client.analytics.flakes()
    assert [(e.case_id, e.passes, e.failures, e.flake_score, e.scorecard_id) for e in index.entries] == [
        ("c0", 2, 2, 1, second),
        ("c1", 3, 1, 0.5, second),
    ]
    assert index.total == 2
    assert index.observed_keys == 3
    assert api.client.analytics.flakes(like=first, last=1).entries == []


def test_a_retry_counts_once_and_a_biased_one_never(api, tmp_path):
    fixed = tmp_path / "fixed"
    agent = f"case {{{{case_id}}}} in c0) [ -e {fixed} ] || exit 75;; c1) exit 1;; esac; echo {{{{task}}}}"
    source = api.run(an_eval(agent, 4, retries=0))["id"]
    report = api.client.analytics.ops_report()
    assert report.rates.infra_failure == 0.25
    assert report.rates.trace_complete == 0.75
    assert report.rates.unmeasured == 0
    assert report.batches.succeeded == 1
    assert sum(report.failure_codes.values()) == 2
    fixed.touch()
    retried = api.settled(api.client.retry(source).id)["id"]
    api.settled(api.client.retry(retried, "agent").id)
    trend = api.client.analytics.trend()
    assert [(point.scorecard_id, point.score) for point in trend.points] == [(retried, 0.75)]
    assert trend.scope.left_out.retried == 1
    assert trend.scope.left_out.biased == 1
    assert api.client.analytics.flakes().observed_keys == 0


def test_a_pivot_pools_trials_and_not_rates(api):
    scored(api, "PPPP PPPP", model="a", origin={"repo": "acme/bot"})
    scored(api, "F F", model="b")
    scored(api, "P F", "other", model="a", dataset="more")
    pivot = api.client.analytics.pivot(pivot_by="model")
    assert [(row.labels, row.value, row.count, row.cases, row.mixed) for row in pivot.rows] == [
        (["agent"], 0.8, 2, 10, None),
        (["other"], 0.5, 1, 2, None),
    ]
    assert pivot.pivot_keys == ["a", "b"]
    assert pivot.mixed == ["dataset"]
    assert [(cell.key, cell.value) for cell in pivot.rows[0].cells] == [("a", 1), ("b", 0)]
    assert api.client.analytics.pivot(measure="latest", filters={"harness": ["agent"]}).rows[0].value == 0
    assert api.client.analytics.pivot(search="ACME").total == 1
    Scorecard.objects.update(created_at="2027-01-01T23:59:59Z")
    line = api.client.analytics.pivot(
        viz="line", group_by=["week", "model"], measure="count", filters={"to": "2027-01-01"}
    )
    assert line.buckets == ["2026-W53"]
    assert [(series.label, series.points[0].value) for series in line.series] == [("a", 2), ("b", 1)]


def test_an_unsettled_scorecard_is_counted_and_has_no_rate(idle_api):
    idle_api.post("/scorecards", an_eval())
    [row] = idle_api.client.analytics.pivot(group_by=["status"], include_incomplete=True).rows
    assert row.labels == ["queued"]
    assert row.count == 1
    assert row.value is None
    assert row.missing == 1
    assert row.errors == 0
    report = idle_api.get("/workspace/ops-report")
    assert report["batches"]["unsettled"] == 1
    assert report["rates"] == {}


def test_a_policy_that_cannot_be_resolved_gives_no_rate(api):
    card = Scorecard.objects.get(pk=scored(api, "P"))
    Scorecard.objects.update(policy_stamp=card.policy_stamp.model_copy(update={"digest": "sha256:other"}))
    board = api.client.analytics.leaderboard()
    assert board.rows == []
    assert board.scope.left_out.unresolvable == 1
    assert api.client.analytics.ops_report().cases.passed == 0


def test_a_lost_synopsis_is_written_again_as_it_was(api):
    scored(api, "PF P", model="large", usd=0.5)
    before = api.get("/scorecards/leaderboard")
    Synopsis.objects.all().delete()
    assert [api.post("/scorecards/backfill-models")["updated"] for _ in range(2)] == [1, 0]
    assert api.get("/scorecards/leaderboard") == before


def test_another_workspace_sees_none_of_it(api):
    ours = scored(api, "PF")
    stranger = Api("others").client.analytics
    assert stranger.trend().points == stranger.flakes().entries == stranger.pivot().rows == []
    assert stranger.ops_report().batches.total == 0
    for query in ({"dataset": "words"}, {"like": ours}, {"baseline": ours}):
        with pytest.raises(NotFound):
            stranger.trend(**query)
