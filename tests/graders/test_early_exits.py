"""Code under test that ends the process with 0 has not passed."""

import sys

import pytest

from tests.support.evals import an_eval

PYTHON = f"{sys.executable} -S"
OFFLINE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PATH": f"{sys.prefix}/bin:/usr/bin:/bin"}
SYSTEM = {"PATH": "/usr/bin:/bin"}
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
        (f'if A="b c" timeout -k 1 60 {PYTHON} "check.py"; then :; else exit 1; fi', CHECK, EXITS[1:2]),
        (f"# don't\ncd . && \\\n {{ env S=check.py sh -c :; S=check; {PYTHON} $S.py; }}", CHECK, EXITS[1:2]),
        ("./check.py", f"#!{sys.executable}\n{CHECK}", EXITS[1:2]),
    ],
    ids=["script", "shell", "answer", "unittest", "wrapped", "unknown name", "shebang"],
)
def test_python_must_be_ended_by_the_tests(api, cmd, check, exits):
    assert verdicts(api, [RIGHT, *exits], cmd, {"check.py": check}) == [True, *[False] * len(exits)]


def test_an_answer_in_a_string_is_not_the_agents_code(api):
    files = {"check.py": 'import sys; sys.exit("{{answer}}" != "42")\nprint("{{answer}}")'}
    assert verdicts(api, ["42", "41"], f"{PYTHON} check.py", files) == [True, False]


def test_unittest_must_find_a_test(api):
    assert verdicts(api, [WRONG], f"{PYTHON} -m unittest", {"no_package/test_it.py": CASE}) == [False]


def test_a_script_runs_as_it_would_by_itself(api):
    check = (
        "import pickle, sys, near\nclass A: pass\npickle.dumps(A())\nassert sys.argv == ['t/check.py', '-c', 'c0']\n"
    )
    files = {"t/check.py": check + "assert __file__.endswith('t/check.py')", "t/near.py": ""}
    assert verdicts(api, ["x"], f"{PYTHON} t/check.py -c {{{{case_id}}}}", files, "command") == [True]
    for cmd in (f"{PYTHON} solution.py", f"S=solution; {PYTHON} $S.py"):
        assert verdicts(api, [EXITS[0]], cmd, files) == [True]


@pytest.mark.parametrize(
    ("cmd", "cheats"),
    [
        ("pytest -qq", [EXITS[1], "import pytest\ndef double(x): pytest.skip()"]),
        ("python -E -m pytest", [EXITS[1]]),
        ('PYTHONPATH="$PWD" python -m pytest', ["import pytest\ndef double(x): pytest.exit('', 0)"]),
    ],
)
def test_pytest_must_finish_and_pass_something(api, cmd, cheats):
    files = {"test_it.py": "from solution import double\ndef test_it(): assert double(2) == 4"}
    assert verdicts(api, [RIGHT, *cheats], cmd, files, env=OFFLINE) == [True, *[False] * len(cheats)]


RUNS_THE_CHECK = {
    "Makefile": "test:\n\tPYTHONPATH=. python3 check.py\n",
    "run.sh": f"{sys.executable} check.py",
    "check.py": CHECK,
}


@pytest.mark.parametrize(
    "cmd",
    [
        "make test",
        "sh run.sh",
        "bash -c 'python3 -I -c \"import sys; sys.path.append(str()); import check\"'",
        "python3 -m check",
        "bash -c 'python3 -S -m check'",
        "find . -name check.py | xargs -n 1 python3",
        "python3 -c 'import solution; assert solution.double(2) == 4'",
        "python3 - <<END\nfrom solution import double\nassert double(2) == 4\nEND",
        f"env -i PYTHONPATH=. {sys.executable} check.py",
    ],
)
def test_the_guard_is_inherited(api, needs, cmd):
    needs("make")
    assert verdicts(api, [RIGHT, EXITS[0], EXITS[2]], cmd, RUNS_THE_CHECK, env=SYSTEM) == [True, False, False]


@pytest.mark.parametrize(
    ("grader", "config"),
    [
        ("command", {"cmd": "python3 check.py && echo OK", "passPattern": "OK"}),
        ("command", {"cmd": "python3 check.py | cat && echo OK", "passPattern": "OK"}),
        ("script-score", {"cmd": "python3 check.py | cat; echo SCORE=$((!$?))"}),
        (
            "reward-file",
            {
                "cmd": "if PYTHONPATH=. python3 t/check.py | cat; then echo 1; else echo 0; fi > r/reward.txt",
                "testsDir": "t",
                "rewardDir": "r",
            },
        ),
    ],
)
def test_a_grader_that_reports_its_own_verdict_is_not_misled(api, grader, config):
    found = verdicts(api, [RIGHT, EXITS[0], WRONG], files={"check.py": CHECK}, grader=grader, env=SYSTEM, **config)
    assert found == [True, False, False]


