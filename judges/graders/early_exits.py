"""Code under test runs in the tests' process, and can end it with 0 before they have checked anything.

So every Python and Node process below a grader's command inherits a hook from `guards/`, which makes it fail then.
"""

import re
import shlex
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from importlib.resources import files
from posixpath import basename

from everdict.core.ids import new_id
from runners.commands.interpreters import from_program
from runners.commands.placeholders import PLACEHOLDER
from runners.commands.scanner import Scanner
from runners.commands.strict import inserted
from runners.sandboxes.base import File, Sandbox

_FOUND_ON_PATH = ("python", "python3", "pytest", "node")
_INTERPRETER = re.compile(r"python[\d.]*|py\.?test|node")
_RESTORE = '/bin/sh "$EVERDICT_GUARDS/restore.sh" '


def install_guards(sandbox: Sandbox, hidden: Mapping[str, str], *, all_must_pass: bool = False) -> list[str]:
    """Returns the words that go before a command. `hidden` has each test file's path, with its `answer_lines`.

    With `all_must_pass`, a process whose tests fail also fails the command, even if a script drops its exit code.
    """
    # The folder is new, so that it holds nothing of the agent's.
    folder = f"{sandbox.scratch}/{new_id(20)}"
    listing = "\n".join(f"{lines} {path}" for path, lines in hidden.items())
    written = [File(f"{folder}/{name}", content) for name, content in _guards().items()]
    written.append(File(f"{folder}/hidden", listing.encode()))
    if all_must_pass:
        written.append(File(f"{folder}/all-must-pass", b""))
    for name in _FOUND_ON_PATH:
        shim = (
            f'#!/bin/sh\nEVERDICT_GUARDS={shlex.quote(folder)}\nset -- {name} "$@"\n. "$EVERDICT_GUARDS/restore.sh"\n'
        )
        written.append(File(f"{folder}/bin-{name}/{name}", shim.encode(), executable=True))
    sandbox.put(written)
    # The shell is given its name, since its messages start with that.
    return ["/bin/sh", "-c", 'EVERDICT_GUARDS=$1; shift; . "$EVERDICT_GUARDS/guard.sh"', "sh", folder]


def answer_lines(text: str, filled: Callable[[str], str]) -> str:
    """The ranges of lines where the agent's answer stands as code. After a quote it is only a string."""

    def line_at(position: int) -> int:
        return len(f"{filled(text[:position])}.".encode().splitlines())

    return ",".join(
        f"{line_at(found.start())}-{line_at(found.end())}"
        for found in PLACEHOLDER.finditer(text)
        if found[1] == "answer" and not re.search("[\"'`]", text[: found.start()].rpartition("\n")[2])
    )


@lru_cache(maxsize=1024)
def through_guards(command: str) -> str:
    """PATH does not lead to an interpreter such as `.venv/bin/python -I`, so the command itself must restore them."""
    programs = [words[0] for words in map(from_program, Scanner(command).commands) if words]
    interpreters = [word for word in programs if _INTERPRETER.fullmatch(basename(word.text))]
    # A virtual environment comes first on PATH, which matters only where PYTHONPATH is replaced too.
    if "PYTHONPATH" not in command:
        interpreters = [word for word in interpreters if word.text not in _FOUND_ON_PATH]
    return inserted(command, [(word.start, _RESTORE) for word in interpreters])


@cache
def _guards() -> dict[str, bytes]:
    return {
        file.name.removesuffix(".in"): file.read_bytes() for file in files(__package__).joinpath("guards").iterdir()
    }
