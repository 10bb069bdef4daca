"""This module finds the files of a folder of Harbor tasks."""

import os
from collections.abc import Iterator
from pathlib import Path

from everdict.core import limits
from everdict.errors import BadRequest, TooLarge

_MARKS = ("task.toml", "task.yaml", "instruction.md")
_PARTS = {*_MARKS, "trajectory.json", "environment", "tests", "solution"}
_LITTER = {"__pycache__", ".DS_Store"}


def task_files(folder: Path) -> dict[str, Path]:
    """Returns files by their names in a request, which start with the task's. `folder` is a task or holds tasks."""
    if not folder.is_dir():
        raise BadRequest(f"dataset.harbor: there is no folder {folder}.")
    folder = folder.resolve()
    tasks: dict[str, Path] = {}
    for task in _tasks(folder):
        if tasks.setdefault(task.name, task) != task:
            raise BadRequest(f"dataset.harbor: {tasks[task.name]} and {task} would both be the case {task.name!r}.")
    if not tasks:
        raise BadRequest(f"dataset.harbor: {folder} holds no task, which is a folder with a task.toml.")
    files = {}
    for name, task in tasks.items():
        bounds = (folder, task.resolve())
        for path in (path for part in task.iterdir() if part.name in _PARTS for path in _files(part, bounds)):
            files[f"{name}/{path.relative_to(task).as_posix()}"] = path
            if len(files) > limits.HARBOR_FILES:
                raise TooLarge(f"dataset.harbor: {folder} has more than {limits.HARBOR_FILES:,} files.")
    return files


def _tasks(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if any((folder / mark).is_file() for mark in _MARKS):
        yield folder
    elif folder.resolve() not in above:
        for child in sorted(folder.iterdir()):
            if child.is_dir() and not child.name.startswith("."):
                yield from _tasks(child, (*above, folder.resolve()))


def _files(path: Path, bounds: tuple[Path, ...], above: tuple[Path, ...] = ()) -> Iterator[Path]:
    real = Path(os.path.realpath(path))
    # Tasks come from strangers, and a link must not hand them a file of this machine.
    if not any(map(real.is_relative_to, bounds)):
        raise BadRequest(f"dataset.harbor: {path} is a link that leads out of the dataset.")
    if path.is_file():
        yield path
    elif path.is_dir() and real not in above:
        for child in path.iterdir():
            if child.name not in _LITTER:
                yield from _files(child, bounds, (*above, real))
