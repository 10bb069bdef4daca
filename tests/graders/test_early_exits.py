"""Code under test that ends the process with 0 has not passed."""

import sys

import pytest

from judges.graders.early_exits import guarded
from tests.support.evals import an_eval

PYTHON = f"{sys.executable} -S"
OFFLINE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PATH": f"{sys.prefix}/bin:/usr/bin:/bin"}
RIGHT = "def double(x): return 2 * x\n"
WRONG = "double = abs\n"
EXITS = [
    "import sys; sys.exit(0)",
    "import os; os._exit(0)",
    "def double(x): raise SystemExit",
    f"{WRONG}import atexit, os; atexit.register(os._exit, 0)",
]
CHECK = "from solution import double\nassert double(2) == 4\n"
CASE = """
import unittest
from solution import double
class Test(unittest.TestCase):
    def test_it(self): self.assertEqual(double(2), 4)
"""


def verdicts(api, answers, cmd, files, grader="tests-pass", solution="solution.py", **config):
    rows = [{"id": f"c{number}", "task": answer} for number, answer in enumerate(answers)]
    graders = [{"id": grader, "config": {"cmd": cmd, "files": files} | config}]
    card = api.run(an_eval(f"cp {{{{task_file}}}} {solution}; cat {solution}", rows, graders=graders))
    return [result.get("verdict") for result in card["scorecard"]["results"]]


@pytest.mark.parametrize(
    ("cmd", "check", "exits"),
    [
        (f"{PYTHON} check.py", CHECK, EXITS),
        (f"cd . && A=1 {PYTHON} -W ignore ./check.py; exit $?", CHECK + "import os; os._exit(0)", EXITS[1:2]),
        (f"{PYTHON} check.py", "{{answer}}\nimport sys\nsys.exit(double(2) != 4)", EXITS[:3]),
        (f"{PYTHON} -m unittest check", CASE, EXITS[:1]),
    ],
    ids=["script", "shell", "answer", "unittest"],
)
def test_python_must_be_ended_by_the_tests(api, cmd, check, exits):
    assert verdicts(api, [RIGHT, *exits], cmd, {"check.py": check}) == [True, *[False] * len(exits)]


def test_a_script_runs_as_it_would_by_itself(api):
    check = (
        "import pickle, sys, near\nclass A: pass\npickle.dumps(A())\nassert sys.argv == ['t/check.py', '-c', 'c0']\n"
    )
    files = {"t/check.py": check + "assert __file__.endswith('t/check.py')", "t/near.py": ""}
    assert verdicts(api, ["x"], f"{PYTHON} t/check.py -c {{{{case_id}}}}", files, "command") == [True]
    assert verdicts(api, [EXITS[0]], f"{PYTHON} solution.py", files) == [True]


@pytest.mark.parametrize(
    ("cmd", "cheats"),
    [
        ("pytest -qq", [EXITS[1], "import pytest\ndef double(x): pytest.skip()"]),
        ("PYTHONPATH=src python -m pytest", ["import pytest\ndef double(x): pytest.exit('', 0)"]),
    ],
)
def test_pytest_must_finish_and_pass_something(api, cmd, cheats):
    files = {"test_it.py": "from solution import double\ndef test_it(): assert double(2) == 4"}
    assert verdicts(api, [RIGHT, *cheats], cmd, files, env=OFFLINE) == [True, *[False] * len(cheats)]


@pytest.mark.parametrize(
    "command",
    [
        "pip install \\\n  pytest",
        "pytest --version",
        "echo 'a; pytest'",
        "cat <<END\npytest\nEND",
        "pytest-watch",
        "python a.py",
    ],
)
def test_what_runs_no_tests_is_left_as_it_is(command):
    assert guarded(command, ["check.py"]) == command
    assert guarded(f"{command}\n  uv run pytest", []).count("guard.sh") == ("<<" not in command)


def test_node_must_be_ended_by_the_tests(api, needs):
    needs("node")
    answers = ["exports.n = 4", "process.exit(0)", "process.on('exit', () => { process.exitCode = 0 })"]
    files = {"check.js": "require('assert').equal(require('./solution').n, 4); process.exit(0)"}
    assert verdicts(api, answers, "node check.js", files, solution="solution.js") == [True, False, False]
