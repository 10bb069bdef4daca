"""Follows a page as its reader would: each `sh` block is typed, and each `text` block must have been printed."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.docs.kit import ROOT, blocks

SCORECARD_ID = re.compile(r"\b[0-9a-f]{20}\b")
# The first has been done, and the second never ends; tests/pages starts it.
NOT_TYPED = ("pipx install", "everdict serve")
AUTHOR = {f"GIT_{role}_{part}": "reader" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


class Reader:
    def __init__(self, shell):
        self.env, self.folder, self.screen, self.exits = shell.env | AUTHOR, shell.folder, "", []

    def type(self, line):
        command, _, comment = line.partition("  # ")
        done = subprocess.run(
            ["sh", "-c", f"{command} && pwd >&2"], cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        promised = re.match(r"exits with (\d)", comment)
        assert done.returncode == (int(promised[1]) if promised else 0), line + done.stdout + done.stderr
        self.folder = self.folder if done.returncode else Path(done.stderr.splitlines()[-1])
        self.screen += done.stdout
        self.exits.append(done.returncode)

    def saw(self, line):
        return SCORECARD_ID.sub("ID", line) in SCORECARD_ID.sub("ID", self.screen).splitlines()


@pytest.mark.parametrize("page", ["README.md", "docs/quickstart.md"])
def test_a_reader_gets_from_init_to_a_blocked_regression(shell, page):
    reader = Reader(shell)
    for language, text in blocks(ROOT / page, "sh", "text"):
        for line in text.splitlines():
            if language == "text":
                assert line == "..." or reader.saw(line), reader.screen
            elif not line.startswith(NOT_TYPED):
                reader.type(line)
    assert 1 in reader.exits
    assert "Gate: BLOCKED" in reader.screen
