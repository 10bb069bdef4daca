"""The shipped GitHub action and GitLab jobs, on a real git repository."""

import random
import subprocess
from contextlib import closing

import pytest
import yaml

from benchmarks.month import play
from benchmarks.month_project import Project, add_cases, break_a_case, improve_the_agent
from everdict.cli.ci_jobs import Checkout, commit_named
from everdict.errors import BadRequest
from tests.support.pipelines.comments import TOKEN, Comments
from tests.support.pipelines.github import ACTION, WORKFLOW, GitHub
from tests.support.pipelines.gitlab import GitLab
from tests.support.pipelines.repository import Repository, git
from tests.support.processes import Shell

pytestmark = pytest.mark.slow

MARKER = "<!-- everdict 1 -->"


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "origin")


@pytest.fixture
def project():
    steady = Project(random.Random(0), rates=(1,), usd_spread=0)
    steady.add(2)
    return steady


def test_a_short_month_on_github_needs_no_baseline_by_hand(tmp_path, repository, project, needs):
    needs("curl", "jq")
    with closing(GitHub(tmp_path, repository)) as github:
        harmless, regression = play(github, project, [add_cases, break_a_case], lose_cache_at=0)
    assert harmless.gate.code == 0, harmless.gate.log
    assert "Recording one from the base commit" in harmless.gate.log
    assert harmless.promotion.code == 0, harmless.promotion.log
    assert regression.gate.code == 1, regression.gate.log
    assert "Recording one" not in regression.gate.log
    [comment] = github.comments.on(2)
    assert comment["body"].endswith(regression.gate.summary)
    assert "Blocked" in regression.gate.summary


def test_on_gitlab_a_branch_behind_main_passes_and_reverting_an_improvement_does_not(tmp_path, repository, project):
    gitlab = GitLab(tmp_path, repository)
    project.add(1, rate=0)
    before = project.files()
    repository.merge(repository.branch("eval", before))
    behind = repository.branch("behind", {"README": "Adds."})
    improve_the_agent(project)
    improve_the_agent(project)
    assert gitlab.merge(repository.branch("better", project.files())).code == 0
    unrelated = gitlab.merge_request(behind)
    assert unrelated.code == 0, unrelated.log
    revert = gitlab.merge_request(repository.branch("revert", before))
    assert revert.code == 1, revert.log
    assert "Recording one" not in revert.log


def test_on_a_laptop_the_baseline_catches_up_with_the_base_commit(repository):
    def change(cases, command):
        document = {"dataset": {"cases": cases}, "harness": {"command": command}, "graders": [{"id": "answer-match"}]}
        return {"eval.yaml": yaml.safe_dump(document), ".gitignore": ".everdict"}

    def gate(name, files, expect):
        repository.branch(name, files)
        return Shell(repository.folder, CI="").run("ci", "gate", "eval.yaml", "--base", "main", expect=expect).stderr

    old, new = {"task": "Paris", "expected": "Paris"}, {"task": "Oslo", "expected": "Oslo"}
    repository.merge(repository.branch("first", change([old], "echo {{task}}")))
    assert "There is no baseline" in gate("second", change([old, new], "echo {{task}}"), expect=0)
    repository.merge("second")
    assert "not from the base commit" in gate("breaks-the-new-case", change([old, new], "echo Paris"), expect=1)
    assert "Recording" not in gate("harmless", {"README": "Capitals."}, expect=0)
    repository.merge("breaks-the-new-case")
    assert "not from the base commit" in gate("after-a-bad-merge", {"README": "Capitals."}, expect=1)
    merged = {"task": "Lima", "expected": "Lima"}
    repository.merge(repository.branch("adds-a-case", change([old, new, merged], "echo {{task}} | sed s/Oslo/Rome/")))
    gate("fixes-one-and-breaks-one", change([old, new, merged], "echo {{task}} | sed s/Lima/Rome/"), expect=1)
    gate("fixes-it", change([old, new, merged], "echo {{task}}"), expect=0)


@pytest.fixture
def clone(tmp_path, repository, monkeypatch):
    """A shallow clone of a change that moves one eval and adds another."""
    repository.merge(repository.branch("first", {"old/eval.yaml": "the first eval", "agent.py": "old"}))
    files = {"old/eval.yaml": None, "new/eval.yaml": "the first eval", "added.yaml": "another", "agent.py": "new"}
    repository.clone(tmp_path / "clone", repository.head(repository.branch("second", files)), "--depth=1")
    monkeypatch.chdir(tmp_path / "clone")
    return tmp_path / "clone"