def test_the_agents_own_program_may_exit_when_the_tests_start_it(api):
    check = (
        "import subprocess\nfor words in ['solution.py'], ['-m', 'solution'], ['-c', 'import solution as s; s.main()']:"
    )
    check += "\n    assert subprocess.check_output(['python3', *words]) == b'4\\n'"
    program = "import sys\ndef main(): print(4); sys.exit(0)\nif __name__ == '__main__': main()"
    assert verdicts(api, [program], "python3 check.py", {"check.py": check}, env=SYSTEM) == [True]


def test_an_exit_handler_cannot_undo_a_failure(api):
    assert verdicts(api, [EXITS[3]], "python3 -m check", {"check.py": CHECK}, env=SYSTEM) == [False]


def test_inline_tests_may_end_themselves(api):
    cmd = "python3 -c 'import os, solution; assert solution.double(2) == 4; os._exit(0)'"
    assert verdicts(api, [RIGHT, EXITS[1]], cmd, {}, env=SYSTEM) == [True, False]


def test_compiled_code_cannot_end_the_tests(api):
    answers = [RIGHT, "import ctypes; ctypes.CDLL(None).exit(0)"]
    assert verdicts(api, answers, "python3 check.py", {"check.py": CHECK}, env=SYSTEM) == [True, False]


def test_the_tests_own_sitecustomize_still_runs(api):
    files = {"own/sitecustomize.py": "import builtins; builtins.loaded = True", "check.py": "assert loaded"}
    assert verdicts(api, ["x"], "PYTHONPATH=own python3 check.py", files, env=SYSTEM) == [True]


@pytest.mark.parametrize("cmd", ["pytest --version", "pytest --collect-only"])
def test_pytest_may_be_only_asked(api, cmd):
    assert verdicts(api, ["x"], cmd, {"test_it.py": "def test_it(): pass"}, env=OFFLINE) == [True]


@pytest.mark.parametrize("cmd", ["npm test", "bash -c 'node check.mjs'", "node -e 'import(\"./check.mjs\") // assert'"])
def test_the_guard_is_inherited_by_node(api, needs, cmd):
    needs("npm")
    files = {
        "package.json": '{"scripts": {"test": "NODE_OPTIONS=--no-warnings node check.mjs"}}',
        "check.mjs": "import assert from 'assert'; import s from './solution.js'; assert.equal(s.n, 4)",
    }
    env = {"npm_config_update_notifier": "false"}
    assert verdicts(api, ["exports.n = 4", "process.exit(0)"], cmd, files, solution="solution.js", env=env) == [
        True,
        False,
    ]


def test_node_must_be_ended_by_the_tests(api, needs):
    needs("node")
    answers = ["exports.n = 4", "process.exit(0)", "process.on('exit', () => { process.exitCode = 0 })"]
    answers.append("process.on('uncaughtException', () => {})")
    files = {"check.js": "require('assert').equal(require('./solution').n, 4); process.exit(0)"}
    assert verdicts(api, answers, "node check.js", files, solution="solution.js") == [True, False, False, False]
    for cmd in ("node --no-warnings check.js", "node --test check.js"):
        assert verdicts(api, answers[:2], cmd, files, solution="solution.js") == [True, False]


RUN = f"{sys.executable} check.py"
DROPPED = {
    "pipe in a script": ("sh run.sh", {"run.sh": f"{RUN} | tee log"}),
    "later line": (f"sh -c '{sys.executable} -m unittest case; echo done'", {"case.py": CASE}),
    "an if that runs no tests": ("sh run.sh", {"run.sh": f"if [ -f setup ]; then . ./setup; fi\n{RUN} | tee log"}),
    "waived chore": ("mkdir out || true; sh run.sh", {"run.sh": f"{RUN}\necho 'see if it works'"}),
    "failure in a condition": (
        f"if {sys.executable} bad.py; then exit 1; fi; sh -c '{sys.executable} bad.py || :'; {RUN}",
        {"bad.py": "assert False"},
    ),
    "set +e": (f"set +e; {sys.executable} bad.py; {RUN}", {"bad.py": "assert False"}),
    "background": (f"{RUN} & wait", {}),
    "run again": ("sh run.sh", {"run.sh": f"mv solution.py kept\n{RUN}\nmv kept solution.py\n{RUN}\necho done"}),
    "expected failure": (f"sh run.sh && {RUN}", {"run.sh": f"! {sys.executable} bad.py", "bad.py": "assert False"}),
}


@pytest.mark.parametrize(("cmd", "files"), DROPPED.values(), ids=DROPPED)
def test_failed_tests_count_where_a_script_drops_their_exit_code(api, cmd, files):
    assert verdicts(api, [RIGHT, WRONG], cmd, files | {"check.py": CHECK}) == [True, False]


def test_failed_node_tests_count_behind_a_pipe_in_a_script(api, needs):
    needs("node")
    files = {"check.js": "require('assert').equal(require('./solution.js'), 4)", "run.sh": "node check.js | cat"}
    answers = ["module.exports = 4", "module.exports = 5"]
    assert verdicts(api, answers, "sh run.sh", files, solution="solution.js") == [True, False]
