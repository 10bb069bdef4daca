"""A team's week with the gate, through the commands that they type. The server runs in this process."""

import json
import os
from contextlib import nullcontext
from pathlib import Path

import pytest
from typer.testing import CliRunner

from everdict.cli import gating, running
from everdict.cli.commands import app
from everdict.errors import Conflict, NoBaseline
from tests.support.api import Api
from tests.support.mock_model import MockModel, a_judge, failing

pytestmark = pytest.mark.slow

GOOD = "echo {{task}}"
NUMBER = "n={{case_id}}; n=${n#c}; "


def wrong_if(condition):
    """An agent that answers wrongly where a test of the case's number `n` and the trial's `t` holds."""
    return f"{NUMBER}t={{{{trial}}}}; [ $(({condition})) = 1 ] && echo wrong || echo {{{{task}}}}"


def rows(count, **columns):
    return [
        {"id": f"c{n}", "task": f"word{n}", "expected": f"word{n}"} | {name: of(n) for name, of in columns.items()}
        for n in range(count)
    ]


class Team:
    def __init__(self, api, monkeypatch):
        self.api, self._monkeypatch = api, monkeypatch
        self.use(api)

    def use(self, api):
        for module in (gating, running):
            self._monkeypatch.setattr(module, "open_client", lambda **options: nullcontext(api.client))

    def write(self, command=GOOD, cases=None, folder=".", harness=None, **options):
        Path(folder).mkdir(exist_ok=True)
        cases = cases or rows(5)
        lines = [cases[0].keys(), *(case.values() for case in cases)]
        Path(folder, "cases.csv").write_text("".join(",".join(line) + "\n" for line in lines))
        body = {
            "dataset": {"file": "cases.csv"},
            "harness": {"command": command} | (harness or {}),
            "graders": [{"id": "answer-match"}],
            "concurrency": 8,
        }
        Path(folder, "eval.yaml").write_text(json.dumps(body | options))

    def type(self, line, expect=0):
        done = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert done.exit_code == expect, done.output
        return done

    def record(self, *eval_, expect=0, flags="", **options):
        self.write(*eval_, **options)
        return self.type(f"baseline record {options.get('folder', '.')}/eval.yaml {flags}", expect).output

    def gate(self, *eval_, expect, **options):
        self.write(*eval_, **options)
        line = f"run {options.get('folder', '.')}/eval.yaml --baseline latest --json"
        [decision] = json.loads(self.type(line, expect).stdout)["gates"]
        return decision

    def newest(self):
        return next(iter(self.api.client.scorecards())).id

    def baselines(self):
        return self.api.get("/baselines")["items"]


