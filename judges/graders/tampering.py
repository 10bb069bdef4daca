"""Code under test runs in the tests' process, and can end it with 0 before they have checked anything.

So every Python and Node process below a grader's command inherits a hook from `guards/`, which makes it fail then.
"""

import configparser
import re
import shlex
import tomllib
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from importlib.resources import files
from posixpath import basename
from typing import Any

from everdict.core import limits
from everdict.core.ids import new_id
from runners.commands.interpreters import from_program
from runners.commands.placeholders import PLACEHOLDER
from runners.commands.scanner import scan
from runners.commands.strict import inserted
from runners.failures import TrialError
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
    programs = [words[0] for words in map(from_program, scan(command).commands) if words]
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


_HOOKS = ["conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "sitecustomize.py"]
_HOOKS += ["usercustomize.py", "pytest.py", "unittest.py", "pytest.pyc", "unittest.pyc", "entry_points.txt"]
# A task may well ask for changes to these, so only their pytest settings count.
_SHARED = ["pyproject.toml", "setup.cfg", "tox.ini"]
_FIND = shlex.split("find . ( -name .git -o -name node_modules -o -name site-packages ) -prune")
_FIND += ["-o", "(", *(word for name in _HOOKS + _SHARED for word in ("-name", name, "-o"))]
_FIND += ["-path", "./pytest/*.py", "-o", "-path", "./unittest/*.py", ")", "-print"]


def find_hooks(sandbox: Sandbox) -> dict[str, bytes]:
    found = sandbox.run(_FIND, {}, 120)
    if found.stdout_cut or found.code > 1:
        raise TrialError("DRIVER_PROVISION_FAILED", "Cannot list the test runner's hook files.", found.stderr)
    return {path[2:]: sandbox.get(path, limits.CASE_BYTES) or b"" for path in found.stdout.splitlines()}


def restore_hooks(sandbox: Sandbox, seeded: dict[str, bytes]) -> list[str]:
    """Puts the hooks back as they were before the agent ran, and names those that it had touched."""
    present = find_hooks(sandbox)
    touched = [path for path in sorted(seeded | present) if _hook(path, seeded) != _hook(path, present)]
    if planted := [path for path in touched if path not in seeded]:
        sandbox.run(["rm", "-rf", "--", *planted], {}, 120)
    sandbox.put(File(path, seeded[path]) for path in touched if path in seeded)
    return touched


def _hook(path: str, files: dict[str, bytes]) -> Any:
    content = files.get(path)
    if content is None or path.rpartition("/")[2] not in _SHARED:
        return content
    try:
        if path.endswith(".toml"):
            return tomllib.loads(content.decode()).get("tool", {}).get("pytest") if content else content
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(content.decode())
        settings = {name: dict(parser[name]) for name in parser.sections() if re.fullmatch("(tool:)?pytest", name)}
        return settings or (None if content else content)
    except (ValueError, AttributeError, configparser.Error):
        return content
