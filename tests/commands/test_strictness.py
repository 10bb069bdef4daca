"""A command that fails makes its script fail, in each shell that /bin/sh may be."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runners.commands.strict import HIDDEN_FAILURE, strict
from runners.commands.template import command_template
from tests.support.evals import an_eval

SHELLS = {"dash": ["dash"], "bash": ["bash", "--posix"], "ash": ["busybox", "ash"]}
TESTS = 'if [ "$WRONG" ]; then echo FAILED; exit 75; fi; echo passed'


@pytest.fixture(params=SHELLS)
def run(request, needs, tmp_path):
    shell = SHELLS[request.param]
    needs(shell[0])
    (tmp_path / "tests").write_text(f"#!/bin/sh\n{TESTS}")
    (tmp_path / "tests").chmod(0o755)

    def run(text, wrong="", strictness="tests"):
        argv = command_template(text, "cmd", strictness).argv({"task": "a b", "trial": "1"}.__getitem__)
        variables = {"PATH": f"{tmp_path}:/usr/bin:/bin", "WRONG": wrong}
        return subprocess.run([*shell, *argv[1:]], env=variables, cwd=tmp_path, capture_output=True, text=True)

    return run


LINES = [
    "tests\necho done",
    "tests # exit\ntrue",
    'tests; echo "exit code $?"',
    "tests && echo ok\ntrue",
    "! tests | grep FAILED\ntrue",
    "(tests; true) && echo ok",
    "((tests); true); true",
    "check() { tests; true; }\ncheck || exit 1",
    "tests\nbash -c 'cd .; true | cat'",
    "tests\nsh -c 'true; exit $?'",
    "tests\nout=$(bash -c 'cd .; true')",
    'bash -c "cd .; tests"\nbash -c "cd .; true"',
    "eval 'tests; echo done'; true",
    "eval 'tests; echo done'",
    "(eval tests; true) && echo ok",
    'code="tests && echo lint"; bash -c "$code; echo done"',
    "bash <<EOF\ntests\nexit $?\nEOF",
    'tests; code=$?; echo "code=$code"',
    "tests; eval 'echo $?'",
    "tests; eval 'true; exit $?'",
    "tests; eval 'true; code=$?'; exit $code",
    "tests; code=${unset:-$?}; echo done",
    'if false; then true; eval "\'"; fi; tests && echo ok; true',
    "if true; then ! tests | grep -q FAILED; fi; true",
]
LOOPS = [
    "for file in tests true; do $file; done",
    "for file in tests true\ndo\n  $file && echo ok\ndone",
    "for file in tests true; do $file; done | tee log",
    "for file in tests true; do $file; done && echo ok",
    "printf 'tests\\ntrue\\n' | while read -r file; do $file; done",
    "for file in tests true; do case $file in t*|x) $file ;; esac; done",
]
PIPES = [
    "tests | sed s/a/b/",
    "tests 2>&1 | grep -v exit",
    "tests | cat | tail -1 > log",
    "tests | tee log && echo ok",
    "tests | tee log || exit 1",
    "tests | tee log; code=$?; exit $code",
    "if ! tests | tee log; then exit 1; fi",
    'out=$(tests | tail -1); echo "$out"',
    "{ seq 100000; tests; } | head -1",
    "cat <<END | sh |\ntests\nEND\ncat",
    "exec tests {{task}} | cat",
]
CONDITIONS = [
    "! tests | grep -q FAILED",
    "! (tests | grep -q FAILED)",
    "failed() { tests | grep -q FAILED; }; ! failed",
    "if tests | grep -q FAILED; then exit 1; fi",
    "tests | grep -q FAILED && exit 1; true",
    "tests | grep -q FAILED || exit 0; exit 1",
    'test "$(tests | grep -c FAILED)" = 0',
]


INNER_SHELLS = [
    "true; bash -c 'test -z \"$1\" || exit 1; {}' sh ''",
    'true; sh -ec "{}"',
    "bash <<'EOF'\n{}\nEOF",
    "env A=1 sh -s <<EOF\n{}\nEOF",
    "bash -o nounset <<'EOF' > log 2>&1\n{}\nEOF",
    "cat <<'EOF' | bash\n{}\nEOF",
    "true; bash -c 'echo '\\''a'\\''; {}'",
    "true; bash -c 'sh -c \"{}\"'",
    "bash >log -c '{}'",
    "bash 2>&1 +x -c '{}'",
    "bash -c '{}; echo '\"$HOME\"",
    "bash -c '{}; echo '{{{{trial}}}}",
    'bash -c "echo \\"$(echo "a b")\\"; {}"',
    "cat - <<'EOF' |  bash >  log\n{}\nEOF",
    "cat <<'EOF' |\n{}\nEOF\nbash",
    "bash +x /dev/stdin <<'EOF'\n{}\nEOF",
    "echo '{}' | bash",
    'bash -c "$UNSET\n{}\necho \\"ok\\""',
]


@pytest.mark.parametrize("inner_shell", INNER_SHELLS)
def test_code_for_an_inner_shell_is_as_strict(run, inner_shell):
    for script in ("tests\necho done", "tests | cat", "! tests | grep -q FAILED", "tests $PATH && echo ok; true"):
        assert run(inner_shell.format(script)).returncode == 0, script
        assert run(inner_shell.format(script), wrong="1").returncode != 0, script


@pytest.mark.parametrize(("answer", "passes"), [("42", True), ("41", False)])
def test_a_lone_inner_shell_is_strict_and_keeps_its_arguments(answer, passes):
    argv = command_template("bash -c 'test $0 = 42 | cat' {{answer}}", "cmd", "tests").argv({"answer": answer}.get)
    assert (subprocess.run(argv, capture_output=True).returncode == 0) is passes


def test_a_here_document_that_is_no_code_stays_as_written(run):
    assert run("cat <<EOF\na | b\nEOF\nsh -c cat <<EOF\nc; d\nEOF").stdout == "a | b\nc; d\n"


def test_a_failing_test_fails_and_a_passing_one_passes(run):
    scripts = LINES + LOOPS + PIPES + CONDITIONS
    found = {text: [run(text).returncode == 0, run(text, wrong="1").returncode == 0] for text in scripts}
    assert found == dict.fromkeys(scripts, [True, False])  # noqa: RUF024


def test_a_failure_that_the_script_expects_is_none(run):
    scripts = [
        "yes | head -1",
        "seq 1000000 | grep -q 1",
        "(trap '' PIPE; yes) | head -1",
        "false; test $? = 1",
        "false\nif [ $? != 1 ]; then exit 1; fi",
        "false; code=$?; [ $code = 1 ]",
        'false; test "$(($? + 1))" = 2',
        'false; test "$(echo $?)" = 1',
        "eval 'false | cat' || true; true",
        "set +e; eval 'cd .; true'; false; true",
        "false; code=${code:-$?}; [ $code = 1 ]",
        "false; eval 'code=$?'; [ $code = 1 ]",
        'false; code=$?; echo "$code"; test "$(echo $code)" = 1',
        "false || true; true",
        "false | cat || true; true",
        "{ false || true; } | cat",
        "[ -f absent ] && . ./absent\ntrue",
        "grep -q secret tests && { echo leak; exit 1; }\ntrue",
        "for try in false true; do $try && break; done",
        "set +e; false; true",
        'test "$(false; echo $?)" = 1',
        "! grep secret tests | grep -v harmless",
        "false | cat & wait",
    ]
    assert {text: run(text).returncode for text in scripts} == dict.fromkeys(scripts, 0)


def test_a_program_keeps_its_own_exit_code(run):
    scripts = [
        "tests | cat",
        "tests | grep absent",
        "tests > out\ncat out",
        "(tests | cat) && true",
        "tests | cat && :",
    ]
    assert {text: run(text, "1", "program").returncode for text in scripts} == dict.fromkeys(scripts, 75)


def test_a_pipe_prints_what_it_would_by_itself(run):
    ended = run("{ echo {{task}}; echo note >&2; } | tr a c | cat; echo end")
    assert {"out": ended.stdout, "err": ended.stderr} == {"out": "c b\nend\n", "err": "note\n"}


def test_a_report_runs_to_its_end_and_notes_a_misled_condition(run):
    assert run("tests; tests | cat; echo end", "1", "report").stderr == ""
    ended = run("tests | cat && echo OK", "1", "report")
    assert ended.stdout == "FAILED\nOK\n"
    assert HIDDEN_FAILURE in ended.stderr


FORMS = ["{0}\n{1}", "{0} && {1}", "{{ {0}; }} | {{ cat; {1}; }}", "( {0} ); {1}", "if true; then {0}; else {1}; fi"]
FORMS += ["for x in 1 2; do {0}; done; {1}", "case a in b|c) {1} ;; *) {0} ;; esac", "x=$( {0} ); {1}"]
SCRIPTS = st.recursive(
    st.sampled_from(["echo a", "echo 'b | c'", "echo done >&2", "eval $CHECK"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=6,
)


@settings(max_examples=40)
@given(SCRIPTS)
def test_a_script_prints_the_same_and_fails_exactly_if_a_command_in_it_does(text):
    def run(script, check):
        return subprocess.run(["sh", "-c", script], env={"CHECK": check}, capture_output=True, text=True)

    script = strict(text, "tests")
    passing = run(script, "true")
    assert passing.returncode == 0
    assert passing.stdout == run(text, "true").stdout
    was_reached = "reached" in run(text, "echo reached >&2").stderr
    assert bool(run(script, "false").returncode) is was_reached


def test_an_agent_behind_a_pipe_can_ask_to_be_tried_again(api):
    result = api.only_result(an_eval("sh -c 'exit 75' | cat", 1, retries=0))
    assert result["failure"]["code"] == "UPSTREAM_ERROR"
