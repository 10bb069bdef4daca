import threading
from contextlib import nullcontext

import pytest

from everdict.cli import viewing
from everdict.cli.exits import outcome_of
from everdict.errors import BadRequest, Conflict, NotFound
from everdict.schemas.submissions import SingleRun
from scorecards.judging.work import JudgeWork
from scorecards.models import Judgment, OutboxEntry, Scorecard
from tests.support.evals import an_eval, held_at, starts
from tests.support.mock_model import FAIL, PASS, Raw, a_judge, failing
from tests.support.services import until


def judged(model, command="echo {{task}}", rows=3, **options):
    return an_eval(command, rows, graders=[], judges=[a_judge(model)]) | options


def verdicts(card):
    return [result.get("verdict") for result in card["scorecard"]["results"]]


def rescored(api, card, *judges):
    assert api.http.post(f"/scorecards/{card['id']}/score", json={"judges": judges}).status_code == 202
    return api.settled(card["id"])


def test_a_judge_decides_what_ran_and_is_sealed_and_metered(api, model):
    model.say(failing("word1"))
    body = judged(model, "case {{case_id}} in c2) exit 1;; c3) exit 127;; esac; echo {{task}}", 4)
    body["judges"] = [a_judge(model, prices={"input": 1000, "output": 0})]
    card = api.run(body)
    assert verdicts(card) == [True, False, False, None]
    assert len(model.requests) == 2
    assert card["scoring"][0]["usage"] == {"calls": 2, "inputTokens": 200, "outputTokens": 20, "usd": 0.2}
    assert card["manifest"]["judges"][0]["model"]["digest"].startswith("sha256:")
    assert "FAIL · judge:right: It is wrong." in [step["message"] for step in card["steps"]]
    run = card["caseRuns"][1]["runId"]
    assert [run.verdict for run in sorted(api.client.runs(card["id"]), key=lambda run: run.case_id)] == verdicts(card)
    assert api.get(f"/runs/{run}/judgments")["items"][0]["reply"] == FAIL
    assert [case.get("verdict") for case in api.get(card["analysisRef"])["cases"]] == verdicts(card)

    request = {"spec": body["judges"][0], "evidence": {"source": "run", "runId": run}}
    assert api.post("/judges/preview", request)["prompt"] in [sent.prompt for sent in model.requests]
    assert api.post("/judges/try", request)["scores"][0]["pass"] is False
    assert Judgment.objects.count() == 2


def test_judging_starts_while_cases_still_run_and_an_owed_judgment_is_no_verdict(api, model, tmp_path):
    release = threading.Event()
    model.say(PASS, lambda request: release.wait(30) and PASS)
    check = [{"id": "latency", "config": {"max": 1e6}}]
    card = api.post("/scorecards", judged(model, held_at(tmp_path / "gate", 2), graders=check))
    until(lambda: len(model.requests) == 2 and api.get(f"/scorecards/{card['id']}/progress")["passed"] == 1)
    cancelled = api.post(f"/scorecards/{card['id']}/cancel")
    release.set()
    assert cancelled["casePass"] == {"pass": 1, "total": 1}
    assert cancelled["outcomes"]["unmeasured"] == 1
    assert sorted(map(str, verdicts(cancelled))) == ["None", "None", "True"]


def test_one_models_cap_holds_across_scorecards_and_is_reached(api, model):
    barrier, lock, seen = threading.Barrier(3), threading.Lock(), {"now": 0, "most": 0}

    def reply(request):
        with lock:
            seen["now"] += 1
            seen["most"] = max(seen.values())
        barrier.wait(30)
        with lock:
            seen["now"] -= 1
        return PASS

    model.say(reply)
    body = judged(model, rows=9, concurrency=8, judges=[a_judge(model, maxConcurrent=3)])
    cards = [api.post("/scorecards", body) for _ in range(2)]
    assert [api.settled(card["id"])["casePass"]["pass"] for card in cards] == [9, 9]
    assert seen["most"] == 3


def test_a_rate_limit_is_waited_out(api, model):
    model.say(*[Raw(429, headers={"retry-after": "0.2"})] * 2, PASS)
    card = api.run(judged(model, rows=1))
    assert verdicts(card) == [True]
    assert card["scoring"][0]["usage"]["calls"] == 3


