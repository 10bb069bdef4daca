"""This module finds the files that a Python function needs: its modules in the user's tree, and the data they name."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from everdict.client.local_files import LocalFiles
from everdict.core.python_sources import Source, source_files, virtual_environment
from everdict.errors import BadRequest

_LONGEST_PATH = 200
_MOST_DATA_BYTES = 16 * 2**20
_PATH_IN_A_FINDER = re.compile(r"'([\w.]+)': '(/[^']+)'")


def files_of_function(target: str, folder: Path, interpreter: str | None, private: Collection[Path]) -> dict[str, Path]:
    """Returns them by their path in the sandbox. There are none for a module among the interpreter's packages."""
    folder = Path(os.path.abspath(folder))
    top = _top_of_tree(folder)
    roots = list(dict.fromkeys([folder, folder / "src", top, top / "src", *_editable_roots(folder, top, interpreter)]))
    sources = source_files(roots, target.partition(":")[0]).values()
    # The workers look in `src` too, so it stays a folder, and paths that climb out of it still lead somewhere.
    bases = {source.path: source.root.parent if source.root.name == "src" else source.root for source in sources}
    files = {}
    for source in sources:
        for base, path in _data_named_in(source, [bases[source.path], folder, top], private):
            files[path.relative_to(base).as_posix()] = path
    return files | {path.relative_to(base).as_posix(): path for path, base in bases.items()}


def _top_of_tree(folder: Path) -> Path:
    """An image or an unpacked archive has no .git, so a project's own file marks its root there."""
    for marker in (".git", "pyproject.toml"):
        if top := next((each for each in (folder, *folder.parents) if os.path.exists(each / marker)), None):
            return top
    return folder


def _editable_roots(folder: Path, top: Path, interpreter: str | None) -> Iterator[Path]:
    """A package that is installed from the user's own tree is the user's code, and an edit to it is a new version."""
    environment = virtual_environment(folder)
    if interpreter and "/" in interpreter:
        environment = (folder / os.path.expanduser(interpreter)).parent.parent
    if environment is None:
        return
    places = []
    for packages in environment.glob("lib/python*/site-packages"):
        for file in sorted(packages.glob("*.pth")):
            places += [Path(line) for line in file.read_text(errors="replace").splitlines() if line.startswith("/")]
        for file in sorted(packages.glob("__editable__*_finder.py")):
            found = _PATH_IN_A_FINDER.findall(file.read_text(errors="replace"))
            places += [Path(path).parent for name, path in found if "." not in name]
    yield from (place for place in places if place.is_relative_to(top) and not place.is_relative_to(environment))


def _data_named_in(source: Source, bases: list[Path], private: Collection[Path]) -> Iterator[tuple[Path, Path]]:
    """Yields each file that a string in the module names, such as a prompt, after the folder that it is sent from.

    As with a folder in `files`, that leaves out hidden files, what git ignores, and what holds the answers.
    """
    from everdict.client.git_ignores import GitIgnores

    git, own_base = GitIgnores(), bases[0]
    starts = {each: own_base for each in source.path.parents if each.is_relative_to(own_base)}
    starts |= {base: base for base in bases if base not in starts}
    for text in sorted(source.texts):
        if not 0 < len(text) <= _LONGEST_PATH or "\n" in text or "\0" in text:
            continue
        for start, base in starts.items():
            named = Path(os.path.normpath(start / text.lstrip("/")))
            if named == start or not named.is_relative_to(base) or not os.path.exists(named):
                continue
            if any(part.startswith(".") for part in named.relative_to(base).parts):
                continue
            if named.is_dir() and (named in source.path.parents or (named / "__init__.py").exists()):
                continue
            paths = [path for path in _files_at(named, base, private) if not git.ignores(path, base)]
            # A word may name a large folder by chance. If the agent does need it, `files` can name it.
            if named.is_file() or sum(path.stat().st_size for path in paths) <= _MOST_DATA_BYTES:
                yield from ((base, path) for path in paths)


def _files_at(named: Path, base: Path, private: Collection[Path]) -> list[Path]:
    if named.is_file():
        return [] if named.resolve() in private else [named]
    with suppress(BadRequest):
        return list(LocalFiles(base).matching(named.relative_to(base).as_posix(), "", private).values())
    return []
