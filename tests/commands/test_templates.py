import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from everdict.errors import BadRequest
from runners.commands.template import command_template

HOSTILE = "a  b 'c' \"d\" $HOME `id` $(id) \\n * ; {{case_id}} \\"


def output(command, task):
    argv = command_template(command, "command").argv({"task": task, "trial": "3"}.__getitem__)
    return subprocess.run(argv, capture_output=True, check=True).stdout.decode()


SPELLINGS = [
    ("printf %s {{task}}", "@"),
    ("printf %s '{{task}}'", "@"),
    ('printf %s "{{ task }}"', "@"),
    ("printf %s \"it's {{task}}\"'\"{{task}}'", "it's @\"@"),
    ('printf %s "${{task}}" \\\n  x{{task}}', "$@x@"),
    ('printf %s "\\{{task}}"', "\\@"),
    ("sh -c 'printf %s \"$0\"' {{task}}", "@"),
    ("env X={{task}} sh -c 'printf %s \"$X\"'", "@"),
]


@pytest.mark.parametrize("through_shell", ["", " && true # it's {{task}}"])
@pytest.mark.parametrize(("command", "expected"), SPELLINGS)
def test_a_value_arrives_as_literal_text(command, expected, through_shell):
    assert output(command + through_shell, HOSTILE) == expected.replace("@", HOSTILE)


@pytest.mark.parametrize(
    "command",
    [
        'printf %s "$(printf %s {{task}})"',
        "printf %s \"$(printf %s '{{task}}')\"",
        'printf %s "`printf %s {{task}}`"',
        "f() { printf %s {{task}}; }; f other",
        'X={{task}}; (printf %s "$X")',
        "cat <<'END' >/dev/null\nit's {{trial}}\nEND\nprintf %s {{task}}",
    ],
)
def test_a_value_stays_literal_in_nested_syntax(command):
    assert output(command, HOSTILE) == HOSTILE


@settings(max_examples=60)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")), st.sampled_from(SPELLINGS), st.booleans())
def test_any_value_arrives_unchanged(task, spelling, through_shell):
    assert output(spelling[0] + "; true" * through_shell, task) == task.join(spelling[1].split("@"))


@pytest.mark.parametrize(
    "command",
    [
        "sh -c 'echo {{task}}'",
        "bash >log 2>&1 +x -c 'echo {{task}}'",
        'bash -o pipefail -lc "echo {{task}}"',
        "timeout 5 /usr/bin/python3.11 -u -c 'print(\"{{task}}\")'",
        "uv run python -c {{task}}",
        "uv run --quiet python -c {{task}}",
        "find . -exec sh -c {{task}} +",
        "python -cprint\\({{task}}\\)",
        'sh -c "$(echo {{task}})"',
        "cd x && node -e 'f(`{{task}}`)'",
        "perl -ne 'print {{task}}'",
        "awk -v a=1 'BEGIN { print \"{{task}}\" }'",
        'sed "s/x/{{task}}/" file',
        "eval echo {{task}}",
        "echo $(( {{task}} + 1 ))",
        "python3 - <<END\nprint('{{task}}')\nEND",
    ],
)
def test_a_value_inside_code_is_refused(command):
    with pytest.raises(BadRequest, match=r"would run as code.*\{\{task_file\}\}"):
        command_template(command, "command")


@pytest.mark.parametrize(
    "command",
    [
        "python3 agent.py -c {{task}}",
        "python3 -m agent -c {{task}}",
        "python3 agent.py eval {{task}}",
        "agent --tool sed {{task}}",
        "my-agent --lang python -c {{task}}",
        "my-agent --shell bash -c {{task}}",
        "uv run agent.py --runtime node -e {{task}}",
        "agent -l ruby -e {{task}}",
        "python3 -c 'import sys; print(sys.argv[1])' {{task}}",
        "python3 -c 'print(open(\"{{task_file}}\").read(), {{trial}})'",
        "awk -v t={{task}} 'BEGIN { print t }'",
    ],
)
def test_a_value_beside_code_is_allowed(command):
    assert command_template(command, "command").names


@pytest.mark.parametrize("command", ["echo 'open", 'echo "open', "echo $(open", "# nothing"])
def test_broken_syntax_is_refused(command):
    with pytest.raises(BadRequest, match=r"never closed|no command"):
        command_template(command, "command")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("( " * 2000, "nested too deep"),
        ("{ " * 2000 + "a; b", "nested too deep"),
        ("a | " * 2000 + "a", "too many pipes"),
    ],
    ids=["subshells", "groups", "pipes"],
)
def test_a_command_that_could_not_be_checked_or_started_is_refused(command, cause):
    with pytest.raises(BadRequest, match=cause):
        command_template(command, "command", "tests")
