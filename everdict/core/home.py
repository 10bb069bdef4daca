"""This module finds everdict's data folder, its apps and its user on this machine."""

import getpass
import os
import secrets
import sys
import tempfile
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

from everdict.errors import BadRequest


def home_path() -> Path:
    """Returns the data folder, for code that must not load the settings."""
    return Path(os.environ.get("EVERDICT_HOME", "").strip() or ".everdict").expanduser().absolute()


def prepare_home(path: Path) -> Path:
    home = path.expanduser().absolute()
    ignore_file = home / ".gitignore"
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A folder that already holds the user's own files must not vanish from git. A full disk leaves this one empty.
        if all(entry == ignore_file and not entry.stat().st_size for entry in home.iterdir()):
            ignore_file.write_text("*\n")
    except OSError as error:
        raise BadRequest(f"Cannot use {home} as the data folder (EVERDICT_HOME): {error.strerror}.") from error
    return home


def stored_secret_key(home: Path) -> str:
    path = home / "secret.key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            # Linking fails if the name exists, so processes that start together agree on one key.
            os.link(draft.name, path)
    return path.read_text()


def expose_apps() -> None:
    """Makes `config`, `scorecards` and the other apps importable, ahead of the user's modules of those names."""
    folder = str(_apps_folder())
    if sys.path[:1] != [folder]:
        sys.path.insert(0, folder)


def import_apps(*names: str) -> None:
    """Imports these apps alone, so that a user's program keeps its path, and with it its own `config`."""
    folder = _apps_folder()
    for name in names:
        if name not in sys.modules:
            spec = PathFinder.find_spec(name, [str(folder)])
            assert spec and spec.loader
            sys.modules[name] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        file = getattr(sys.modules[name], "__file__", None)
        if file is None or Path(file).resolve().parent != (folder / name).resolve():
            raise ImportError(
                f"everdict.plugins needs a package called {name!r}, but {file or 'a folder'} has taken that name. "
                "Rename it, or import the plug-in only through an eval."
            )


def _apps_folder() -> Path:
    """The wheel keeps the apps inside this package, to install no other top-level name. A checkout has them beside."""
    package = Path(__file__).parents[1]
    return package / "_apps" if (package / "_apps").is_dir() else package.parent


def local_user() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "local"
