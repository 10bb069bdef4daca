"""What git ignores. It reads git's own files, since the images that CI runs in often have no git."""

import codecs
import io
import os
from contextlib import suppress
from pathlib import Path

from dulwich.config import StackedConfig
from dulwich.ignore import IgnoreFilter, Pattern, default_user_ignore_filter_path, read_ignore_patterns
from dulwich.repo import Repo

_Rule = tuple[Path, Pattern]
"""A pattern, after the folder that it is relative to."""


class GitIgnores:
    def __init__(self) -> None:
        self._rules: dict[Path, list[_Rule]] = {}
        self._ignored: dict[Path, bool] = {}
        self._tracked: set[Path] = set()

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
                inherited = []
            else:
                inherited = self._rules_in(folder.parent)
            self._rules[folder] = inherited + _read(folder / ".gitignore", folder)
        return self._rules[folder]

    def _open_repository(self, root: Path) -> list[_Rule]:
        """Notes the files that it tracks, and returns the rules that stand outside its .gitignore files."""
        config, git_folder = StackedConfig.default(), root / ".git"
        # The library has no common class for its errors. With a repository that it cannot read, fewer files are sent.
        with suppress(Exception), Repo(root) as repository:
            config, git_folder = repository.get_config_stack(), Path(repository.commondir())
            self._tracked.update(root / os.fsdecode(name) for name in repository.open_index())
        users_file = root / os.path.expanduser(default_user_ignore_filter_path(config))
        return _read(users_file, root) + _read(git_folder / "info" / "exclude", root)


def _read(file: Path, folder: Path) -> list[_Rule]:
    if not os.path.isfile(file):
        return []
    lines = io.BytesIO(file.read_bytes().removeprefix(codecs.BOM_UTF8))
    return [(folder, pattern) for pattern in IgnoreFilter(read_ignore_patterns(lines), path=str(file)).patterns]
