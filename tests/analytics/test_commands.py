from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from everdict.cli import analytics
from everdict.cli.commands import app
from everdict.schemas.results import Findings
from everdict.wording.explanations import in_one_line, reasons
from runners.failures import failure
from tests.analytics.kit import scored, trace
from tests.support.evals import cases


def test_each_command_prints_its_figures_and_what_it_left_out(api, monkeypatch, tmp_path):
    monkeypatch.setattr(analytics, "open_client", lambda: nullcontext(api.client))

    def printed(*arguments):
        return " ".join(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout.split())

    steady = scored(api, "PP PP", "steady", model="large\x1b[2J", usd=0.5)
    last = scored(api, "PF P?", "shaky")
    part = scored(api, "P", rows=2)
    board = printed("leaderboard")
    assert "2 1 to 2 shaky@1 - 50.0%" in board
    assert f"left out: 1 on a subset. --like {part}" in board
    assert "\x1b" not in board
    assert "-33.3 points, intervals overlap" in printed("trend", "words", "--baseline", steady)
    assert f"c0 shaky@1 - - 1 of 2 1.00 {last}" in printed("flakes")
    assert "not measured 11.1%" in printed("ops-report")
    assert "steady 0.5 0 1" in printed("query", "--measure", "usd", "--harness", "steady")
    printed("export", last, "-o", str(tmp_path / "out.jsonl"))
    assert (tmp_path / "out.jsonl").read_text().count('"caseId"') == 4


def test_a_cost_says_how_few_trials_were_priced(api, monkeypatch):
    monkeypatch.setattr(analytics, "open_client", lambda: nullcontext(api.client))
    rows = cases(2)
    traces = [trace(rows[0], "P", "large", 0.5), trace(rows[1], "P")]
    api.run({"dataset": {"id": "words", "cases": rows}, "traces": traces}, "/scorecards/ingest")
    assert "0.5 (1 of 2 priced)" in CliRunner().invoke(app, ["leaderboard"]).stdout


def test_a_missing_cost_is_a_reason_only_if_nothing_else_is():
    usd, judge = ({"graderId": "g", "metric": name, "status": "unmeasured", "detail": "none"} for name in ("usd", "j"))
    wrong = {"graderId": "g", "metric": "right", "value": 0, "pass": False, "detail": "no"}
    assert in_one_line(Findings(scores=[usd, judge, wrong])) == "right: no; j: not measured: none"
    assert [label for label, _ in reasons(Findings(scores=[usd, wrong]), whole=True)] == ["right", "usd"]
    assert in_one_line(Findings(scores=[usd])) == "usd: not measured: none"


@pytest.mark.parametrize("most", [70, 300])
def test_a_shortened_reason_keeps_the_name_of_its_exception(most):
    crash = failure("AGENT_EXITED", f"The agent raised UnexpectedModelBehavior: {'long ' * 100}end")
    crash.log_tail = f"Traceback (most recent call last):\nUnexpectedModelBehavior: {'long ' * 200}end"
    line = in_one_line(Findings(scores=[], failure=crash), most)
    assert line.startswith("agent: The agent raised UnexpectedModelBehavior: ")
    assert line.endswith(" end")
    assert len(line) <= most
