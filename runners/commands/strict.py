"""This module makes a shell script fail when a command in it does.

`set -e` does most of that. Pipes cannot use `pipefail`: dash lacks it, it counts SIGPIPE as a failure, and it makes `!
tests | grep -q FAILED` succeed when the tests fail. So each command of a pipe reports its own exit code.
"""

import re
from collections import Counter
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from typing import Literal

from runners.commands.scanner import scan
from runners.commands.syntax import Command, Pipeline, Statement, statements_of

# A "program" stops at its first failure. So do "tests", and also where `set -e` would go on, as after `! grep`.
# A "report" prints or writes its own verdict, so it runs to its end, and only notes a pipe that misled a condition.
Strictness = Literal["program", "tests", "report"]

HIDDEN_FAILURE = "everdict: a command before the end of a pipe failed"
_STOP = (
    f'everdict_hidden() {{ echo "{HIDDEN_FAILURE} with exit code $1." >&2; return "$1"; }}; '
    "trap 'everdict_code=${everdict_code:-$?}; exit $((everdict_code ? everdict_code : 1))' USR1; set -e; "
)
_NOTE = f"everdict_hidden() {{ :; }}; trap 'trap \"echo {HIDDEN_FAILURE}. >&2\" EXIT' USR1; "

_ALWAYS_SUCCEED = ("true", ":", "echo", "printf")
_RUN_NO_TESTS = (*_ALWAYS_SUCCEED, "[", "[[", "test", "which", "cd", "mkdir", "rm", "cp", "mv", "chmod", "pip", "kill")
_JUMPS = ("exit", "return", "break", "continue", "false")
_LOOKUPS = ("-d", "-e", "-f", "-r", "-v", "-x")
_SAVES_STATUS = re.compile(r"\b(\w++)=\$(?:\?|\{\w++:?-\$\?\})")
_ONLY_PRINTS = re.compile(r"(?:^|[;\n])[ \t]*+(?:echo|printf) [^;\n|&>()`]*+(?=[;\n]|$)")
_ACTS_ON_FAILURE = re.compile(r"(?:^|[\s;&(\"'])(?:!|if|while|until|set \+e)(?=[\s;])|\|\|(?! *exit\b(?! 0))|\$\?")


def strict(text: str, strictness: Strictness) -> str:
    checks = checks_for(text, strictness)
    if not checks:
        return text if strictness == "report" else f"set -e; {text}"
    return inserted(text, checks)


def checks_for(text: str, strictness: Strictness) -> list[tuple[int, str]]:
    """Returns what to insert, and where. There is nothing if `set -e` is enough."""
    editor = _Editor(strictness, text)
    # The shell itself reports a quote that is never closed.
    with suppress(ValueError):
        editor.block(_statements_in(text), tested=False, dropped=False)
    if not editor.insertions:
        return []
    return [(0, _functions() + (_NOTE if strictness == "report" else _STOP)), *editor.insertions]


@lru_cache(maxsize=8)
def _statements_in(text: str) -> list[Statement]:
    return statements_of(scan(text).tokens)


def inserted(text: str, insertions: list[tuple[int, str]]) -> str:
    """Insertions at one position keep their order."""
    pieces, copied = [], 0
    for position, addition in sorted(insertions, key=lambda insertion: insertion[0]):
        pieces += [text[copied:position], addition]
        copied = position
    return "".join([*pieces, text[copied:]])


def discards_last_failure(script: str) -> bool:
    """Says whether a script ends as `tests || true` does, in a loop too."""
    return _discards_last_failure(_statements_in(script))


def _discards_last_failure(statements: list[Statement]) -> bool:
    if not statements:
        return False
    last = statements[-1]
    if last.operators:
        return last.operators[-1] == "||" and last.last.program in _ALWAYS_SUCCEED
    return any(_discards_last_failure(block) for role, block in last.last.blocks if role == "loop")


def may_expect_failure(script: str) -> bool:
    """Says whether a script acts on the failure of a command that may run tests, and so may be content with one."""
    if not _ACTS_ON_FAILURE.search(re.sub(r"(?m)^[ \t]*#.*", "", script)):
        return False
    try:
        statements = _statements_in(script.strip())
        # A here-document may hold another script.
        return not statements or "<<" in script or _acts_on_failure(statements, tested=False)
    except (ValueError, RecursionError):
        return True


def _acts_on_failure(statements: list[Statement], *, tested: bool) -> bool:
    for statement in statements:
        last_catch = -1
        for position, (operator, action) in enumerate(zip(statement.operators, statement.pipelines[1:], strict=True)):
            if operator == "||" and not _exits_with_failure(action):
                last_catch = position
        for position, pipeline in enumerate(statement.pipelines):
            is_tested = tested or pipeline.negated or position <= last_catch
            if any(_may_fail_on_purpose(command, tested=is_tested) for command in pipeline.commands):
                return True
    return False


def _exits_with_failure(pipeline: Pipeline) -> bool:
    words = [word.text for word in pipeline.commands[0].words]
    return words[:1] == ["exit"] and words[1:] != ["0"]


def _may_fail_on_purpose(command: Command, *, tested: bool) -> bool:
    if any(_acts_on_failure(block, tested=tested or role == "condition") for role, block in command.blocks):
        return True
    text = "".join(f"{word.text} " for word in command.words)
    if command.program in _RUN_NO_TESTS and not any(word.substitutions for word in command.words):
        return "$?" in text
    # Its words may be a script of their own, as those of `sh -c` are.
    return (tested and not command.blocks) or _ACTS_ON_FAILURE.search(text) is not None


@cache
def _functions() -> str:
    lines = [line.strip() for line in files(__package__).joinpath("strict.sh").read_text().splitlines()]
    return "".join(f"{line} " for line in lines if line and not line.startswith("#"))


