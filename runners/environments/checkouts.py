"""A repository as the agent gets it: one commit, no later history, no remote and no credentials."""

import base64
import re
import tarfile
import tempfile
from typing import IO, NamedTuple

from everdict.core import limits
from everdict.schemas.environments import RepoSource
from runners.environments.git import GitError, Repository, scratch_repository
from runners.failures import TrialError

# Older versions ignore the pinned address.
_PINS_ADDRESSES = (2, 37)


class Remote(NamedTuple):
    url: str
    address: str | None
    """For curl's --resolve. None for a folder of the worker."""
    token: str | None
    proxy: str | None = None
    """None leaves it to HTTPS_PROXY."""


def check_out(source: RepoSource, remote: Remote | None) -> tuple[str, IO[bytes]]:
    """The commit's id, and a temporary file that holds the repository as a tar archive."""
    with scratch_repository() as repository:
        if remote:
            _fetch(repository, remote, source.ref)
        else:
            _commit(repository, source.files or {})
        # So that an agent can commit in an image where git has never been set up.
        repository.git("config", "user.name", "agent")
        repository.git("config", "user.email", "agent@localhost")
        return repository.git("rev-parse", "HEAD").decode().strip(), _archive(repository)


def _commit(repository: Repository, files: dict[str, str]) -> None:
    repository.write({name: text.encode() for name, text in files.items()})
    for name, text in files.items():
        if text.startswith("#!"):
            (repository.folder / name).chmod(0o755)
    repository.git("add", "--all", "--force")
    repository.git("commit", "--quiet", "--allow-empty", "--message=Start")


def _fetch(repository: Repository, remote: Remote, ref: str) -> None:
    # A redirect could lead to an address that was never checked, and take the token along.
    config = {"protocol.allow": "never", "http.followRedirects": "false"}
    config |= {
        f"protocol.{name}.allow": "always" for name in (["file"] if remote.address is None else ["http", "https"])
    }
    if remote.address:
        if tuple(map(int, re.findall(rb"\d+", repository.git("version"))[:2])) < _PINS_ADDRESSES:
            raise GitError("the worker needs git 2.37 or newer.")
        config["http.curloptResolve"] = remote.address
    if remote.proxy is not None:
        config["http.proxy"] = remote.proxy
    if remote.token:
        login = remote.token if ":" in remote.token else f"x-access-token:{remote.token}"
        config["http.extraHeader"] = f"Authorization: Basic {base64.b64encode(login.encode()).decode()}"
    try:
        repository.git("fetch", "--quiet", "--depth=1", "--no-tags", "--", remote.url, ref, config=config)
    except GitError as error:
        hint = " Check the URL and env.source.tokenSecret." if "could not read Username" in error.problem else ""
        raise TrialError("REPO_UNAVAILABLE", f"Cannot fetch {ref} of {remote.url}: {error.problem}{hint}") from error
    sizes = (entry.split()[3] for entry in repository.git("ls-tree", "-rlz", "FETCH_HEAD").split(b"\0") if entry)
    if sum(int(size) for size in sizes if size.isdigit()) > limits.REPO_BYTES:
        raise GitError(f"the repository is over the limit of {limits.in_mib(limits.REPO_BYTES)}.")
    repository.git("reset", "--quiet", "--hard", "FETCH_HEAD", config={"core.logAllRefUpdates": "false"})
    (repository.folder / ".git/FETCH_HEAD").unlink()


def _archive(repository: Repository) -> IO[bytes]:
    spool = tempfile.TemporaryFile()  # noqa: SIM115
    with tarfile.open(fileobj=spool, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path in repository.folder.iterdir():
            archive.add(path, path.name)
    spool.flush()
    return spool
