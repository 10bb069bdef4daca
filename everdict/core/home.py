"""This module finds everdict's data folder, its apps and its user on this machine."""

import getpass
import os
import secrets
import sys
import tempfile
from contextlib import suppress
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
    """Makes `config`, `scorecards` and the other apps importable, ahead of any module of the user's with such a name.

    The wheel keeps them inside this package, so as to install no other top-level name. A checkout has them beside it.
    """
    package = Path(__file__).parents[1]
    folder = package / "_apps" if (package / "_apps").is_dir() else package.parent
    if sys.path[:1] != [str(folder)]:
        sys.path.insert(0, str(folder))


def local_user() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "local"