class _Editor:
    """A status is `tested` if the script branches on it, and `dropped` if a later one replaces it unread."""

    def __init__(self, strictness: Strictness, text: str) -> None:
        self._strictness = strictness
        self._text = text
        self.insertions: list[tuple[int, str]] = []

    def block(self, statements: list[Statement], *, tested: bool, dropped: bool) -> None:
        for statement, following in zip(statements, [*statements[1:], None], strict=False):
            if statement.background:
                continue
            if following is None:
                self._statement(statement, tested=tested, dropped=dropped)
            elif self._reads_status(following.first):
                self._statement(statement, tested=True, dropped=False)
                # This keeps the status, and exempts the statement from `set -e`.
                self.insertions.append((statement.last.end, " && :"))
            else:
                self._statement(statement, tested=False, dropped=True)

    def _statement(self, statement: Statement, *, tested: bool, dropped: bool) -> None:
        *earlier, last = statement.pipelines
        for pipeline, operator, following in zip(earlier, statement.operators, statement.pipelines[1:], strict=True):
            is_waived = operator == "||" and following.commands[0].program in ("true", ":")
            if not is_waived:
                self._pipeline(pipeline, tested=True, dropped=False)
        # The status of a lone loop or `if` is that of the last statement in it, which is checked there.
        is_lone_compound = bool(statement.first.blocks) and statement.first is statement.last and not last.negated
        self._pipeline(last, tested=tested, dropped=dropped and is_lone_compound)
        if self._strictness == "tests" and dropped and not (is_lone_compound or _is_short_if(statement)):
            # A `||` after `eval` would turn `set -e` off for the code in it.
            check = "; (exit $?) || everdict_stop" if _is_lone_eval(statement) else " || everdict_stop"
            self.insertions.append((statement.last.end, check))

    def _pipeline(self, pipeline: Pipeline, *, tested: bool, dropped: bool) -> None:
        commands = pipeline.commands
        if len(commands) == 1 or (self._strictness == "report" and not tested):
            for command in commands:
                self._command(command, tested=tested, dropped=dropped)
            return
        # The reports travel on descriptor 8, while 7 holds the pipe's real output.
        self.insertions.append((commands[0].start, "{ { "))
        for number, command in enumerate(commands, 1):
            self.insertions.append((command.start, '{ everdict_begin; ( set "$everdict_errexit"; '))
            self._command(command, tested=False, dropped=False)
            self.insertions.append((command.end, f" ) 7>&- 8>&-; everdict_report {number} $?; }}"))
        self.insertions.append((commands[-1].end, f" >&7; }} 8>&1 | everdict_pipe {len(commands)}; }} 7>&1"))

    def _command(self, command: Command, *, tested: bool, dropped: bool) -> None:
        for tokens in (tokens for word in command.words for tokens in word.substitutions):
            statements = statements_of(tokens)
            if command.only_assigns:
                self.block(statements, tested=tested, dropped=False)
            elif statements and (len(statements) > 1 or statements[0].last.blocks):
                # Only the text that an argument's script prints is used, and `set -e` would cut that short.
                self.insertions.append((tokens[0].start, "set +e; "))
        for role, block in command.blocks:
            if role in ("condition", "function"):
                self.block(block, tested=True, dropped=False)
            else:
                self.block(block, tested=tested, dropped=dropped or role == "loop")

    def _reads_status(self, command: Command) -> bool:
        """Printing a status does not act on it, unless what is printed is the verdict."""
        if command.blocks and command.blocks[0][0] == "condition" and command.blocks[0][1]:
            return self._reads_status(command.blocks[0][1][0].first)
        if command.program == "eval":
            inner = _first_command_of_eval(command)
            return inner is not None and inner.program != "eval" and self._reads_status(inner)
        if self._strictness == "tests" and len(command.words) == 1 and _sets_a_flag(command):
            [word] = command.words
            return word.expands_status and word.text.partition("=")[0] in self._names_in_use
        acts = self._strictness == "report" or command.program not in _ALWAYS_SUCCEED
        return acts and any(word.expands_status for word in command.words)

    @cached_property
    def _names_in_use(self) -> set[str]:
        """These are the words of the script that stand somewhere other than in an `echo` or before `=$?`."""
        uses = Counter(re.findall(r"\w+", self._text))
        uses.subtract(_SAVES_STATUS.findall(self._text))
        uses.subtract(re.findall(r"\w+", " ".join(_ONLY_PRINTS.findall(self._text))))
        return {name for name, count in uses.items() if count > 0}


def _first_command_of_eval(command: Command) -> Command | None:
    try:
        statements = _statements_in(" ".join(word.text for word in command.words[1:]))
    except ValueError:
        return None
    return statements[0].first if statements else None


def _is_lone_eval(statement: Statement) -> bool:
    """Code that a program prints, as in `eval "$(pyenv init -)"`, is no test, and may not suit `set -e`."""
    command = statement.first
    is_printed = any(word.substitutions for word in command.words)
    return command is statement.last and command.program == "eval" and not is_printed


def _is_short_if(statement: Statement) -> bool:
    """In `grep -q secret log && exit 1` and in `[ -f setup ] && . ./setup`, the left side is no test."""
    if statement.operators[-1:] != ["&&"]:
        return False
    condition = [word.text for word in statement.first.words if word.text != "!"]
    if statement.first.program in ("[", "[[", "test", "command") and any(word in _LOOKUPS for word in condition[1:2]):
        return True
    actions = [inner.last for _, block in statement.last.blocks for inner in block] or [statement.last]
    return any(_sets_a_flag(action) or action.program in _JUMPS for action in actions)


def _sets_a_flag(command: Command) -> bool:
    return command.only_assigns and not any(word.substitutions for word in command.words)
