"""This module fetches the files and repositories that a scorecard's trials need from outside their sandboxes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from django.db import connection

from everdict.core import limits
from everdict.errors import BadRequest, EverdictError, StorageUnavailable
from everdict.outbound.addresses import origin_of
from everdict.schemas.environments import RepoSource
from everdict.schemas.registry import UploadedFile
from everdict.workspaces.access import local_runtime_allowed
from everdict.workspaces.secrets import secret_for_url
from runners.environments.checkouts import check_out, checked_remote
from runners.failures import TrialError
from runners.harnesses.store import load_files
from runners.sandboxes.base import File
from runners.sandboxes.shared_work import SharedWork

_CHECKOUTS_KEPT = 16


def git_token(workspace: str, source: RepoSource) -> str | None:
    """Raises an EverdictError if this workspace may not fetch the source."""
    url = source.git
    # Whoever may run commands on the worker can read its folders anyway.
    if url is None or (url.startswith(("/", "file:///")) and local_runtime_allowed()):
        return None
    try:
        origin_of(url)
    except BadRequest as error:
        raise BadRequest(f"env.source.git: {error.message}") from None
    return secret_for_url(workspace, source.token_secret, url) if source.token_secret else None


@contextmanager
def _reading_for_trial() -> Iterator[None]:
    """Trials hold no database connection, so this closes the one that was used."""
    try:
        yield
    except StorageUnavailable as error:
        raise TrialError("UPSTREAM_ERROR", error.message) from error
    except EverdictError as error:
        raise TrialError("ENVIRONMENT_SETUP_FAILED", error.message) from error
    finally:
        connection.close()


class StoredCaseFiles:
    def __init__(self, workspace: str, dataset_owner: str) -> None:
        self._workspace = workspace
        self._dataset_owner = dataset_owner
        self._checkouts = SharedWork[tuple[str, IO[bytes]]](_CHECKOUTS_KEPT)

    def files(self, uploaded: list[UploadedFile]) -> list[File]:
        with _reading_for_trial():
            return load_files(self._dataset_owner, uploaded)

    def checkout(self, source: RepoSource, check: Callable[[], None]) -> tuple[str, IO[bytes]]:
        try:
            return self._checkouts.result(source.to_json(), partial(self._fetch, source), check, 2 * limits.GIT_SEC)
        except TimeoutError:
            raise TrialError("REPO_UNAVAILABLE", "Fetching the repository took too long.") from None

    def _fetch(self, source: RepoSource) -> tuple[str, IO[bytes]]:
        with _reading_for_trial():
            token = git_token(self._workspace, source)
            remote = checked_remote(source.git, token) if source.git else None
        return check_out(source, remote)