def test_a_moved_eval_is_found_at_the_base_commit_and_a_new_one_is_not(clone, repository):
    base, checkout = commit_named(repository.head()), Checkout("")
    assert checkout.path_at(base, clone / "new/eval.yaml") == clone / "old/eval.yaml"
    assert checkout.path_at(base, clone / "added.yaml") is None


def test_the_checkout_comes_back_from_the_base_commit_whatever_happens_there(clone, repository):
    head, checkout = git(clone, "rev-parse", "HEAD"), Checkout("echo lock >> agent.py; grep -q new agent.py")
    checkout.set_up()
    with pytest.raises(BadRequest, match="setup command exited with 1"), checkout.at(commit_named(repository.head())):
        checkout.set_up()
    assert git(clone, "rev-parse", "HEAD") == head
    assert (clone / "agent.py").read_text() == "new"


def test_uncommitted_work_is_never_lost(clone, repository):
    (clone / "agent.py").write_text("unsaved")
    with pytest.raises(BadRequest, match="would lose"), Checkout("").at(commit_named(repository.head())):
        pass
    assert (clone / "agent.py").read_text() == "unsaved"


@pytest.mark.parametrize("ignored", ["", "*.yaml"])
def test_a_file_that_only_the_base_commit_tracks_is_never_lost(clone, repository, ignored):
    (clone / ".git/info/exclude").write_text(ignored)
    (clone / "old").mkdir()
    (clone / "old/eval.yaml").write_text("unsaved")
    with pytest.raises(BadRequest, match="would lose"), Checkout("").at(commit_named(repository.head())):
        pass
    assert (clone / "old/eval.yaml").read_text() == "unsaved"


@pytest.fixture
def comments(needs):
    needs("curl", "jq")
    with closing(Comments()) as server:
        yield server


def report(folder, comments, summary):
    (folder / "summary.md").write_text(summary)
    variables = {"SUMMARY": "summary.md", "MARKER": MARKER, "PULL_REQUEST": "7", "TOKEN": TOKEN}
    variables |= {"GITHUB_STEP_SUMMARY": "page.md", "GITHUB_API_URL": comments.url, "GITHUB_REPOSITORY": "a/b"}
    command = ["bash", ACTION / "report.sh"]
    return subprocess.check_output(command, cwd=folder, env=Shell(folder, **variables).env, text=True)


def test_the_action_edits_only_its_own_comment(tmp_path, comments):
    others = [f"{MARKER} copied", *["Coverage is 80%."] * 120]
    comments.add(7, others[0], author="User")
    for body in others[1:]:
        comments.add(7, body)
    report(tmp_path, comments, "Blocked")
    comments.add(7, "Deployed.")
    report(tmp_path, comments, 'Passed "$HOME"')
    assert [comment["body"] for comment in comments.all] == [*others, f'{MARKER}\nPassed "$HOME"', "Deployed."]


def test_a_run_that_wrote_no_summary_does_not_leave_an_earlier_pass_standing(tmp_path, comments):
    report(tmp_path, comments, "Passed")
    report(tmp_path, comments, "")
    [comment] = comments.all
    assert "Could not tell" in comment["body"]


def test_a_fork_gets_its_summary_without_a_comment(tmp_path, comments):
    comments.read_only = True
    assert "No comment was made" in report(tmp_path, comments, "Passed")
    assert (tmp_path / "page.md").read_text() == "Passed"


def test_the_workflow_and_the_steps_of_its_action_pass_actionlint(tmp_path, needs):
    """actionlint reads only workflows, so the action's steps are put into one."""
    needs("actionlint")
    action = yaml.safe_load((ACTION / "action.yml").read_text())
    job = {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}
    called = {"inputs": {name: {"type": "string"} for name in action["inputs"]}}
    (tmp_path / "action.yml").write_text(yaml.safe_dump({"on": {"workflow_call": called}, "jobs": {"gate": job}}))
    checked = subprocess.run(["actionlint", WORKFLOW, tmp_path / "action.yml"], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def test_a_push_that_renames_the_dataset_is_still_compared_with_the_commit_before(tmp_path, repository, project):
    repository.merge(repository.branch("eval", project.files()))
    break_a_case(project)
    files = project.files()
    files |= {"renamed.jsonl": files["cases.jsonl"], "cases.jsonl": None}
    files["eval.yaml"] = files["eval.yaml"].replace("cases.jsonl", "renamed.jsonl")
    pushed = GitLab(tmp_path, repository).merge(repository.branch("worse", files))
    assert pushed.code == 1, pushed.log
    assert "would block it" in pushed.log
