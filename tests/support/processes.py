"""The installed `everdict` command, as users run it."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import yaml

from tests.support.services import free_port, listening, redis_server, until

EVERDICT = str(Path(sys.executable).with_name("everdict"))
# A worker starts a process for each of its queues.
NO_JUDGES = "--queues=cases,control"


class Shell:
    """A folder and an environment to run commands in."""

    def __init__(self, folder, **variables):
        self.program = EVERDICT
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("EVERDICT_", "DJANGO_", "GITHUB_", "GITLAB_"))
        }
        # Agents then get this environment's python3, not a version manager's slow shim.
        self.env = inherited | {"PATH": f"{Path(EVERDICT).parent}:{os.environ['PATH']}"} | variables
        self.started = []

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return path

    def run(self, *arguments, expect=0, stdin="", **variables):
        done = subprocess.run(
            [self.program, *map(str, arguments)],
            cwd=self.folder,
            env=self.env | variables,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == expect, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def python(self, program):
        return subprocess.run(
            [sys.executable, "-c", program], cwd=self.folder, env=self.env, capture_output=True, text=True
        )

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def results(self, scorecard_id):
        return [json.loads(line) for line in self.run("results", scorecard_id, "--json").stdout.splitlines()]

    def start(self, *arguments, **variables):
        log = self.folder / f"{arguments[0]}-{len(self.started)}.log"
        with log.open("w") as output:
            command = [self.program, *map(str, arguments)]
            process = subprocess.Popen(command, cwd=self.folder, env=self.env | variables, stdout=output, stderr=output)
        process.log = log
        self.started.append(process)
        return process

    def close(self):
        for process in self.started:
            process.terminate()
        for process in self.started:
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()
                raise


def set_up_team(operator):
    """Returns the key of its admin."""
    operator.run("migrate")
    return operator.run("keys", "create", "--workspace", "team", "--role", "admin").stdout.strip()


class Fleet:
    """A server, beat and workers on PostgreSQL and Redis. `user` is a shell that talks to it.

    A database that has been through `set_up_team` comes with its `key`.
    """

    def __init__(self, folder, database_url, redis_url, key=None, **variables):
        self.redis_url, self.database_url = redis_url, database_url
        settings = {"DATABASE_URL": database_url, "REDIS_URL": redis_url, "SECRET_KEY": "made-up"}
        settings |= {"ALLOW_LOCAL_RUNTIME": "1", "OUTBOUND_ALLOW": "127.0.0.1"} | variables
        self.operator = Shell(folder / "server", **{f"EVERDICT_{name}": value for name, value in settings.items()})
        self.key = key or set_up_team(self.operator)
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.operator.start("serve", "--port", port)
        self.beat = self.operator.start("beat")
        until(lambda: listening(port))
        self.user = Shell(folder / "user", EVERDICT_URL=self.url, EVERDICT_API_KEY=self.key)

    def add_worker(self, *arguments):
        worker = self.operator.start("worker", *arguments)
        until(lambda: "on the cases queue" in worker.log.read_text())
        return worker


@contextlib.contextmanager
def fleet_in(folder, database_url, **variables):
    with redis_server(free_port()) as redis_url:
        fleet = Fleet(folder, database_url, redis_url, **variables)
        try:
            yield fleet
        finally:
            fleet.user.close()
            fleet.operator.close()


def processes_with(marker):
    """Living processes that have this word as one of their arguments."""
    every = psutil.process_iter(["cmdline", "status"])
    return [process for process in every if marker in (process.info["cmdline"] or ())]
