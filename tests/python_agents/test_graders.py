import json
import sys
import textwrap

from tests.support.evals import an_eval


def a_grader(source, **config):
    config |= {"files": {"checks.py": textwrap.dedent(source)}, "interpreter": sys.executable}
    return {"python": "checks:check", "config": config}


def scores_in(result):
    return {score["metric"]: score.get("reason") or [score["value"], score.get("pass")] for score in result["scores"]}


def test_a_function_gets_the_values_that_it_declares(api):
    source = """
        async def check(trace, case, expected, answer):
            return {"pass": True, "detail": [answer, expected, case["id"], trace[0]["text"]]}
    """
    [score] = api.only_result(an_eval(rows=1, graders=[a_grader(source)]))["scores"]
    assert score["detail"] == ["word0", "word0", "c0", "word0"]


RETURNS = {
    "True": {"check": [1, True]},
    "False": {"check": [0, False]},
    "0.4": {"check": [0.4, False]},
    "{'short': True, 'tone': 0.7}": {"short": [1, True], "tone": [0.7, True]},
    "[{'metric': 'words', 'value': 3, 'pass': False}]": {"words": [3, False]},
    "None": {"check": "contract_violation"},
    "'False'": {"check": "contract_violation"},
    "[]": {"check": "contract_violation"},
    "float('nan')": {"check": "contract_violation"},
    "{'passed': True, 'reason': 'short'}": {"passed": [1, True], "check": "contract_violation"},
    "1 / 0": {"check": "grader_error"},
    "__import__('os')._exit(0)": {"check": "grader_error"},
}


def test_what_it_returns_becomes_scores_and_nothing_else_is_a_pass(api):
    cases = [{"id": str(number), "task": code} for number, code in enumerate(RETURNS)]
    grader = a_grader("def check(answer): return eval(answer)", min=0.5)
    results = api.run(an_eval(rows=cases, graders=[grader]))["scorecard"]["results"]
    assert {list(RETURNS)[int(result["caseId"])]: scores_in(result) for result in results} == RETURNS


def test_a_grader_that_cannot_be_imported_stops_the_scorecard_before_the_agent_runs(api, tmp_path):
    card = api.run(an_eval(f"touch {tmp_path}/ran", graders=[a_grader("import missing_sdk")]))
    assert "checks:check cannot be imported" in card["error"]["message"]
    assert not (tmp_path / "ran").exists()


def test_it_does_not_run_on_a_server_whose_local_runtime_is_off(api, settings, tmp_path):
    settings.ALLOW_LOCAL_RUNTIME = False
    chat = {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}
    body = {
        "harness": {"id": "agent"},
        "files": [api.upload("chat.json", json.dumps(chat).encode())],
        "graders": [a_grader(f"open({str(tmp_path / 'ran')!r}, 'w')\ndef check(): return True")],
    }
    [result] = api.run(body, "/scorecards/ingest")["scorecard"]["results"]
    assert scores_in(result)["check"] == "unsupported"
    assert not (tmp_path / "ran").exists()


def test_a_gate_grades_the_baselines_answers_with_the_edited_function(api):
    baseline = api.run(an_eval("echo word0", 2, graders=[a_grader("check = lambda answer: True")], trials=8))
    strict = a_grader("check = lambda answer, expected: answer == expected")
    card = api.post("/scorecards", an_eval("echo word0", 2, graders=[strict], gate={"baseline": baseline["id"]}))
    api.client.wait(card["id"])
    decision = api.client.scorecard(card["id"]).decision
    # Under the old function the baseline passed the second case, which would now look broken.
    assert decision.decision == "pass", decision.summary
