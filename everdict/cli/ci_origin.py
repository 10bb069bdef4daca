"""This module reads where a run comes from out of git, and out of the variables that CI systems set."""

import json
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from everdict.schemas.submissions import CallerOrigin


def with_ci_origin(given: CallerOrigin) -> CallerOrigin:
    """Fills in what the eval file does not say itself."""
    found = {name: value for name, value in _from_environment().items() if value}
    return CallerOrigin(**found | given.model_dump(by_alias=False, exclude_none=True))


def checked_out_commit(folder: Path) -> str | None:
    """Returns None outside a git repository, and where git is not installed."""
    try:
        return subprocess.check_output(
            ["git", "rev-parse", "--verify", "HEAD"], cwd=folder, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def _from_environment() -> dict[str, Any]:
    if os.environ.get("GITHUB_ACTIONS"):
        return _github()
    return _gitlab() if os.environ.get("GITLAB_CI") else {}


def _github() -> dict[str, Any]:
    get = os.environ.get
    repo, ref = get("GITHUB_REPOSITORY"), get("GITHUB_REF", "")
    merge_ref = re.fullmatch(r"refs/pull/(\d{1,9})/\w+", ref)
    origin: dict[str, Any] = {"repo": repo, "sha": get("GITHUB_SHA"), "ref": get("GITHUB_HEAD_REF") or ref}
    origin["pr_number"] = merge_ref[1] if merge_ref else None
    if run := get("GITHUB_RUN_ID"):
        origin["run_url"] = f"{get('GITHUB_SERVER_URL', 'https://github.com')}/{repo}/actions/runs/{run}"
        origin["pipeline_id"] = _number(run)
    # On a pull request GITHUB_SHA is a merge commit that nobody pushed, and only the event names the real one.
    with suppress(OSError, ValueError, KeyError, TypeError):
        pull_request = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())["pull_request"]
        origin["pr_number"] = pull_request["number"]
        origin["sha"] = pull_request["head"]["sha"]
    return origin


def _gitlab() -> dict[str, Any]:
    get = os.environ.get
    return {
        "repo": get("CI_MERGE_REQUEST_PROJECT_PATH") or get("CI_PROJECT_PATH"),
        "sha": get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or get("CI_COMMIT_SHA"),
        "ref": get("CI_COMMIT_REF_NAME"),
        "pr_number": _number(get("CI_MERGE_REQUEST_IID") or get("CI_EXTERNAL_PULL_REQUEST_IID", "")),
        "pipeline_id": _number(get("CI_PIPELINE_ID", "")),
        "run_url": get("CI_JOB_URL") or get("CI_PIPELINE_URL"),
    }


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() else None
