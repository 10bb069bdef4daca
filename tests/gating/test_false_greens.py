from pathlib import Path

import pytest

from everdict.cli.decisions import say_wrapped
from everdict.client.eval_file import place_of
from everdict.errors import BadRequest
from tests.support.evals import an_eval, cases


@pytest.mark.parametrize(
    "harness",
    [
        {"command": "python3 /srv/app/agent.py {{task}}"},
        {"command": "cd ~/app && ./agent"},
        {"command": 'python3 "$HOME/app/agent.py"'},
        {"env": {"PYTHONPATH": "src:/srv/app"}},
        {"setup": ["pip install file:///srv/app"]},
        {"command": "node {{app}}", "params": {"app": "/srv/app/main.js"}},
        {"command": "STYLE=brief timeout 60 /srv/app/agent {{task}}"},
        {"command": "python3 -u /srv/app/agent"},
        {"command": "python3 -u < /srv/app/agent"},
        {"command": "uv run --project /srv/app agent"},
        {"command": "make -C /srv/app run"},
        {"env": {"PATH": "/srv/app:/usr/bin"}},
        {"command": "PYTHONPATH=/srv/app python3 -m agent"},
    ],
)
def test_a_harness_that_runs_code_of_the_machine_is_not_replayable(idle_api, harness):
    with pytest.raises(BadRequest, match=r"replayable.*/app"):
        idle_api.post("/scorecards/plan", an_eval(harness=harness | {"replayable": True}))
    assert idle_api.post("/scorecards/plan", an_eval(harness=harness))


def test_an_interpreter_a_url_a_log_or_a_path_in_an_image_is_no_obstacle(idle_api):
    command = (
        "/srv/venv/bin/python3.12 src/a.py https://example.com/v1 --cache /srv/models 2>/srv/log | /usr/bin/sed s/a/b/"
    )
    harness = {"replayable": True, "params": {"hint": "Write it to /app/main.py"}, "env": {"STATE": "/srv/state"}}
    assert idle_api.post("/scorecards/plan", an_eval("cd /tmp && echo {{hint}} | " + command, harness=harness))
    assert idle_api.post("/scorecards/plan", an_eval("./agent /srv/data > /srv/log", harness={"replayable": True}))
    assert idle_api.post("/scorecards/plan", an_eval("/app/run", harness={"replayable": True, "image": "app:1"}))


def test_two_evals_of_one_pull_request_do_not_supersede_each_other(idle_api):
    def push(sha, file, agent="echo"):
        origin = {"repo": "r", "prNumber": 1, "sha": sha} | file
        return idle_api.post("/scorecards", an_eval(agent, origin=origin))["id"]

    here, there = {"evalFile": "a/eval.yaml"}, {"evalFile": "b/eval.yaml"}
    repeated, *matrix = push("1", {}), push("1", {}), push("1", {}, "true")
    old, other, new = push("1", here), push("1", there), push("2", here)
    statuses = {card.id: card.status for card in idle_api.client.scorecards()}
    assert statuses == dict.fromkeys([*matrix, other, new], "queued") | dict.fromkeys([old, repeated], "superseded")


def test_an_eval_file_is_named_from_the_top_of_its_repository(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "a").mkdir()
    monkeypatch.chdir(tmp_path / "a")
    assert place_of(Path("eval.yaml")) == "a/eval.yaml"


@pytest.mark.parametrize(
    ("rules", "decision"), [([], "pass"), ([{"id": "cost", "config": {"max": 1}}], "blocked_missing")]
)
def test_traces_that_lack_a_cost_hold_up_the_gate_only_if_a_rule_needs_it(api, rules, decision):
    def ingest(*costs):
        traces = [
            {
                "caseId": f"c{n}",
                "trace": [
                    {"kind": "llm_call", "cost": cost},
                    {"kind": "message", "role": "assistant", "text": f"word{n}"},
                ],
            }
            for n, cost in enumerate(costs)
        ]
        body = {"traces": traces, "dataset": {"cases": cases(2)}, "graders": [{"id": "answer-match"}, *rules]}
        return api.run(body, "/scorecards/ingest")["id"]

    priced, some, none = ingest({"usd": 0.1}, {"usd": 0.1}), ingest({"usd": 0.1}, None), ingest(None, None)
    assert {api.client.gate(priced, some).decision, api.client.gate(none, priced).decision} == {decision}


@pytest.mark.parametrize("columns", [20, 50])
def test_a_command_to_copy_stays_on_one_line(capsys, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    say_wrapped("To tell a break from a flake, run `everdict run EVAL --baseline 1a2d`. Then look again.")
    assert "`everdict run EVAL --baseline 1a2d`." in capsys.readouterr().out
