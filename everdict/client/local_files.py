"""This module finds the files beside an eval file: those to send, and those that a command names without sending."""

import glob
import hashlib
import io
import os
import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

from everdict.core import limits
from everdict.core.text import text_of
from everdict.errors import BadRequest, TooLarge, suggest

_NEVER_SWEPT_UP = {"__pycache__", "node_modules"}
_WILDCARD = re.compile(r"[*?[]")


class LocalFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.uploads: dict[str, Path] = {}
        self.sent: set[Path] = set()
        self.datasets: set[Path] = set()
        self.ignored: set[Path] = set()

    def existing(self, name: str, where: str) -> Path:
        path = self.folder / os.path.expanduser(name)
        if not os.path.isfile(path):
            siblings = os.listdir(path.parent) if os.path.isdir(path.parent) else []
            advice = f" {suggest(path.name, siblings)}" if siblings else ""
            raise BadRequest(f"{where}: there is no file {path}.{advice}")
        return path

    def upload(self, path: Path, name: str) -> dict[str, Any]:
        """Notes the file for upload, and returns it as a request names it."""
        with opened(path) as file:
            if path.stat().st_size > limits.BLOB_BYTES:
                raise TooLarge(f"{path} is over the limit of {limits.in_mib(limits.BLOB_BYTES)} for one file.")
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self.uploads[digest] = path
        self.sent.add(path)
        return {"path": name, "blob": digest, "executable": bool(path.stat().st_mode & 0o100)}

    def matching(self, pattern: str, where: str, private: Collection[Path] = ()) -> dict[str, Path]:
        """Returns files by their path in the sandbox. A glob or folder omits hidden, git-ignored and `private` ones."""
        relative = Path(os.path.normpath(pattern))
        if relative.is_absolute() or ".." in relative.parts:
            raise BadRequest(f"{where}: {pattern!r} is outside the eval file's folder. Move it there, or link to it.")
        if (self.folder / relative).is_file() or not (_WILDCARD.search(pattern) or (self.folder / relative).is_dir()):
            return {relative.as_posix(): self.existing(pattern, where)}
        from everdict.client.git_ignores import GitIgnores

        git, found, ignored = GitIgnores(), {}, set()
        named = self.folder.joinpath(*takewhile(lambda part: not _WILDCARD.search(part), relative.parts))
        if (self.folder / relative).is_dir():
            named = self.folder / relative
        real = named.resolve()
        for path in self._swept_up(relative):
            if git.ignores(real / path.relative_to(named), real):
                ignored.add(path)
            elif path.resolve() not in private:
                found[path.relative_to(self.folder).as_posix()] = path
            if len(found) > limits.HARNESS_FILES:
                raise TooLarge(f"{where}: {pattern!r} matches more than {limits.HARNESS_FILES:,} files.")
        if ignored and not found:
            raise BadRequest(
                f"{where}: git ignores all that {pattern!r} matches. Name each file that you mean to send."
            )
        if not found:
            raise BadRequest(f"{where}: {pattern!r} matches no file in {self.folder}.")
        self.ignored |= ignored
        return found

    def _swept_up(self, pattern: Path) -> Iterator[Path]:
        home = Path(os.environ.get("EVERDICT_HOME") or ".everdict").resolve()
        is_folder = (self.folder / pattern).is_dir()
        matches = [str(pattern)] if is_folder else glob.iglob(str(pattern), root_dir=self.folder, recursive=True)
        for match in matches:
            inside = glob.iglob(f"{glob.escape(match)}/**", root_dir=self.folder, recursive=True)
            names = inside if (self.folder / match).is_dir() else [match]
            for name in names:
                path = self.folder / name
                unwanted = _NEVER_SWEPT_UP.difference(pattern.parts).intersection(Path(name).parts)
                if path.is_file() and not unwanted and not path.resolve().is_relative_to(home):
                    yield path

    def require_sent(self, command: str, sent: Collection[str], where: str, setting: str) -> None:
        for name in _names_in(command):
            if name not in sent and not name.startswith(("/", "..")) and os.path.isfile(self.folder / name):
                raise BadRequest(
                    f"{where} names {name}, which is beside the eval file but will not be in the sandbox. "
                    f"Add it to {setting}."
                )


def _names_in(command: str) -> Iterator[str]:
    """Yields the words that may be files for the command to read. The server reports one that cannot be split."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    written: set[str] = set()
    previous = ""
    try:
        for word in words:
            name = os.path.normpath(word.partition("=")[2] or word if word.startswith("-") else word or ".")
            if previous.endswith(">"):
                written.add(name)
            elif previous == "-m":
                yield name.replace(".", "/") + ".py"
            elif name not in written and ("." in name or "/" in word):
                yield name
            previous = word
    except ValueError:
        return


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise BadRequest(f"Cannot read {path}: {error.strerror or error}.") from None


def read_text(path: Path) -> str:
    with opened(path) as file:
        # A pipe has no size to ask for.
        content = file.read(limits.BODY_BYTES + 1)
    if len(content) > limits.BODY_BYTES:
        raise TooLarge(f"{path} is over the limit of {limits.in_mib(limits.BODY_BYTES)}.")
    return text_of(content, path)
