"""Code under test runs in the tests' process, and can end it with 0 before they have checked anything.

So the runners that a command starts get a hook from `guards/`, which tells their own end from that.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from posixpath import basename

from runners.commands.programs import from_program
from runners.commands.scanner import Scanner, Word
from runners.sandboxes.base import File

_GUARDS = '"$EVERDICT_GUARDS"'
_LAUNCH, _PRELOAD = f"{_GUARDS}/launch.py", f"--require {_GUARDS}/preload.cjs"
_PYTHON = r"python[\d.]*"
_SHEBANG = re.compile(rf"#! ?((?:\S*/env +|\S*/)(?:({_PYTHON})|node))[ \t]*\r?\n")
_PYTHON_OPTION = re.compile(r"-[bBdEIOPqsSu]+|-[WX].*")
_ONLY_ASKS = {"--version", "-V", "--help", "-h", "--co", "--collect-only"}

_Insertion = tuple[int, str]


def guarded(command: str, hidden: Mapping[str, str]) -> str:
    """A script is guarded only if it is hidden. Any other may be the agent's program, which can exit as it likes."""
    scripts = {basename(path): text for path, text in hidden.items()}
    programs = filter(None, map(from_program, Scanner(command).commands))
    for at, text in sorted((found for words in programs for found in _insertions(words, scripts)), reverse=True):
        command = command[:at] + text + command[at:]
    return command


def _insertions(words: list[Word], scripts: dict[str, str]) -> Iterator[_Insertion]:
    program, *arguments = words
    name, texts = basename(program.text), [word.text for word in arguments]

    def before(kind: str, more: str = "") -> _Insertion:
        return program.start, f"/bin/sh {_GUARDS}/guard.sh {kind} {more}"

    def may_be_hidden(path: str) -> bool:
        """The hook itself tells, where only the run will give the name."""
        return basename(path) in scripts or (bool(scripts) and bool(re.search(r"[\0$*]", basename(path))))

    if name in ("pytest", "py.test") and _ONLY_ASKS.isdisjoint(texts):
        yield from (before("pytest"), (program.end, " -p everdict_pytest"))
    elif re.fullmatch(_PYTHON, name) and (operands := _after_options(arguments)):
        first, second, *_ = (*(word.text for word in operands), "")
        module = second if first == "-m" else None
        runs_tests = module in ("pytest", "unittest") and _ONLY_ASKS.isdisjoint(texts)
        if runs_tests or (not first.startswith("-") and may_be_hidden(first)):
            yield from (before("pytest" if module == "pytest" else "python"), (operands[0].start, f"{_LAUNCH} "))
    elif name == "node" and {"-e", "-p", "--eval", "--print"}.isdisjoint(texts):
        script = next((text for text in texts if not text.startswith("-")), "")
        if "--test" in texts or may_be_hidden(script):
            yield from (before("node"), (program.end, f" {_PRELOAD}"))
    elif "/" in program.text and (shebang := _SHEBANG.match(scripts.get(name, ""))):
        yield (
            before("python", f"{shebang[1]} {_LAUNCH} ") if shebang[2] else before("node", f"{shebang[1]} {_PRELOAD} ")
        )


def _after_options(arguments: list[Word]) -> list[Word]:
    at = 0
    while at < len(arguments) and _PYTHON_OPTION.fullmatch(arguments[at].text):
        at += 2 if arguments[at].text in ("-W", "-X") else 1
    return arguments[at:]


@cache
def _guards() -> dict[str, bytes]:
    return {
        file.name.removesuffix(".in"): file.read_bytes() for file in files(__package__).joinpath("guards").iterdir()
    }


def guard_files(command: str, folder: str) -> list[File]:
    """Those that a guarded command needs."""
    named = command.replace("guard.sh pytest", "guard.sh everdict_pytest")
    return [File(f"{folder}/{name}", text) for name, text in _guards().items() if name.partition(".")[0] in named]
