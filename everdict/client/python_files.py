"""This module finds the files that a Python function needs: its modules in the user's tree, and the data they name."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from everdict.client.local_files import LocalFiles
from everdict.core.python_sources import Source, source_files, virtual_environment
from everdict.errors import BadRequest, TooLarge

if TYPE_CHECKING:
    from everdict.client.git_ignores import GitIgnores

_LONGEST_PATH = 200
_MOST_DATA_BYTES = 16 * 2**20
_PATH_IN_A_FINDER = re.compile(r"'([\w.]+)': '(/[^']+)'")


def files_of_function(
    target: str, local: LocalFiles, interpreter: str | None, private: Collection[Path]
) -> dict[str, Path]:
    """Returns them by their path in the sandbox. There are none for a module among the interpreter's packages."""
    folder = Path(os.path.abspath(local.folder))
    top = _top_of_tree(folder)
    roots = list(dict.fromkeys([folder, folder / "src", top, top / "src", *_editable_roots(folder, top, interpreter)]))
    sources = source_files(roots, target.partition(":")[0]).values()
    # The workers look in `src` too, so it stays a folder, and paths that climb out of it still lead somewhere.
    bases = {source.path: source.root.parent if source.root.name == "src" else source.root for source in sources}
    named = {pair for source in sources for pair in _paths_named_in(source, [bases[source.path], folder, top])}
    files: dict[str, Path] = {}
    if named:
        from everdict.client.git_ignores import GitIgnores

        git = GitIgnores()
        for base, place in sorted(named):
            paths = _data_at(place, base, private, git, local.ignored)
            files |= {path.relative_to(base).as_posix(): path for path in paths}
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


def _paths_named_in(source: Source, bases: list[Path]) -> Iterator[tuple[Path, Path]]:
    """Yields each file or folder that a string in the module names, after the folder that it would be sent from."""
    starts = {each: bases[0] for each in source.path.parents if each.is_relative_to(bases[0])}
    starts |= {base: base for base in bases if base not in starts}
    for text in sorted(source.texts):
        if not 0 < len(text) <= _LONGEST_PATH or "\n" in text:
            continue
        for start, base in starts.items():
            named = Path(os.path.normpath(start / text.lstrip("/")))
            if named == start or not named.is_relative_to(base) or not os.path.exists(named):
                continue
            is_hidden = any(part.startswith(".") for part in named.relative_to(base).parts)
            is_code = named in source.path.parents or os.path.exists(named / "__init__.py")
            if not (is_hidden or is_code):
                yield base, named


def _data_at(named: Path, base: Path, private: Collection[Path], git: "GitIgnores", ignored: set[Path]) -> list[Path]:
    """As with a folder in `files`, this leaves out what git ignores, and what holds the answers."""
    if git.ignores(named, base):
        ignored.add(named)
        return []
    if named.is_file():
        return [] if named.resolve() in private else [named]
    with suppress(BadRequest, TooLarge):
        paths = list(LocalFiles(base).matching(named.relative_to(base).as_posix(), "", private).values())
        # A word may name a large folder by chance. If the agent does need it, `files` can name it.
        if sum(path.stat().st_size for path in paths) <= _MOST_DATA_BYTES:
            return paths
    return []
