"""This module fetches a repository for an agent, with one commit and no later history, remote or credentials.

Git makes its own connections, so the outbound rules are applied before it starts.
"""

import base64
import re
import tarfile
import tempfile
from typing import IO, NamedTuple
from urllib.parse import urlsplit

from everdict.core import limits
from everdict.outbound.addresses import OutboundError, port_of, resolve, routes_to
from everdict.schemas.environments import RepoSource
from everdict.workspaces.outbound_policy import configured_policy
from runners.environments.git import GitError, Repository, scratch_repository
from runners.failures import TrialError

# Older versions ignore the pinned address.
_PINS_ADDRESSES = (2, 37)


class Remote(NamedTuple):
    url: str
    address: str | None
    """This is the value for curl's --resolve, or None for a folder of the worker."""
    token: str | None
    proxy: str | None = None
    """If this is None, HTTPS_PROXY decides."""


def check_out(source: RepoSource, remote: Remote | None) -> tuple[str, IO[bytes]]:
    """Returns the commit's id, and a temporary file that holds the repository as a tar archive."""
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


def checked_remote(url: str, token: str | None) -> Remote:
    """Git connects to the very address that was checked, or to the operator's proxy."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        return Remote(url, None, token)
    host, port = parts.hostname or "", port_of(parts)
    # Git's URL parser must not be able to read another host out of it than Python's does.
    if not (host.isascii() and host.strip("abcdefghijklmnopqrstuvwxyz0123456789.-_:") == "" and "%" not in host):
        raise TrialError("ENVIRONMENT_SETUP_FAILED", f"env.source.git: {host!r} is not a plain host name.")
    policy = configured_policy()
    try:
        routes = routes_to(host, port, resolve(host, port), policy)
    except OutboundError as error:
        code = "REPO_UNAVAILABLE" if error.retryable else "ENVIRONMENT_SETUP_FAILED"
        raise TrialError(code, f"env.source.git: {error.message}") from None
    if direct := [route.target for route in routes if not route.through_proxy]:
        spelled = ",".join(f"[{address}]" if ":" in address else address for address in direct)
        # HTTPS_PROXY hides the real address, so it is used only where any address would do.
        proxy = None if policy.private and not policy.proxy else ""
        return Remote(url, "" if ":" in host else f"{host}:{port}:{spelled}", token, proxy)
    # Git gives the proxy a name, whatever address was checked.
    if routes[0].target != host:
        message = f"env.source.git: behind the proxy, an operator must list {host} in EVERDICT_OUTBOUND_ALLOW."
        raise TrialError("ENVIRONMENT_SETUP_FAILED", message)
    return Remote(url, "", token, policy.proxy)
