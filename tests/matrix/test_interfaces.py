"""A matrix through the command line, embedded and on a fleet, and through MCP."""

import json
import shutil
import signal
from itertools import pairwise
from xml.etree import ElementTree

from config.urls import OPERATIONS
from everdict.api.openapi import openapi_document
from everdict.cli.matrices import matrix_lines
from everdict.core.terminal import plain_text
from everdict.mcp.toolbox import Toolbox
from tests.docs.kit import ROOT
from tests.matrix.kit import a_matrix, finished
from tests.support.evals import an_eval, held_at, starts
from tests.support.services import until


def test_the_example_ends_with_one_table_and_writes_its_reports(shell):
    shutil.copytree(ROOT / "examples/model-comparison", shell.folder, dirs_exist_ok=True)
    assert len((shell.folder / "eval.yaml").read_text().splitlines()) < 15
    reports = ("--junit", "junit.xml", "--markdown", "summary.md")
    done = shell.run("run", "eval.yaml", "--limit", 4, "--min-pass-rate", 1, *reports, expect=1)
    rows = [" ".join(line.split()) for line in done.stdout.splitlines() if "model=" in line]
    assert len(rows) == 6
    assert rows[0].startswith("★ model=medium, prompt=plain 100.0% 40% to 100% best $0.0000")
    assert rows[-1].startswith("model=small, prompt=guided 50.0% 9% to 91% -50.0 points, could be chance")
    assert "model=small, prompt=plain: The pass rate is under the minimum of 100%." in done.stderr

    suites = ElementTree.parse(shell.folder / "junit.xml").getroot()
    assert [suite.get("failures") for suite in suites] == ["3", "3", "0", "0", "0", "0"]
    assert len({(test.get("classname"), test.get("name")) for test in suites.iter("testcase")}) == 26
    assert "| model=medium, prompt=plain ★ | 100.0% |" in (shell.folder / "summary.md").read_text()


def test_a_terminal_too_narrow_for_the_rows_has_each_name_above_its_figures(api, monkeypatch):
    prompts = ["Answer in as few words as you are able to", "Think it over with care before you answer"]
    body = an_eval(": {{style}}; echo {{task}}", matrix={"params.style": prompts})
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    lines = plain_text(matrix_lines(api.client, finished(api, body))).splitlines()
    assert max(map(len, lines)) <= 100
    assert sum("style=" in name and " ID " in name and "100.0%" in figures for name, figures in pairwise(lines)) == 2


def test_after_ctrl_c_one_resume_finishes_every_variant(shell, tmp_path):
    gate = tmp_path / "gate"
    shell.write("eval.yaml", a_matrix(["a", "b", "c"], 2, f": {{{{model}}}}; {held_at(gate, 1)}", concurrency=1))
    process = shell.start("run", "eval.yaml")
    until(lambda: "c1" in starts(gate) and "Running" in process.log.read_text(), 60)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert "everdict resume matrix-" in process.log.read_text()
    gate.touch()
    variants = shell.json("resume")["variants"]
    assert [{key: variant[key] for key in ("name", "values")} for variant in variants] == [
        {"name": f"model={model}", "values": {"model": model}} for model in "abc"
    ]
    assert [variant["scorecard"]["casePass"] for variant in variants] == [{"pass": 2, "total": 2}] * 3


def test_a_fleet_runs_more_variants_than_it_has_slots(fleet):
    fleet.add_worker("--queues=cases,control")
    fleet.user.write("eval.yaml", a_matrix([1, 2, 3, 4], concurrency=2))
    variants = fleet.user.json("run", "eval.yaml")["variants"]
    assert [variant["standing"]["score"] for variant in variants] == [0.25, 0.5, 0.75, 1]


def test_mcp_starts_a_matrix_with_files_waits_for_it_and_reads_its_cases(api):
    toolbox = Toolbox(json.loads(json.dumps(openapi_document(OPERATIONS))))

    def use(name, **arguments):
        return json.loads(toolbox.call(api.client, name, arguments))

    harnesses = [
        {"id": word, "command": "sh agent.sh", "files": [{"path": "agent.sh", "text": f"echo {word}"}]}
        for word in ("word0", "word1")
    ]
    body = a_matrix([], 3) | {"matrix": {"harness": harnesses}}
    del body["harness"]
    matrix_id = use("run_scorecard", **body)["id"]
    assert use("wait_for_scorecard", id=matrix_id)["status"] == "succeeded"
    assert [variant["name"] for variant in use("get_matrix", id=matrix_id)["variants"]] == [
        "harness=word0",
        "harness=word1",
    ]
    assert use("list_matrix_cases", id=matrix_id)["differing"] == 2
