"""The CLI, and judge workers that die."""

import json
import re
import threading
from collections import Counter

import pytest

from everdict.client import connect
from tests.support.evals import an_eval
from tests.support.mock_model import PASS, a_judge, failing
from tests.support.services import until


def test_from_preview_to_calibration(shell, model):
    model.say(failing("word1"))
    shell.write("plain.yaml", an_eval(rows=4, graders=[]))
    shell.write("judge.yaml", a_judge(model))
    card = shell.json("run", "plain.yaml")["id"]
    prompt = shell.run("judge", "preview", "judge.yaml", "--case", "c1").stdout
    assert not model.requests
    assert "It is wrong." in shell.run("judge", "try", "judge.yaml", "--case", "c1").stdout
    assert model.requests[0].prompt == prompt
    shell.write("trace.jsonl", json.dumps({"kind": "message", "role": "assistant", "text": "hello"}))
    assert shell.json("judge", "try", "judge.yaml", "--trace", "trace.jsonl", "--task", "greet")["scores"][0]["pass"]

    shown = shell.run("score", card, "--eval", "judge.yaml").stdout
    assert "75.0% (3 of 4)" in shown
    assert "4 newly decided" in shown
    model.say(failing("word2"))
    assert "pass → fail  c2" in shell.run("score", card, "--judge", "right").stdout
    assert "No judge left" in shell.run("score", card, "--unmeasured", expect=2).stderr
    shell.write("labels.csv", "case,label\nc0,pass\nc1,FAIL\nc2,no\nc3,yes\n")
    assert "false pass  c1" in shell.run("judge", "calibrate", card, "--labels", "labels.csv").stdout


@pytest.mark.parametrize("where", ["embedded", "fleet"])
def test_a_killed_pass_repeats_no_stored_judgment_and_loses_none(request, model, where):
    release = threading.Event()
    model.say(*[PASS] * 10, lambda _: release.wait(60) and PASS)
    if where == "fleet":
        fleet = request.getfixturevalue("fleet")
        fleet.add_worker("--queues", "cases,control")
        user, doomed = fleet.user, fleet.operator.start("worker", "--queues", "judges")
    else:
        user = request.getfixturevalue("shell")
    first = user.json("run", user.write("eval.yaml", an_eval(rows=30, concurrency=4)))
    scoring = user.start("score", first["id"], "--eval", user.write("judge.yaml", a_judge(model)))

    def stored():
        program = (
            "from everdict.client import connect\n"
            "with connect(workers=False) as client:\n"
            f"    print(client.request('GET', '/scorecards/{first['id']}/progress')['done'])"
        )
        return int(user.python(program).stdout)

    until(lambda: len(model.requests) == 14 and stored() == 10)
    (doomed if where == "fleet" else scoring).kill()
    release.set()
    if where == "fleet":
        fleet.operator.start("worker", "--queues", "judges")
        assert scoring.wait(60) == 0
    else:
        scoring.wait()
        user.run("score", first["id"], "--eval", "judge.yaml")
    asked = [re.search(r"word\d+", sent.prompt)[0] for sent in model.requests]
    assert len(set(asked)) == 30
    assert len(asked) == 34
    assert sorted(Counter(asked).values()).count(2) == 4
    second = user.json("show", first["id"])
    assert second["summary"][1]["count"] == 30
    assert second["scoring"][0] == first["scoring"][0]
    if where == "fleet":
        with connect(fleet.url, fleet.key) as client:
            assert client.request("GET", f"/scorecards/{first['id']}", revision=1)["scorecard"] == first["scorecard"]
