"""Code under test runs in the tests' process, and can end it with 0 before they have checked anything.

So the runners that a command starts get a hook from `guards/`, which tells their own end from that.
"""

import re
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from posixpath import basename

from runners.sandboxes.base import File

_GUARDS = '"$EVERDICT_GUARDS"'
_RUNNER = re.compile(
    r"""
    (?P<before> (?:^|[;&|(]|(?<!\\)\n) [\ \t]* (?:\w+=[^\s;&|'"]*\ +)*
        (?:(?:exec|(?:uv|poetry)\ run|timeout\ \w+)\ +)? )
    (?P<program> (?:[\w./-]*/)? (?:
        (?P<pytest> (?:python[\d.]* (?:\ +-[bBdOqsSu]+ | \ +-[WX]\ *\S+)* \ +-m\ +)? pytest )
            (?![^;&|\n]* \ (?:--version|--help|--co|--collect-only)(?![\w-]))
      | python[\d.]* (?:\ +-[bBdEIOPqsSu]+ | \ +-[WX]\ *\S+)*
            (?=\ +(?:-m\ +unittest|(?P<script>[\w./][\w./-]*\.py))(?![\w.-]))
      | node (?=\ +(?P<node_script>[\w./][\w./-]*\.[cm]?js)(?![\w.-]))
    )) (?=[\s;&|)]|$)
    """,
    re.VERBOSE,
)


def guarded(command: str, hidden: Collection[str]) -> str:
    """A script is guarded only if it is hidden. Any other may be the agent's program, which can exit as it likes."""
    names = set(map(basename, hidden))

    def guard(found: re.Match[str]) -> str:
        script = found["script"] or found["node_script"]
        if (script and basename(script) not in names) or _in_quotes(command[: found.end("before")]):
            return found[0]
        if found["pytest"]:
            kind, hook = "pytest", "-p everdict_pytest"
        elif found["node_script"]:
            kind, hook = "node", f"--require {_GUARDS}/preload.cjs"
        else:
            kind, hook = "python", f"{_GUARDS}/launch.py"
        return f"{found['before']}/bin/sh {_GUARDS}/guard.sh {kind} {found['program']} {hook}"

    return command if "<<" in command else _RUNNER.sub(guard, command)


def _in_quotes(start: str) -> bool:
    return bool(re.search("""['"]""", re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*" """.strip(), "", start)))


@cache
def _guards() -> dict[str, bytes]:
    return {
        file.name.removesuffix(".in"): file.read_bytes() for file in files(__package__).joinpath("guards").iterdir()
    }


def guard_files(command: str, folder: str) -> list[File]:
    """Those that a guarded command names."""
    return [File(f"{folder}/{name}", text) for name, text in _guards().items() if name.partition(".")[0] in command]
