"""This module finds what git ignores. It reads git's own files, since the images that CI runs in often have no git."""

import codecs
import io
import os
from contextlib import suppress
from pathlib import Path

from dulwich.config import ConfigFile, StackedConfig
from dulwich.ignore import IgnoreFilter, Pattern, default_user_ignore_filter_path, read_ignore_patterns
from dulwich.index import Index
from dulwich.repo import read_gitfile

_Rule = tuple[Path, Pattern]
"""A rule is a pattern, after the folder that it is relative to."""


class GitIgnores:
    def __init__(self) -> None:
        self._rules: dict[Path, list[_Rule]] = {}
        self._ignored: dict[Path, bool] = {}
        self._tracked: set[Path] = set()
        self._ignores_case: dict[Path, bool] = {}

    def ignores(self, file: Path, named: Path) -> bool:
        """`named` is a folder above the file that the user asked for, so a rule against that folder does not count."""
        for path in (file, *file.parents):
            if path == named:
                break
            if self._is_ignored(path):
                return file not in self._tracked
        return False

    def _is_ignored(self, path: Path) -> bool:
        if path not in self._ignored:
            self._ignored[path] = False
            is_folder = path.is_dir()
            for folder, pattern in self._rules_in(path.parent):
                if pattern.matches(os.fsencode(path).removeprefix(os.fsencode(folder)).lstrip(b"/"), is_folder):
                    self._ignored[path] = pattern.is_exclude
        return self._ignored[path]

    def _rules_in(self, folder: Path) -> list[_Rule]:
        """Later rules win. Outside a repository, as in an unpacked archive, .gitignore files still count."""
        if folder not in self._rules:
            if (folder / ".git").exists():
                inherited = self._open_repository(folder)
            elif folder == folder.parent:
                inherited, self._ignores_case[folder] = [], False
            else:
                inherited = self._rules_in(folder.parent)
                self._ignores_case[folder] = self._ignores_case[folder.parent]
            self._rules[folder] = inherited + self._read(folder / ".gitignore", folder)
        return self._rules[folder]

    def _open_repository(self, root: Path) -> list[_Rule]:
        """Notes the files that it tracks, and returns the rules that stand outside its .gitignore files."""
        own_folder = _git_folder(root)
        shared_folder = own_folder
        if (pointer := own_folder / "commondir").is_file():
            shared_folder = own_folder / os.fsdecode(pointer.read_bytes().strip())
        # The library refuses a whole repository for an extension that it does not know, so each file is read by itself.
        # Its errors have no common class.
        config = StackedConfig.default()
        for file in (shared_folder / "config", own_folder / "config.worktree"):
            with suppress(Exception):
                config.backends.insert(0, ConfigFile.from_path(file))
        with suppress(Exception):
            self._tracked.update(root / os.fsdecode(name) for name in Index(own_folder / "index"))
        self._ignores_case[root] = False
        with suppress(ValueError):
            self._ignores_case[root] = config.get_boolean(b"core", b"ignorecase", False)
        users_file = root / os.path.expanduser(default_user_ignore_filter_path(config))
        return self._read(users_file, root) + self._read(shared_folder / "info" / "exclude", root)

    def _read(self, file: Path, folder: Path) -> list[_Rule]:
        if not os.path.isfile(file):
            return []
        lines = io.BytesIO(file.read_bytes().removeprefix(codecs.BOM_UTF8))
        rules = IgnoreFilter(read_ignore_patterns(lines), self._ignores_case[folder], path=str(file))
        return [(folder, pattern) for pattern in rules.patterns]


def _git_folder(root: Path) -> Path:
    """In a worktree or a submodule, .git is a file that names the folder."""
    with suppress(OSError, ValueError), (root / ".git").open("rb") as file:
        return root / read_gitfile(file)
    return root / ".git"