def test_scoring_again_replaces_the_chosen_judge_keeps_the_rest_and_leaves_history_alone(api, model):
    model.say(failing("word1"))
    first = api.run(judged(model, judges=[a_judge(model), a_judge(model, "kind")]))
    bundle = api.get(first["analysisRef"])
    model.say(failing("word2"))
    second = rescored(api, first, a_judge(model) | {"rubric": "Stricter."})
    assert verdicts(first) == [True, False, True]
    assert verdicts(second) == [True, False, False]
    assert len(model.requests) == 9
    moved = second["scoring"][1]["moved"]
    assert moved["toFail"] == 1
    assert moved["trials"] == [{"caseId": "c2", "trial": 0, "before": True, "after": False}]
    assert [judge["id"] for judge in second["manifest"]["judges"]] == ["kind", "right"]
    assert len(api.get(f"/scorecards/{first['id']}/results", outcome="failed")["items"]) == 2

    old = api.get(f"/scorecards/{first['id']}", revision=1)
    for part in ("scorecard", "casePass", "summary", "manifest", "orchestration"):
        assert old[part] == first[part]
    assert api.get(first["analysisRef"], revision=1) == bundle
    assert second["scoring"][0] == first["scoring"][0]
    assert api.get(first["analysisRef"])["casePass"] == second["casePass"]
    until(lambda: OutboxEntry.objects.exclude(published_at=None).count() == 2)


def test_one_pass_at_a_time_and_a_cancelled_one_leaves_no_trace(api, model):
    card, release = api.run(judged(model)), threading.Event()
    model.say(FAIL, lambda request: release.wait(30) and FAIL)
    api.post(f"/scorecards/{card['id']}/score", {"judges": [a_judge(model)]})
    until(lambda: api.get(f"/scorecards/{card['id']}/progress")["done"] == 1)
    assert verdicts(api.get(f"/scorecards/{card['id']}")) == [True] * 3
    with pytest.raises(Conflict):
        api.post(f"/groups/{card['id']}/score", {"judges": [a_judge(model, "other")]})
    with pytest.raises(NotFound):
        api.get(f"/scorecards/{card['id']}/results", revision=2)
    assert api.post(f"/scorecards/{card['id']}/cancel")["revision"] == 1
    release.set()
    model.say(failing("word0"))
    assert verdicts(rescored(api, card, a_judge(model, "other"))) == [False, True, True]


def test_a_cancelled_passes_judges_do_no_work_for_the_pass_that_takes_its_number(api, model):
    card, release = api.run(judged(model, rows=1)), threading.Event()
    model.say(lambda request: release.wait(30) and FAIL)
    path = f"/scorecards/{card['id']}"
    api.post(f"{path}/score", {"judges": [a_judge(model)]})
    cancelled = JudgeWork(Scorecard.objects.get(), "a slow worker")
    assert Scorecard.objects.filter(cancelled.is_open).exists()
    api.post(f"{path}/cancel")
    api.post(f"{path}/score", {"judges": [a_judge(model) | {"rubric": "Is it kind?"}]})
    assert Scorecard.objects.get().open_revision == 2
    assert not Scorecard.objects.filter(cancelled.is_open).exists()
    release.set()
    cancelled.close()
    until(lambda: Scorecard.objects.get().revision == 2)


def test_the_cli_says_that_a_pass_was_cancelled(api, model, monkeypatch, capsys):
    card, release = api.run(judged(model, rows=1)), threading.Event()
    model.say(lambda request: release.wait(30) and FAIL)
    api.post(f"/scorecards/{card['id']}/score", {"judges": [a_judge(model)]})
    monkeypatch.setattr(viewing, "open_client", lambda: nullcontext(api.client))
    viewing.cancel(card["id"], as_json=False)
    release.set()
    assert "The scoring pass was cancelled. Revision 1 is still" in capsys.readouterr().err


def test_one_trial_with_no_verdict_is_not_trials(api, model):
    model.say("Seems fine to me.")
    card = api.client.scorecard(api.run(judged(model, rows=1))["id"])
    assert outcome_of(card).reason.startswith("1 of 1 trial ended")


def test_scoring_promotes_an_experiment(api, model):
    experiment = api.run({"harness": {"command": "echo hi"}, "task": {"prompt": "greet"}}, "/groups")
    card = rescored(api, experiment, a_judge(model))
    assert card["kind"] == "scorecard"
    assert verdicts(card) == [True]
    assert card["scoring"][1]["moved"]["gained"] == 1
    assert verdicts(api.get(f"/scorecards/{card['id']}", revision=1)) == [None]


@pytest.mark.parametrize("path", ["/scorecards", "/groups"])
def test_revision_1_reads_as_it_did_before_there_was_a_judge(api, model, path):
    task = {"harness": {"command": "echo hi"}, "task": {"prompt": "greet"}}
    first = api.run(task if path == "/groups" else an_eval("echo hi", 1, graders=[]), path)
    second = rescored(api, first, a_judge(model, prices={"input": 110, "output": 0}))
    assert second["orchestration"] == first["orchestration"] | {"decides": True}
    old = api.get(f"/scorecards/{first['id']}", revision=1)
    assert {part for part in first | old if old.get(part) != first.get(part)} <= {"scoring", "steps", "updatedAt"}


