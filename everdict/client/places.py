"""Where an eval file is, in words that are the same in every checkout."""

import os
from pathlib import Path

from everdict.core.text import storable


def place_of(eval_file: Path) -> str:
    """The path from the top of its repository. Outside one, the folder that holds everdict's data is the top."""
    path = eval_file.resolve()
    tops = [folder for folder in path.parents if (folder / ".git").exists()]
    tops.append(Path(os.environ.get("EVERDICT_HOME") or ".everdict").resolve().parent)
    return storable(str(path.relative_to(tops[0]) if path.is_relative_to(tops[0]) else path))


def folder_of(eval_file: Path) -> str:
    return Path(place_of(eval_file)).parent.as_posix()
