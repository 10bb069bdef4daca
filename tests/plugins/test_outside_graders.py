"""A grader that an eval names as MODULE:CLASS, and the seal of its source."""

import subprocess
import sys

import pytest
import yaml

from everdict.client import load_eval
from everdict.errors import BadRequest, Forbidden
from everdict.plugins import GRADERS
from judges.graders import outside
from tests.docs.kit import only_block

CHECKS = """
from everdict.plugins import Grader

class Short(Grader):
    def grade(self, context):
        return self.pass_or_fail(len(context.answer().split()) <= MOST, None)

from house_rules.words import MOST
"""
EVAL = {
    "dataset": {"cases": [{"id": "two", "task": "one two"}, {"id": "three", "task": "one two three"}]},
    "harness": {"command": "echo {{task}}"},
    "graders": [{"id": "checks:Short"}],
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file beside the eval, and returns the eval as it then is."""

    def write_file(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return load_eval(tmp_path / "eval.yaml")

    monkeypatch.setattr(GRADERS, "may_import", True)
    write_file("eval.yaml", yaml.safe_dump(EVAL))
    write_file("checks.py", CHECKS)
    write_file("house_rules/words.py", "MOST = 3")
    yield write_file
    outside._enter(None)


def run(api, loaded):
    return api.settled(api.client.submit(loaded).id)


def verdicts(card):
    return {result["caseId"]: result["verdict"] for result in card["scorecard"]["results"]}


def test_the_manuals_grader_works_through_the_command_line(shell):
    shell.write("evals/checks.py", only_block("plugins.md", "python", "class WordCount"))
    shell.write("evals/eval.yaml", EVAL | {"graders": [{"id": "checks:WordCount", "config": {"most": 2}}]})
    assert verdicts(shell.json("run", "evals/eval.yaml")) == {"two": True, "three": False}


def test_a_server_imports_nothing(write, idle_api, monkeypatch):
    monkeypatch.setattr(GRADERS, "may_import", False)
    with pytest.raises(Forbidden, match=r"entry point in everdict\.graders"):
        idle_api.client.submit(write("notes.txt", ""))
    assert "checks" not in sys.modules


def test_an_edit_of_an_imported_module_is_noticed(write, api):
    before = run(api, write("notes.txt", ""))
    after = run(api, write("house_rules/words.py", "MOST = 2"))
    assert verdicts(before) == {"two": True, "three": True}
    assert verdicts(after) == {"two": True, "three": False}

    checks = api.post(f"/scorecards/{before['id']}/verify-manifest")["checks"]
    assert [check["subject"] for check in checks if check["status"] != "match"] == ["grader:checks:Short"]
    with pytest.raises(BadRequest, match="was edited"):
        api.post(f"/scorecards/{before['id']}/retry", {})


@pytest.mark.parametrize(
    ("most", "command", "regressed"), [(2, "echo {{task}}", []), (4, "echo {{task}} and more", ["three"])]
)
def test_the_gate_gives_the_baseline_the_edited_grader(write, api, most, command, regressed):
    before = run(api, write("notes.txt", ""))
    write("house_rules/words.py", f"MOST = {most}")
    after = run(api, write("eval.yaml", yaml.safe_dump(EVAL | {"harness": {"command": command}})))
    diff = api.get("/scorecards/diff", baseline=before["id"], candidate=after["id"])
    assert [case["caseId"] for case in diff["regressions"]] == regressed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class Short(:", "SyntaxError: invalid syntax .checks.py, line 1"),
        ("import not_installed", "No module named 'not_installed'"),
        ("class Long: pass", "has no attribute 'Short'"),
        ("class Short: pass", "must be a subclass of everdict.plugins.Grader"),
        ("from everdict.plugins import Grader\nclass Short(Grader): pass", "must define grade"),
        ("import config", "another module is already called 'config'"),
    ],
)
def test_a_broken_grader_is_refused_with_its_cause(write, idle_api, text, message):
    write("config.py", "")
    with pytest.raises(BadRequest, match=message):
        idle_api.client.submit(write("checks.py", text))


@pytest.mark.parametrize(
    ("grader_id", "metric", "passed"), [("Short", "resolved", True), ("other", "state", True), ("Short", "usd", False)]
)
def test_a_metrics_name_gives_a_score_no_other_authority(write, api, grader_id, metric, passed):
    more = f"None) + [Score(grader_id={grader_id!r}, metric={metric!r}, value=1, passed={passed})]"
    write("house_rules/words.py", "MOST = 2")
    card = run(api, write("checks.py", CHECKS.replace("import Grader", "import Grader, Score").replace("None)", more)))
    assert verdicts(card) == {"two": passed, "three": False}


def test_a_program_that_imports_a_plugins_names_keeps_its_own_modules(tmp_path):
    def output(program):
        (tmp_path / "program.py").write_text(program)
        ended = subprocess.run([sys.executable, "program.py"], cwd=tmp_path, capture_output=True, text=True)
        return ended.stdout + ended.stderr

    for name in ("config", "judges"):
        (tmp_path / f"{name}.py").write_text("OWNER = 'the user'")
    assert output("from everdict.plugins import Grader\nimport config\nprint(config.OWNER)") == "the user\n"
    assert "judges.py has taken that name" in output("import judges\nfrom everdict.plugins import Grader")


def test_a_grader_that_returns_no_score_measures_nothing(write, api):
    card = run(api, write("checks.py", CHECKS.replace("return self.pass_or_fail", "self.pass_or_fail")))
    assert {result["scores"][0]["reason"] for result in card["scorecard"]["results"]} == {"contract_violation"}
