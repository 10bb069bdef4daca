"""What a reviewer reads of a gate, in the terminal, Markdown and JUnit."""

from xml.etree import ElementTree

import pytest

from everdict.cli.exits import outcome_of
from everdict.cli.running import Output
from everdict.cli.summary import print_summary
from everdict.schemas.diffs import Delta, MetricDelta, TagDelta
from everdict.schemas.gate_decisions import GateEvidence
from everdict.wording.figures import Figure, figures
from tests.analytics.kit import trace
from tests.pages.conftest import Member


def case(number, **changes):
    return {"id": f"9f3a{number:02}", "task": f"Spell {number}", "expected": f"word{number}"} | changes


def ingest(api, rows, usd, broken=None, **options):
    traces = [trace(row, "F" if row["id"] == broken else "P", usd=usd) for row in rows for _ in range(8)]
    body = {"dataset": {"id": "words", "cases": rows}, "harness": {"id": "agent", "version": "1"}, "traces": traces}
    return api.run(body | {"graders": [{"id": "answer-match"}]} | options, "/scorecards/ingest")["id"]


@pytest.fixture
def reports(api, tmp_path, capsys):
    """One case broke and the cost tripled, in a change that also adds a case and edits one."""
    api.client.set_baseline(ingest(api, [case(number) for number in range(10)], 0.01), None)
    rows = [case(0, tags=["new"]), *(case(number) for number in range(1, 10)), case(20)]
    card = api.client.scorecard(ingest(api, rows, 0.03, broken="9f3a04", gate={}))
    print_summary(api.client, card)
    Output(junit=tmp_path / "junit.xml", markdown=tmp_path / "summary.md").write_reports(
        api.client, card, outcome_of(card)
    )
    return {
        "terminal": capsys.readouterr().out,
        "markdown": (tmp_path / "summary.md").read_text().replace("\\", ""),
        "junit": ElementTree.parse(tmp_path / "junit.xml").find(".//testcase[@name='gate']/failure").text,
        "page": Member().text(f"scorecards/compare?candidate={card.id}"),
    }


def test_every_report_goes_from_the_decision_to_the_figures_the_cases_and_the_changes(reports):
    in_order = ["blocked", "Pass rate", "100.0%", "90.0%", "-10.0 points", "$0.0100", "$0.0300", "+200%"]
    in_order += ["Broken", "Spell 4", "Added", "Spell 20", "Edited", "Spell 0"]
    for name, text in reports.items():
        rest = text.lower()
        for words in in_order:
            _, found, rest = rest.partition(words.lower())
            assert found, f"{name} lacks {words!r} in its place:\n{text}"
    assert reports["terminal"].startswith("Gate: BLOCKED")
    assert "0 ms" not in reports["terminal"]


def moved(before, now, **more):
    return {"baseline_mean": before, "candidate_mean": now, "delta": now - before, "reading": "regressed"} | more


def test_figures_have_units_and_leave_out_what_says_nothing():
    evidence = GateEvidence(
        comparability="full",
        trials_gated=True,
        missing_cases=0,
        pass_rate=Delta(**moved(0.9, 0.8999)),
        metrics=[
            MetricDelta(metric="answer_match", unit="rate", **moved(0.9, 0.8999)),
            MetricDelta(metric="latency", unit="ms", **moved(800, 2400, moved=True)),
            MetricDelta(metric="usd", unit="usd", **moved(0, 0.00002)),
            MetricDelta(metric="judge:tone", unit="score", **moved(0.9, 0.7, blocks=True)),
        ],
        tags=[TagDelta(tag="refunds", **moved(0.5, 0, moved=True)), TagDelta(tag="steady", **moved(0.5, 0.49))],
    )
    assert list(figures(evidence)) == [
        Figure("Pass rate", "90.0%", "90.0%", "+0.0 points", ""),
        Figure("latency", "800 ms", "2.4 s", "+200%", "worse"),
        Figure("usd", "$0.00", "$0.000020", "+$0.000020", ""),
        Figure("judge:tone", "0.9", "0.7", "-0.2", "blocks"),
        Figure("Tag refunds", "50.0%", "0.0%", "-50.0 points", "worse"),
    ]