@pytest.fixture
def team(api, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return Team(api, monkeypatch)


def changes(decision):
    listed = decision["evidence"]["changes"]
    return {name: [case["caseId"] for case in cases] for name, cases in listed.items() if cases}


def test_added_fixed_and_retagged_cases_are_gated_and_listed(team):
    before = rows(6, tags=lambda n: "old", note=lambda n: "none")
    before[0]["expected"] = "a typo"
    team.record(GOOD, before)
    after = rows(11, tags=lambda n: "new" if n == 1 else "old", note=lambda n: "seen" if n == 2 else "none")
    after[3] |= {"task": "other", "expected": "other"}
    decision = team.gate(GOOD, after, expect=0)
    added = ["c10", "c6", "c7", "c8", "c9"]
    assert changes(decision) == {"added": added, "edited": ["c0", "c1", "c2"], "reworded": ["c3"]}
    assert decision["evidence"]["passRate"]["baselineMean"] == 1

    assert team.gate(GOOD, after[2:], expect=3)["reasons"][0]["kind"] == "missing_cases"
    strict = {"policy": {"comparability": "require_full"}}
    assert team.gate(GOOD, after, gate=strict, expect=3)["decision"] == "not_comparable"


def test_a_fixed_label_does_not_hide_broken_cases(team):
    before = rows(20)
    before[19]["expected"] = "a typo"
    team.record(GOOD, before, flags="--trials 2")
    decision = team.gate(wrong_if("n < 10"), rows(20), expect=1)
    assert decision["reasons"][0]["kind"] == "suite_regression"
    assert changes(decision) == {"edited": ["c19"]}


def test_a_new_grader_or_column_does_not_let_a_worse_agent_be_promoted(team):
    team.record(GOOD, rows(4))
    team.use(Api(role="ci"))
    worse = wrong_if("n < 2")
    assert "would block it" in team.record(
        worse, rows(4), graders=[{"id": "answer-match"}, {"id": "latency"}], expect=1
    )
    assert "would block it" in team.record(worse, rows(4, note=str), expect=1)
    assert len(team.baselines()) == 1


def test_small_steps_down_are_stopped_at_the_anchor(team):
    def agent(step):
        return wrong_if(f"n < {3 * step} && t == n % 8")

    team.record(agent(0), rows(12))
    team.record(agent(1), rows(12))
    team.record(agent(2), rows(12))
    assert "over several promotions" in team.record(agent(4), rows(12), expect=1)
    assert team.gate(agent(4), rows(12), trials=8, expect=1)["reasons"][0]["kind"] == "drift"

    team.type(f"baseline set {team.newest()} --force accepted")
    team.gate(agent(4), rows(12), trials=8, expect=0)


def test_a_thin_run_is_topped_up_before_it_replaces_a_baseline(team):
    team.record(GOOD, rows(3))
    team.gate(GOOD, rows(3), expect=0)
    thin = team.newest()
    with pytest.raises(Conflict, match="top-up"):
        team.api.client.set_baseline(thin)
    team.type(f"baseline set {thin}")
    assert [baseline["trials"] for baseline in team.baselines()] == [8, 8]
    assert team.api.client.scorecard(team.baselines()[0]["scorecard"]).origin.retry_of == thin
    team.gate(wrong_if("n < 2"), rows(3), expect=1)


def test_a_baseline_that_never_passes_is_refused_and_gates_nothing(team):
    assert "0 of 16 trials" in team.record("echo no key", rows(2), expect=1)
    team.type(f"baseline set {team.newest()} --force anyway")
    assert team.gate("echo no key", rows(2), expect=3)["reasons"][0]["kind"] == "blind_baseline"
    team.record(GOOD, rows(2))


def test_evals_in_two_folders_have_their_own_baselines(team):
    team.record(GOOD, rows(2), folder="billing")
    with pytest.raises(NoBaseline, match="support"):
        team.gate(GOOD, rows(2), folder="support", expect=3)
    team.record(wrong_if("n == 0"), rows(2), folder="support")
    support, billing = (baseline["scorecard"] for baseline in team.baselines())
    assert team.gate(wrong_if("n == 0"), rows(2), folder="support", expect=0)["baseline"] == support
    assert team.gate(wrong_if("n == 0"), rows(2), folder="billing", expect=1)["baseline"] == billing


def test_a_judge_that_decides_nothing_still_blocks_when_it_falls(team):
    with MockModel(failing("Rudely")) as model:
        team.record(GOOD, rows(4), judges=[a_judge(model)], flags="--trials 4")
        decision = team.gate("echo Rudely; echo {{task}}", rows(4), judges=[a_judge(model)], expect=1)
    assert decision["reasons"][0]["metric"] == "judge:right"
    assert decision["evidence"]["passRate"]["candidateMean"] == 1


def spending(usd, score):
    events = [
        {"kind": "llm_call", "cost": {"usd": usd}},
        {"kind": "message", "role": "assistant", "text": f"score={score}\\n%s"},
    ]
    return "printf '" + json.dumps(events) + "' {{task}} > everdict-trace.json"


@pytest.mark.parametrize(
    ("usd", "score", "figures"),
    [(0.3, 0.9, "usd rose from $0.1000 to $0.3000"), (0.1, 0.7, "quality fell from 0.9 to 0.7")],
)
def test_a_tripled_cost_or_a_lower_score_blocks_with_both_figures(team, usd, score, figures):
    quality = {
        "id": "text-metric",
        "direction": "higher_is_better",
        "config": {"metric": "quality", "pattern": "=(.*)"},
    }
    options = {"harness": {"trace": {"kind": "file"}}, "graders": [{"id": "answer-match"}, quality]}
    team.record(spending(0.1, 0.9), rows(4), **options)
    assert figures in team.gate(spending(usd, score), rows(4), **options, expect=1)["summary"]
    tolerant = {"policy": {"metrics": {"usd": {"maxIncrease": 3}, "quality": False}}}
    team.gate(spending(usd, score), rows(4), **options, gate=tolerant, expect=0)


def test_a_lost_tag_blocks_and_is_named(team):
    cases = rows(30, tags=lambda n: "refunds" if n < 6 else "other")
    team.record(wrong_if("n < 6 && (n + t) % 2"), cases)
    assert "The tag refunds fell from 50.0% to 0.0%" in team.gate(wrong_if("n < 6"), cases, expect=1)["summary"]


def test_a_critical_case_that_passes_half_the_time_blocks(team):
    critical = {"criticalCases": [{"caseId": "c1"}]}
    team.record(GOOD, rows(3), **critical)
    decision = team.gate(wrong_if("n == 1 && t % 2"), rows(3), **critical, expect=1)
    assert decision["reasons"][0]["kind"] == "critical_case_failed"
    assert decision["evidence"]["extraRuns"] == 15


def test_replays_that_reach_an_installed_package_are_no_evidence(team, tmp_path):
    package = tmp_path / "site-packages" / "broken-case"
    package.parent.mkdir()
    package.write_text("none")
    agent = f'[ {{{{case_id}}}} = "$(cat {package})" ] || echo {{{{task}}}}'
    team.record(agent, rows(3), harness={"replayable": True}, flags="--trials 1")
    package.write_text("c1")
    decision = team.gate(agent, rows(3), harness={"replayable": True}, expect=3)
    assert decision["reasons"][0]["kind"] == "baseline_not_reproduced"


@pytest.mark.parametrize(("is_edited", "code"), [(True, 3), (False, 0)])
def test_a_retry_after_an_edit_under_root_is_not_gated_as_one_agent(team, is_edited, code):
    Path("agent.sh").write_text('[ $1 = word1 ] && [ -e "$(dirname $0)/outage" ] && exit 75; echo $1\n')
    agent = "sh {{root}}/agent.sh {{task}}"
    team.record(agent, rows(3), flags="--trials 1")
    Path("outage").touch()
    team.write(agent, rows(3), retries=0)
    team.type("run eval.yaml --baseline latest --markdown summary.md --junit junit.xml", expect=3)
    os.remove("outage")
    if is_edited:
        Path("agent.sh").write_text("[ $1 = word1 ] && echo $1\n")
    retried = json.loads(team.type(f"retry {team.newest()} --json", expect=code).stdout)
    assert [reason["kind"] for reason in retried["gates"][0]["reasons"]] == (["mixed_agents"] if is_edited else [])
