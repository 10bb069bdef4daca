"""Folders and globs leave out what git ignores."""

import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from everdict.client.eval_file import load_eval
from everdict.client.git_ignores import GitIgnores
from everdict.errors import BadRequest

EVAL = "dataset: {{cases: [{{task: a}}]}}\nharness: {{command: 'true', files: {}}}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, check=True).stdout


def sent(folder, patterns):
    write(folder, {"eval.yaml": EVAL.format(patterns)})
    return sorted(file.path for file in load_eval(folder / "eval.yaml").body.harness.files)


@pytest.fixture
def project(tmp_path):
    write(tmp_path, {".gitignore": "\ufeff*.env\r\ndist/\r\n"})
    write(tmp_path / "evals", dict.fromkeys(["agent.py", "prod.env", "dist/app.js", "dist/prod.env"], ""))
    return tmp_path / "evals"


@pytest.mark.parametrize(
    ("patterns", "names"),
    [
        (["."], ["agent.py"]),
        (["**/*"], ["agent.py"]),
        ([".", "prod.env"], ["agent.py", "prod.env"]),
        (["dist"], ["dist/app.js"]),
        (["dist/*"], ["dist/app.js"]),
    ],
)
def test_only_what_is_named_is_sent_though_ignored(project, patterns, names):
    assert sent(project, patterns) == names


def test_a_glob_that_finds_only_ignored_files_says_so(project):
    with pytest.raises(BadRequest, match="git ignores all"):
        sent(project, ["*.env"])


@pytest.mark.parametrize("setting", ["remote.origin.promisor", "extensions.preciousObjects"])
def test_tracked_files_are_sent_and_gits_other_rules_count(project, tmp_path, setting):
    git(tmp_path, "init")
    git(tmp_path, "config", setting, "true")
    git(project, "add", "--force", "dist/app.js")
    git(project, "config", "core.excludesFile", str(tmp_path / "mine"))
    write(tmp_path, {".git/info/exclude": "notes", "mine": "*.pem", "evals/notes": "", "evals/key.pem": ""})
    assert sent(project, ["."]) == ["agent.py", "dist/app.js"]


@pytest.mark.parametrize(("ignores_case", "names"), [("true", ["agent.py"]), ("false", ["Live.ENV", "agent.py"])])
def test_letter_case_counts_as_it_does_for_git(project, tmp_path, ignores_case, names):
    git(tmp_path, "init")
    git(tmp_path, "config", "core.ignoreCase", ignores_case)
    write(project, {"Live.ENV": ""})
    assert sent(project, ["."]) == names


def test_a_worktree_has_the_rules_of_its_repository(tmp_path):
    git(tmp_path, "init")
    git(tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "First")
    git(tmp_path, "worktree", "add", "other")
    write(tmp_path, {".git/info/exclude": "*.env", "other/prod.env": "", "other/sample.env": ""})
    git(tmp_path / "other", "add", "--force", "sample.env")
    assert sent(tmp_path / "other", ["."]) == ["sample.env"]


FILES = ["a.env", "b", "x/a.env", "x/b", "x/y/a.env", "x/y/b", "y/b"]
PATTERNS = ["*", "*/", "*.env", "/b", "b", "x", "x/", "x/*", "x/**", "**/y", "y/", "/y/b", "x/**/b", "[ab]*"]
RULES = st.lists(st.sampled_from([*PATTERNS, *(f"!{pattern}" for pattern in PATTERNS)]), max_size=4).map("\n".join)


@settings(max_examples=60)
@given(RULES, RULES)
def test_it_agrees_with_git(outer, inner):
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        write(root, dict.fromkeys(FILES, "") | {".gitignore": outer, "x/.gitignore": inner})
        git(root, "init", "--template=")
        by_git = set(git(root, "ls-files", "--others", "--ignored", "--exclude-standard").split()) & set(FILES)
        ignores = GitIgnores()
        assert {file for file in FILES if ignores.ignores(root / file, root)} == by_git


def test_a_dry_run_lists_what_is_sent(shell):
    write(shell.folder, {".gitignore": "*.env", "agent.py": "", "prod.env": "", "eval.yaml": EVAL.format(["."])})
    printed = shell.run("run", "eval.yaml", "--dry-run").stdout
    assert "Sends    agent.py\nLeaves   1 file that git ignores: prod.env\n" in printed
