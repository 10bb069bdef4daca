"""Runs the scripts of the shipped GitLab jobs, with their caches. Installing everdict is left out."""

import shutil
import subprocess
from itertools import count
from pathlib import Path

import yaml

from tests.support.pipelines.repository import Job
from tests.support.processes import Shell

JOBS = Path(__file__).parents[3] / "examples/gitlab/everdict.yml"


class GitLab:
    def __init__(self, folder, repository):
        self.folder, self.repository, self.job_ids = Path(folder), repository, count(1)

    def merge_request(self, branch):
        """It runs on the branch's own commit, for a developer, who gets no protected cache."""
        return self._run("everdict-gate", self.repository.head(branch), "non_protected", CI_MERGE_REQUEST_IID="1")

    def merge(self, branch):
        before = self.repository.merge(branch)
        return self._run("everdict-promote", self.repository.head(), "protected", CI_COMMIT_BEFORE_SHA=before)

    def _run(self, name, sha, protection, **variables):
        document = yaml.safe_load(JOBS.read_text())
        job = document[document[name]["extends"]] | document[name]
        workspace = self.folder / f"job-{next(self.job_ids)}"
        self.repository.clone(workspace, sha)
        caches = job["cache"] if isinstance(job["cache"], list) else [job["cache"]]
        for cache in caches:
            if cache.get("policy") != "push" and (stored := self._place(cache, protection)).exists():
                shutil.copytree(stored, workspace / cache["paths"][0])
        variables |= job["variables"] | {"GITLAB_CI": "true", "CI_DEFAULT_BRANCH": "main", "CI_COMMIT_SHA": sha}
        command = ["bash", "-eo", "pipefail", "-c", "\n".join(job["script"])]
        done = subprocess.run(
            command, cwd=workspace, env=Shell(workspace, **variables).env, capture_output=True, text=True
        )
        for cache in caches:
            if cache.get("policy") != "pull":
                shutil.rmtree(self._place(cache, protection), ignore_errors=True)
                shutil.copytree(workspace / cache["paths"][0], self._place(cache, protection))
        summary = workspace / "summary.md"
        return Job(done.returncode, done.stdout + done.stderr, summary.read_text() if summary.exists() else "")

    def _place(self, cache, protection):
        return self.folder / f"cache-{cache['key']}-{'shared' if cache.get('unprotect') else protection}"
