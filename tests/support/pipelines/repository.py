"""A real git repository, in the place of the one that GitHub or GitLab would host."""

import subprocess
from pathlib import Path
from typing import NamedTuple

_AUTHOR = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]


class Job(NamedTuple):
    code: int
    log: str
    summary: str = ""


def git(folder, *arguments):
    done = subprocess.run(["git", *_AUTHOR, *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Repository:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True)
        git(self.folder, "init", "--quiet", "--initial-branch", "main")
        git(self.folder, "config", "uploadpack.allowAnySHA1InWant", "true")
        git(self.folder, "commit", "--quiet", "--allow-empty", "--message", "Start")

    def head(self, ref="main"):
        return git(self.folder, "rev-parse", ref)

    def branch(self, name, files):
        """Commits the files on a new branch from main. A file of None is deleted."""
        git(self.folder, "checkout", "--quiet", "-B", name, "main")
        for path, content in files.items():
            file = self.folder / path
            if content is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(content)
        git(self.folder, "add", "--all")
        git(self.folder, "commit", "--quiet", "--allow-empty", "--message", name)
        return name

    def trial_merge(self, branch):
        git(self.folder, "checkout", "--quiet", "--detach", "main")
        git(self.folder, "merge", "--quiet", "--no-ff", "--no-edit", branch)
        return self.head("HEAD")

    def merge(self, branch):
        """Returns the commit that main was at before."""
        before = self.head()
        git(self.folder, "branch", "--force", "main", self.trial_merge(branch))
        return before

    def clone(self, folder, commit, *options):
        folder.mkdir()
        git(folder, "init", "--quiet")
        git(folder, "remote", "add", "origin", self.folder.as_uri())
        git(folder, "fetch", "--quiet", *options, "origin", commit)
        git(folder, "checkout", "--quiet", "--detach", commit)
