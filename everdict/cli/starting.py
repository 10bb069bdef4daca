import shlex
from importlib.resources import files
from pathlib import Path

from everdict.core.terminal import say
from everdict.errors import BadRequest, Conflict, listed

_STARTER = ("eval.yaml", "cases.csv", "agent.py")


def write_starter(folder: Path, *, python: bool = False) -> None:
    starter = files("everdict.cli") / "starter"
    sources = {name: starter / name for name in _STARTER}
    if python:
        sources |= {name: starter / "python" / name for name in ("eval.yaml", "agent.py")}
    try:
        if taken := [name for name in _STARTER if (folder / name).exists()]:
            raise Conflict(f"{listed(taken)} would be overwritten. Give `everdict init` a new folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for name in _STARTER:
            (folder / name).write_bytes(sources[name].read_bytes())
    except OSError as error:
        raise BadRequest(f"Cannot write to {folder}: {error.strerror}.") from None
    say(f"Wrote {listed(_STARTER)}. Next:\n\n    everdict run {shlex.quote(str(folder / 'eval.yaml'))}")
