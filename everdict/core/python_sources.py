"""This module finds a user's Python code, and all that it imports from the user's folders, without running any."""

import ast
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from everdict.errors import BadRequest

_IMPORT_OR_STRING = re.compile(rb"""(?m)^[ \t]*((?:from|import) (?:[^\n(]*\([^)]*\)|.*))|("[^"\n]*"|'[^'\n]*')""")
_IMPORTS_BY_NAME = {"importlib", "pkgutil", "__import__"}


class Source(NamedTuple):
    root: Path
    """Python imports it from this folder."""
    path: Path
    texts: set[str]
    """These are the string literals in it."""


def source_files(roots: Sequence[Path], module: str, package: str = "") -> dict[str, Source]:
    """Returns the module and all that it imports from under `roots`, by name. `package` may narrow that."""
    sources: dict[str, Source] = {}
    waiting, seen = [module], {""}
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in seen or top == "everdict" or package not in ("", top):
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        if found := _find(roots, name):
            root, path = found
            nodes = list(_nodes_in(path))
            texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
            sources[name] = Source(root, path, texts)
            imported = list(_imports_in(nodes, path.parent.relative_to(root).parts))
            waiting += imported
            used = {each.partition(".")[0] for each in imported} | {n.id for n in nodes if isinstance(n, ast.Name)}
            if used & _IMPORTS_BY_NAME:
                waiting += _may_be_imported(roots, top, texts)
    return sources


def _find(roots: Sequence[Path], name: str) -> tuple[Path, Path] | None:
    for root in roots:
        stem = root.joinpath(*name.split("."))
        for path in (stem / "__init__.py", stem.with_suffix(".py")):
            if os.path.isfile(path):
                return root, path
    return None


def _nodes_in(path: Path) -> Iterator[ast.AST]:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise BadRequest(f"Cannot read {path}: {error.strerror}.") from None
    try:
        yield from ast.walk(ast.parse(source, path))
    except (SyntaxError, ValueError, RecursionError):
        # The user's Python may be newer than this one. If the file is really wrong, importing it says so.
        for found in _IMPORT_OR_STRING.finditer(source):
            with suppress(SyntaxError, ValueError):
                yield from ast.walk(ast.parse(found[1] or found[2]))


def _imports_in(nodes: list[ast.AST], package: tuple[str, ...]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) - node.level + 1] if node.level else ()
            yield from (".".join(filter(None, (*start, node.module, alias.name))) for alias in node.names)


def _may_be_imported(roots: Sequence[Path], own_package: str, texts: set[str]) -> Iterator[str]:
    """Code that imports by name may reach any module of its own package, or of one that it spells out."""
    spelt = {text.partition(":")[0].rstrip(".") for text in texts}
    for name in {own_package, *spelt}:
        if all(part.isidentifier() for part in name.split(".")):
            yield name
            for root in roots:
                folder = root.joinpath(*name.split("."))
                if os.path.isdir(folder):
                    yield from _modules_under(folder, root)


def _modules_under(folder: Path, root: Path) -> Iterator[str]:
    for path in folder.rglob("*.py"):
        parts = path.relative_to(root).with_suffix("").parts
        if all(part.isidentifier() for part in parts):
            yield ".".join(parts).removesuffix(".__init__")


def virtual_environment(folder: Path) -> Path | None:
    """Returns the active one, or else the nearest `.venv`."""
    active = [Path(os.environ["VIRTUAL_ENV"])] if os.environ.get("VIRTUAL_ENV") else []
    nearest = [each / ".venv" for each in (folder, *folder.parents)]
    return next((path for path in active + nearest if os.path.exists(path / "bin" / "python")), None)