def test_a_retry_is_judged_by_the_panel_in_force(api, model, tmp_path):
    first = api.run(judged(model, f"test {{{{case_id}}}} = c0 -o -e {tmp_path}/ok || exit 127; echo hi", 2))
    rescored(api, first, a_judge(model, "other"))
    (tmp_path / "ok").touch()
    again = api.settled(api.post(f"/scorecards/{first['id']}/retry")["id"])
    assert [judge["id"] for judge in again["orchestration"]["judges"]] == ["right", "other"]
    assert verdicts(again) == [True, True]
    assert len(model.requests) == 4


@pytest.mark.parametrize("how", ["rescore-unmeasured", "retry"])
def test_only_what_a_judge_left_unmeasured_is_judged_again_and_the_agent_does_not_run(api, model, tmp_path, how):
    model.say(lambda request: "Seems fine to me." if "word1" in request.prompt else FAIL)
    card = api.run(judged(model, held_at(tmp_path / "gate", 99)))
    assert verdicts(card) == [False, None, False]
    model.say(PASS)
    assert verdicts(api.settled(api.post(f"/scorecards/{card['id']}/{how}")["id"])) == [False, True, False]
    assert len(starts(tmp_path / "gate")) == 3


def test_judges_and_models_are_used_as_sealed(api, model, tmp_path):
    def register(version):
        api.post("/rubrics", {"id": "rule", "version": version, "text": f"Rule {version}."})
        api.post("/models", {"id": "main", "version": version} | model.spec(model=f"model-{version}"))

    register("1.0.0")
    judge = {"id": "j", "kind": "model", "rubric": {"id": "rule"}, "model": "main"}
    command = held_at(tmp_path / "gate") + " {{model}} $OPENAI_MODEL"
    card = api.post("/scorecards", judged(model, rows=1, judges=[judge], harness={"command": command, "model": "main"}))
    register("2.0.0")
    (tmp_path / "gate").touch()
    assert api.settled(card["id"])["manifest"]["harness"]["model"] == "main@1.0.0"
    [sent] = model.requests
    assert sent.body["model"] == "model-1.0.0"
    assert ("Rule 1.0.0." in sent.prompt) is True
    assert ("model-1.0.0 model-1.0.0" in sent.prompt) is True
    drifted = {check.subject for check in api.client.verify(card["id"]).checks if check.status == "drifted"}
    assert drifted == {"judge:j:rubric", "judge:j:model", "harness:model"}


def test_a_code_judge_runs_in_a_sandbox_and_judges_a_single_run(api):
    code = "import json, sys; trace = json.load(open(sys.argv[1]))['trace']; "
    code += "print(json.dumps({'metric': 'judge', 'pass': trace[1]['text'] == 'hi\\n'}))"
    body = {
        "harness": {"command": "echo hi"},
        "case": {"task": "t"},
        "judges": [{"id": "j", "kind": "code", "code": code}],
    }
    run = api.client.submit_run(SingleRun.model_validate(body))
    until(lambda: api.client.run(run.id).status == "succeeded")
    assert api.client.run(run.id).verdict is True


def test_labels_keep_their_history_change_no_score_and_calibrate_the_judge(api, model):
    model.say(failing("word0", "word1"))
    card = api.run(judged(model, rows=6))
    path, run = f"/scorecards/{card['id']}", card["caseRuns"][5]["runId"]
    labels = [{"caseId": f"c{number}", "pass": number > 0} for number in range(6)]
    with pytest.raises(BadRequest, match="'c9'"):
        api.post(f"{path}/labels", {"labels": [*labels, {"caseId": "c9", "pass": True}]})
    assert [api.post(f"{path}/labels", {"labels": labels})["stored"] for _ in range(2)] == [6, 0]
    api.post(f"/runs/{run}/labels", {"pass": False, "note": "On second thought."})
    assert [label["pass"] for label in api.get(f"/runs/{run}/labels")["items"]] == [True, False]
    report = api.get(f"{path}/calibration")
    assert report["confusion"] == {"bothPass": 3, "bothFail": 1, "falsePass": 1, "falseFail": 1}
    assert [(item["caseId"], item["verdict"]) for item in report["disagreements"]] == [("c5", True), ("c1", False)]
    assert api.get(path)["scorecard"] == card["scorecard"]
