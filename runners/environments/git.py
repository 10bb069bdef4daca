"""This module runs git on the worker, since an image need not have it, and only in our own scratch repositories."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from everdict.core import limits
from everdict.core.text import decode_output
from runners.failures import TrialError

# None of the worker's own configuration, credentials or hooks, and the same commit id for the same files.
_ENVIRONMENT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
_ENVIRONMENT |= {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "everdict"), ("EMAIL", "everdict@localhost"), ("DATE", "2000-01-01T00:00:00Z"))
}
_INHERITED = ("PATH", "GIT_SSL_CAINFO", "SSL_CERT_FILE", "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY")


class GitError(TrialError):
    def __init__(self, problem: str) -> None:
        super().__init__("ENVIRONMENT_SETUP_FAILED", f"git failed: {problem}")
        self.problem = problem


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def git(self, *arguments: str, stdin: bytes = b"", config: dict[str, str] | None = None, ok: int = 0) -> bytes:
        """`config` goes through the environment, where other users cannot read it. `ok` is a further good status."""
        env = _ENVIRONMENT | {name: os.environ[name] for name in _INHERITED if name in os.environ}
        for number, (key, value) in enumerate((config or {}).items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        env["GIT_CONFIG_COUNT"] = str(len(config or {}))
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                ["git", *arguments], stdin=pipe, stdout=pipe, stderr=pipe, cwd=self.folder, env=env, process_group=0
            )
        except FileNotFoundError:
            raise GitError("it is not installed on the worker.") from None
        with process:
            try:
                stdout, stderr = process.communicate(stdin, limits.GIT_SEC)
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise GitError(f"it took more than {limits.GIT_SEC} s.") from None
        if process.returncode not in (0, ok):
            raise GitError(decode_output(stderr[-1000:]).strip())
        return stdout

    def write(self, files: dict[str, bytes]) -> None:
        """The paths must already be known to stay inside."""
        for name, content in files.items():
            path = self.folder / name
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            except OSError as error:
                raise GitError(f"cannot write {name}: {error.strerror}.") from error


@contextmanager
def scratch_repository() -> Iterator[Repository]:
    with tempfile.TemporaryDirectory(prefix="everdict-git-") as folder:
        repository = Repository(Path(folder))
        repository.git("init", "--quiet", "--template=", "--initial-branch=main")
        yield repository
