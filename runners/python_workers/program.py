"""This module says how the workers' program is started, and in which interpreter."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from everdict.core.python_sources import virtual_environment
from runners.sandboxes.base import File

HOME = Path(__file__).parents[1]
"""The program's files lie under this folder, or under one of the same layout in a container."""
_PACKAGE = "everdict_worker"
# The folder leaves the path again at once, so that none of everdict's modules can stand in for one of the user's.
_START = f"""import sys
if sys.version_info < (3, 9): sys.exit("everdict needs Python 3.9 or newer, and this is " + sys.version.split()[0])
sys.path[:] = [sys.argv.pop(1)] + [folder for folder in sys.path if folder]
import {_PACKAGE}
del sys.path[0]
from {_PACKAGE}.main import main
main()"""


class Function(NamedTuple):
    """This says which function to import, and what it may be given."""

    target: str
    offered: Sequence[str]
    """It is given those of these values that it declares."""
    first: str | None = None
    """Its first parameter is given this value."""
    must_take: Mapping[str, str] = {}
    """These are the names that it must declare, each with what would go wrong otherwise."""

    def command(self, interpreter: str, home: str, mode: str, argument: str) -> list[str]:
        return [interpreter, "-c", _START, f"{home}/python_workers", mode, argument, json.dumps(self._asdict())]


@cache
def _sources() -> dict[str, bytes]:
    paths = [*HOME.glob(f"python_workers/{_PACKAGE}/*.py"), HOME / "gateway" / "hook.py"]
    return {path.relative_to(HOME).as_posix(): path.read_bytes() for path in paths}


def program_files(home: str) -> list[File]:
    """Returns the program, to be put in a container."""
    return [File(f"{home}/{name}", source) for name, source in _sources().items()]


def local_interpreter(named: str | None, root: str | None) -> str:
    """`root` is the eval's folder. On another machine than the eval's, this process's own folder stands in."""
    folder = Path(root) if root and os.path.isdir(root) else Path.cwd()
    if named:
        return str(folder / os.path.expanduser(named)) if "/" in named else named
    environment = virtual_environment(folder)
    return str(environment / "bin" / "python") if environment else "python3"
