"""Runs the shipped workflow and its action, step by step. GitHub's own actions, cache and API are stood in for."""

import json
import re
import shutil
import subprocess
import sys
from functools import reduce
from itertools import count
from pathlib import Path

import yaml

from tests.support.pipelines.comments import TOKEN, Comments
from tests.support.pipelines.repository import Job
from tests.support.processes import EVERDICT, Shell

ROOT = Path(__file__).parents[3]
WORKFLOW = ROOT / "examples/github/everdict.yml"
ACTION = ROOT / ".github/actions/gate"
MAIN = "refs/heads/main"
_TERM = re.compile(r"'[^']*'|cancelled\(\)|[a-z][\w.-]*|&&|\|\||!(?!=)")
_IN_PYTHON = {"&&": " and ", "||": " or ", "!": " not ", "cancelled()": "False"}


def evaluate(expression, contexts):
    """Knows the operators that the shipped files use. As on GitHub, a missing property is empty."""

    def in_python(found):
        term = found[0]
        if term.startswith("'") or term in _IN_PYTHON:
            return _IN_PYTHON.get(term, term)
        return repr(reduce(lambda value, name: (value or {}).get(name, ""), term.split("."), contexts))

    return eval(_TERM.sub(in_python, expression).strip())


def filled(mapping, contexts):
    def fill(text):
        return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(evaluate(found[1], contexts)), str(text))

    return {name: fill(value) for name, value in mapping.items()}


class GitHub:
    def __init__(self, folder, repository):
        self.folder, self.repository = Path(folder), repository
        self.comments = Comments()
        self.caches = []
        self.run_ids = count(1)

    def pull_request(self, number, branch):
        event = {"pull_request": {"number": number, "head": {"sha": self.repository.head(branch)}}}
        return self.run("pull_request", f"refs/pull/{number}/merge", self.repository.trial_merge(branch), event)

    def merge(self, branch):
        before = self.repository.merge(branch)
        return self.run("push", MAIN, self.repository.head(), {"before": before})

    def run(self, event_name, ref, sha, event):
        return _Run(self, event_name, ref, sha, event | {"repository": {"default_branch": "main"}}).job()

    def close(self):
        self.comments.close()


class _Run:
    def __init__(self, github, event_name, ref, sha, event):
        self.github, self.ref, self.sha, self.code, self.log = github, ref, sha, 0, ""
        run_id = next(github.run_ids)
        # Each run has another folder, as it may on another runner.
        self.temp = github.folder / f"run-{run_id}"
        self.workspace = self.temp / "checkout"
        self.temp.mkdir(parents=True)
        (self.temp / "event.json").write_text(json.dumps(event))
        facts = {"event_name": event_name, "ref": ref, "sha": sha, "run_id": run_id, "run_attempt": 1}
        facts |= {"workspace": str(self.workspace), "repository": "team/agent", "api_url": github.comments.url}
        self.contexts = {"github": facts | {"event": event, "token": TOKEN}, "inputs": event.get("inputs", {})}
        facts |= {"actions": "true", "action_path": ACTION, "event_path": self.temp / "event.json"}
        facts |= {"output": self.temp / "output", "step_summary": self.temp / "summary"}
        variables = {f"GITHUB_{name.upper()}": str(value) for name, value in facts.items()}
        self.env = Shell(self.temp, RUNNER_TEMP=str(self.temp), **variables).env
        # The action finds everdict installed, so a run needs no package index.
        (self.temp / "everdict/bin").mkdir(parents=True)
        (self.temp / "everdict/bin/everdict").symlink_to(EVERDICT)

    def job(self):
        (self.temp / "summary").touch()
        self._steps(yaml.safe_load(WORKFLOW.read_text())["jobs"]["gate"]["steps"], self.contexts, self.env)
        job = Job(self.code, self.log, (self.temp / "summary").read_text())
        shutil.rmtree(self.temp)
        return job

    def _steps(self, steps, contexts, env):
        contexts = contexts | {"steps": {}}
        for step in steps:
            condition = step.get("if", "1").strip("${} ")
            # A condition with no status function also needs every earlier step to have succeeded.
            if evaluate(condition, contexts) and (self.code == 0 or "cancelled()" in condition):
                step_env = env | filled(step.get("env", {}), contexts)
                if "run" in step:
                    outputs = self._shell(step["run"], step_env)
                else:
                    outputs = self._use(
                        step["uses"].partition("@")[0], filled(step.get("with", {}), contexts), step_env
                    )
                contexts["steps"][step.get("id")] = {"outputs": outputs}

    def _shell(self, script, env):
        (self.temp / "output").write_text("")
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(command, cwd=self.workspace, env=env, **options)
        self.code, self.log = self.code or done.returncode, self.log + done.stdout
        return dict(line.split("=", 1) for line in (self.temp / "output").read_text().splitlines())

    def _use(self, action, inputs, env):
        match action:
            case "actions/checkout":
                self.github.repository.clone(self.workspace, self.sha, "--depth=1")
            case "actions/setup-python":
                return {"python-path": sys.executable}
            case "actions/cache/restore":
                return self._restore(inputs)
            case "actions/cache/save":
                self._save(inputs)
            case _:
                document = yaml.safe_load((ROOT / action.split("/", 2)[2] / "action.yml").read_text())
                defaults = filled({name: spec["default"] for name, spec in document["inputs"].items()}, self.contexts)
                contexts = self.contexts | {"inputs": defaults | inputs}
                self._steps(document["runs"]["steps"], contexts, env)
        return {}

    def _restore(self, inputs):
        """Its own branch is searched before the default one, each key as a prefix, and the newest cache first."""
        for ref in (self.ref, MAIN):
            for prefix in (inputs["key"], inputs["restore-keys"]):
                for cache in reversed(self.github.caches):
                    if cache["ref"] == ref and cache["key"].startswith(prefix) and cache["path"] == inputs["path"]:
                        shutil.copytree(cache["copy"], self.workspace / inputs["path"])
                        return {"cache-matched-key": cache["key"]}
        return {}

    def _save(self, inputs):
        if (self.workspace / inputs["path"]).exists():
            copy = shutil.copytree(self.workspace / inputs["path"], self.temp.with_name(f"cache-of-{self.temp.name}"))
            self.github.caches.append(inputs | {"ref": self.ref, "copy": copy})
