"""A Python function's files are found without running it, and they are its version."""

import sys
from contextlib import suppress

import psutil
import pytest

from everdict.client import load_eval
from tests.support.processes import Shell
from tests.support.services import until

EVAL = "dataset: {file: cases.csv}\nharness: {python: 'shop.agent:answer'}\ngraders: [{python: 'checks:same'}]"
TREE = {
    ".git/HEAD": "",
    ".gitignore": "*.pem",
    ".env": "KEY=1",
    "key.pem": "",
    "evals/eval.yaml": EVAL,
    "evals/cases.csv": "task,expected\na,a",
    "evals/checks.py": "import tolerance\ndef same(answer, expected): return answer == expected",
    "evals/tolerance.py": "",
    "libs/money/__init__.py": "",
    "src/shop/__init__.py": "",
    "src/shop/prompts/system.md": "",
    "src/shop/tools/__init__.py": "",
    "src/shop/tools/refund.py": "from ..orders import find",
    "src/shop/orders.py": "",
    "src/shop/unused.py": "",
    "settings.py": "",
}
ALWAYS = {"src/shop/__init__.py", "src/shop/agent.py"}
TOOLS = {"src/shop/tools/__init__.py", "src/shop/tools/refund.py", "src/shop/orders.py"}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    shell = Shell(tmp_path)
    editable = {".venv/bin/python": "", ".venv/lib/python3.9/site-packages/money.pth": f"{tmp_path}/libs\n"}
    for name, text in (TREE | editable).items():
        shell.write(name, text)

    def with_agent(source):
        shell.write("src/shop/agent.py", source)
        return load_eval(tmp_path / "evals/eval.yaml").body

    return with_agent


@pytest.mark.parametrize(
    ("source", "more"),
    [
        ("import json, numpy", set()),
        ("def answer(task):\n    from .tools import refund", TOOLS),
        ("import settings, money", {"settings.py", "money/__init__.py"}),
        ("from shop.tools import (\n    refund,\n)\ntype Reply[T] = ??", TOOLS),
        ("import importlib\nimportlib.import_module(f'shop.tools.{name}')", TOOLS | {"src/shop/unused.py"}),
        ("open(here / 'prompts' / f'{name}.md')", {"src/shop/prompts/system.md"}),
        ("names = ['.env', 'key.pem', 'cases.csv', 'eval.yaml', 'checks.py', 'evals', '/', '..', '']", set()),
    ],
    ids=["libraries", "late import", "other roots", "newer syntax", "import by name", "data", "private"],
)
def test_the_files_are_what_it_imports_and_names(load, source, more):
    assert {file.path for file in load(source).harness.files} == ALWAYS | more


def test_a_graders_modules_are_in_its_config(load):
    [grader] = load("").graders
    assert set(grader.config["files"]) == {"checks.py", "tolerance.py"}


def test_a_new_user_gets_from_init_to_a_gate_that_replays_the_baseline(shell):
    shell.run("init", "--python")
    agent = (shell.folder / "agent.py").read_text()
    shell.write("helper.py", agent)
    shell.write("agent.py", "from helper import answer")
    shell.write("eval.yaml", (shell.folder / "eval.yaml").read_text().replace('answer"', 'answer", replayable: true'))
    shell.run("baseline", "record", "eval.yaml", "--trials", 1)
    shell.write("helper.py", agent.replace("operator.mul", "operator.add"))
    assert "Gate: BLOCKED" in shell.run("run", "eval.yaml", "--baseline", "latest", expect=1).stdout

    shell.write("helper.py", "import missing_sdk")
    process = shell.start("run", "eval.yaml")
    assert process.wait() == 2
    assert process.log.read_text().count("cannot be imported") == 1


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_killed_run_leaves_no_worker_and_resumes_with_the_code_that_it_began_with(shell, tmp_path):
    source = f"""
import os, time
def answer(task):
    os.makedirs(os.path.join({str(tmp_path / "started")!r}, f"{{os.getpid()}} {{os.getppid()}}"))
    while not os.path.exists({str(tmp_path / "go")!r}):
        time.sleep(0.02)
    return task
"""
    shell.write("agent.py", source)
    harness = {"python": "agent:answer", "interpreter": sys.executable}
    cases = [{"task": "a", "expected": "a"}]
    shell.write("eval.yaml", {"dataset": {"cases": cases}, "harness": harness, "graders": [{"id": "answer-match"}]})
    running = shell.start("run", "eval.yaml")
    [started] = until(lambda: list(tmp_path.glob("started/*")))
    processes = [psutil.Process(int(pid)) for pid in started.name.split()]
    running.kill()
    until(lambda: not any(map(is_running, processes)))
    shell.write("agent.py", "def answer(task): return 'edited'")
    (tmp_path / "go").touch()
    assert shell.json("resume")["casePass"] == {"pass": 1, "total": 1}
