"""Loads a grader that is not everdict's own, with a digest of the very code that was loaded."""

import hashlib
import importlib
import re
import sys
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_snake

from everdict.core.digests import content_digest
from everdict.core.python_sources import source_files
from everdict.errors import BadRequest, Forbidden
from everdict.plugins import GRADERS
from judges.graders.base import Grader

_TARGET = re.compile(r"\w+(\.\w+)*:\w+")
_lock = threading.Lock()
_imported: dict[str, str] = {}
_eval_folder: list[str] = []


def load_outside(kind: str, folder: str | None) -> tuple[type[Grader], str]:
    """Returns the class and the digest of its source. `kind` is an entry point's name, or `MODULE:CLASS`."""
    named = _TARGET.fullmatch(kind)
    if named and not GRADERS.may_import:
        raise Forbidden(
            f"A server imports no module for an eval, so it cannot use the grader {kind}. Install it on the server "
            "and the workers with an entry point in everdict.graders, and name it by that."
        )
    target = kind if named else GRADERS.target(kind)
    module = target.partition(":")[0]
    with _lock:
        if named:
            _enter(folder)
        importlib.invalidate_caches()
        beside = _source_files(Path(folder), module, "") if named and folder else {}
        files = beside or _installed_files(module)
        hashes = {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()}
        _require_free_names(beside)
        # A process that lives long, such as the Python client's, must not run old code under a new digest.
        if any(_imported.get(name, digest) != digest for name, digest in hashes.items()):
            _forget_modules()
        _imported.update(hashes)
        # Python would trust its compiled copy after an edit that keeps a file's size and second.
        earlier, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            found = GRADERS.load(target)
        finally:
            sys.dont_write_bytecode = earlier
    if not files:
        raise BadRequest(f"The grader {kind} has no Python source file, so a scorecard cannot seal it.")
    facts: dict[str, Any] = {"kind": kind, "__doc__": found.__doc__, "__module__": found.__module__}
    facts["default_metric"] = getattr(found, "default_metric", to_snake(found.__name__))
    return type(found.__name__, (found,), facts), content_digest([target, hashes])


def _installed_files(module: str) -> dict[str, Path]:
    """Of an installed grader, only its own package counts, and not the libraries that it uses."""
    package = module.partition(".")[0]
    places = _places_of(package)
    return {name: path for place in places for name, path in _source_files(place.parent, module, package).items()}


def _places_of(package: str) -> list[Path]:
    """Returns the folders or the file that Python imports under a top-level name."""
    spec = find_spec(package)
    if spec is None:
        return []
    if spec.submodule_search_locations:
        return [Path(place) for place in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec.origin else []


def _source_files(root: Path, module: str, package: str) -> dict[str, Path]:
    return {name: source.path for name, source in source_files([root], module, package).items()}


def _forget_modules() -> None:
    for name in _imported:
        sys.modules.pop(name, None)
    _imported.clear()


def _enter(folder: str | None) -> None:
    """The folder goes last on the path, so that no file of the user's takes the place of a module of everdict's."""
    if folder in _eval_folder:
        return
    if _eval_folder:
        sys.path.remove(_eval_folder.pop())
        _forget_modules()
    if folder and folder not in sys.path:
        _eval_folder.append(folder)
        sys.path.append(folder)


def _require_free_names(files: dict[str, Path]) -> None:
    for name, path in files.items():
        top = name.partition(".")[0]
        if not any(path.resolve().is_relative_to(place.resolve()) for place in _places_of(top)):
            raise BadRequest(f"The grader needs {path}, but another module is already called {top!r}. Rename yours.")
