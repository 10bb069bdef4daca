"""Re-scores that fail, and taking a judge or a revision back."""

from contextlib import nullcontext

import pytest

from everdict.cli import judging
from everdict.errors import BadRequest
from tests.support.evals import an_eval
from tests.support.mock_model import FAIL, PASS, Raw, a_judge, failing

REFUSED = Raw(401, {"error": "The key has expired."})


def changed(api, card, action, **body):
    api.post(f"/scorecards/{card['id']}/{action}", body)
    return api.settled(card["id"])


def verdicts(card):
    return [result.get("verdict") for result in card["scorecard"]["results"]]


@pytest.fixture
def card(api, model):
    model.say(failing("word1"))
    return api.run(an_eval("echo {{task}}", 3, graders=[], judges=[a_judge(model)]))


def test_a_pass_in_which_a_judge_fails_on_every_run_takes_no_effect(api, model, card):
    model.say(lambda request: REFUSED if "Is it right?" in request.prompt else PASS)
    after = changed(api, card, "score", judges=[a_judge(model), a_judge(model, "kind")])
    assert after["revision"] == 1
    assert after["scorecard"] == card["scorecard"]
    assert "'right' failed on every run" in after["scoringError"]
    assert "The key has expired" in after["scoringError"]
    model.say(PASS)
    assert "scoringError" not in changed(api, card, "score", judges=[a_judge(model)])


def test_filling_gaps_keeps_what_one_of_two_judges_could_measure(api, model):
    model.say(REFUSED)
    card = api.run(an_eval("echo hi", 1, graders=[], judges=[a_judge(model), a_judge(model, "kind")]))
    assert changed(api, card, "rescore-unmeasured")["revision"] == 1
    model.say(lambda request: REFUSED if "Is it right?" in request.prompt else FAIL)
    assert verdicts(changed(api, card, "rescore-unmeasured")) == [False]


def test_a_removed_judge_leaves_the_scores_as_they_were_without_it(api, model, card):
    model.say(FAIL)
    changed(api, card, "score", judges=[a_judge(model, "harsh")])
    after = changed(api, card, "remove-judges", judges=["harsh"])
    assert after["scorecard"] == card["scorecard"]
    assert after["scoring"][2]["removedJudges"] == ["harsh"]
    assert verdicts(api.get(f"/scorecards/{card['id']}", revision=2)) == [False] * 3
    with pytest.raises(BadRequest, match=r"no judge 'harsh'\. It has: right"):
        changed(api, card, "remove-judges", judges=["harsh"])


def test_any_earlier_revision_can_be_restored_and_built_on(api, model, card):
    model.say(FAIL)
    second = changed(api, card, "score", judges=[a_judge(model) | {"rubric": "Stricter."}])
    calls = len(model.requests)
    for revision, original in ((1, card), (2, second), (3, card)):
        restored = changed(api, card, "restore", revision=revision)
        for part in ("scorecard", "casePass", "manifest"):
            assert restored[part] == original[part]
        assert restored["scoring"][-1]["scorePlaneDigest"] == original["scoring"][-1]["scorePlaneDigest"]
    assert len(model.requests) == calls
    model.say(PASS)
    assert verdicts(changed(api, card, "score", judges=[a_judge(model, "kind")])) == [True, False, True]
    api.post(f"/scorecards/{card['id']}/labels", {"labels": [{"caseId": "c0", "pass": True}]})
    assert api.get(f"/scorecards/{card['id']}/calibration", judge="right")["confusion"]["bothPass"] == 1
    with pytest.raises(BadRequest, match="only an earlier one"):
        changed(api, card, "restore", revision=6)


@pytest.mark.parametrize(("options", "decides"), [({}, False), ({"minPassRate": 0.5}, True)])
def test_without_its_only_judge_a_scorecard_has_no_verdicts(api, model, options, decides):
    card = api.run(an_eval("echo hi", 1, graders=[], judges=[a_judge(model)], **options))
    after = changed(api, card, "remove-judges", judges=["right"])
    assert verdicts(after) == [None]
    assert after["orchestration"]["decides"] is decides
    assert api.get(f"/scorecards/{card['id']}", revision=1)["orchestration"]["decides"]


def test_the_command_restores_and_says_why_a_pass_failed(api, model, card, monkeypatch, capsys):
    monkeypatch.setattr(judging, "open_client", lambda workers: nullcontext(api.client))

    def score(judges=(), remove=(), restore=None):
        with pytest.raises(SystemExit) as ending:
            judging.score(card["id"], judging.Rescore(None, judges, False, remove, restore), as_json=False)
        return ending.value.code

    model.say(REFUSED)
    api.post("/judges", a_judge(model, "broken") | {"version": "1"})
    assert score(judges=["broken"]) == 3
    assert "The key has expired" in capsys.readouterr().err
    score(remove=["right"])
    score(restore=1)
    assert "Revision 3: verdicts moved: 3 newly decided" in capsys.readouterr().out


def test_a_judge_that_decides_nothing_keeps_a_scorecard_among_its_peers(api, model):
    first, second = (api.run(an_eval(f"echo {{{{task}}}} # {name}", 2)) for name in ("first", "second"))
    changed(api, first, "score", judges=[a_judge(model)])
    assert api.get("/scorecards/leaderboard")["total"] == 2
    assert api.get("/scorecards/trend", baseline=first["id"])["total"] == 2
    assert api.get("/scorecards/leaderboard", metric="judge:right")["total"] == 1
    changed(api, second, "score", judges=[a_judge(model) | {"rubric": "Another."}])
    assert api.get("/scorecards/trend", metric="judge:right")["total"] == 1
    changed(api, second, "score", judges=[a_judge(model) | {"required": True}])
    assert api.get("/scorecards/leaderboard")["total"] == 1
