"""The other pages' commands, typed against a server. It and the CLI are in this process, which saves their start-up."""

import os
import re
import shlex
import shutil
import subprocess
import threading
import time
from wsgiref.simple_server import WSGIRequestHandler, make_server

import pytest
from django.core.wsgi import get_wsgi_application
from typer.testing import CliRunner

from everdict.cli import process
from everdict.cli.commands import app
from everdict.client import load_eval
from tests.docs.kit import ROOT, STARTER, blocks, only_block
from tests.ingest import kit
from tests.support.processes import EVERDICT

# These install something, or start a process that never ends.
NOT_TYPED = re.compile(r"docker |everdict (serve|runner) ")


class Quiet(WSGIRequestHandler):
    def log_message(self, *arguments):
        """Silent."""


@pytest.fixture
def project(api, tmp_path, monkeypatch):
    """The starter's folder, and the variables that lead to a server."""
    shutil.copytree(STARTER, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    # They change the whole process, which here is pytest's.
    monkeypatch.setattr(process, "_take_over_process", lambda: None)
    monkeypatch.setattr(process, "settle_memory", lambda: None)
    with make_server("127.0.0.1", 0, get_wsgi_application(), handler_class=Quiet) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("EVERDICT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("EVERDICT_API_KEY", api.http.headers["authorization"].split()[1])
        monkeypatch.setenv("PATH", os.path.dirname(EVERDICT), prepend=os.pathsep)
        for name in ("GITHUB_ACTIONS", "GITLAB_CI"):
            monkeypatch.delenv(name, raising=False)
        yield tmp_path
        server.shutdown()


def type_page(name, api):
    """Returns what was printed. `ID` is the newest scorecard."""
    screen, script = "", 'set -e; curl() { command curl --fail-with-body -sS "$@"; }\n'
    for _, text in blocks(ROOT / "docs" / name, "sh"):
        if NOT_TYPED.search(text):
            continue
        if not text.startswith("everdict "):
            script += text
            continue
        for line in text.splitlines():
            words = shlex.split(line, comments=True)[1:]
            done = CliRunner().invoke(app, [newest(api)["id"] if word == "ID" else word for word in words])
            assert done.exit_code == 0, f"{line}\n{done.output}\n{done.exception!r}"
            screen += done.output
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return screen + done.stdout


def newest(api):
    return api.get("/scorecards", limit=1)["items"][0]


def test_the_command_line(project, api):
    screen = type_page("cli-and-dashboard.md", api)
    assert "100.0%" in screen
    assert "100.0%" in type_page("comparing.md", api)
    assert "multiply" in (project / "results.csv").read_text()


def test_gating(project, api):
    assert "Gate: PASS" in type_page("gating.md", api)
    assert "<testsuite" in (project / "junit.xml").read_text()
    watched = only_block("gating.md", "yaml", "cron:").replace("https://hooks.example.com", os.environ["EVERDICT_URL"])
    api.put("/secrets/HOOK", {"value": "made-up", "origins": [os.environ["EVERDICT_URL"]]})
    (project / "nightly.yaml").write_text(watched.replace("enabled: true", "enabled: false"))
    assert "Europe/Berlin" in CliRunner().invoke(app, ["schedule", "create", "nightly.yaml", "--json"]).output


def test_judges(project, api):
    with (project / "eval.yaml").open("a") as file:
        file.write(only_block("graders-and-judges.md", "yaml", "kind: code"))
    (project / "labels.csv").write_text(only_block("graders-and-judges.md", "csv"))
    card = api.settled(api.client.submit(load_eval("eval.yaml")).id)
    assert "judge:concise:words" in type_page("graders-and-judges.md", api)
    assert len(api.get(f"/scorecards/{card['id']}/labels")["items"]) == 2


def test_traces(project, api):
    (project / "eval.yaml").write_text("graders: [{id: answer-match, config: {expect: Paris}}]")
    (project / "traces").mkdir()
    (project / "traces/france.jsonl").write_text(only_block("traces.md", "jsonl"))
    api.post("/v1/traces", kit.export(kit.agent(zero=time.time_ns() - 60 * 10**9)))
    assert type_page("traces.md", api).count("(1 of 1)") == 2
    assert "prod" in str(api.get("/workspace/trace-sources"))


def test_the_api(project, api, capsys):
    type_page("api.md", api)
    assert api.settled(newest(api)["id"])["casePass"] == {"pass": 1, "total": 4}
    exec(only_block("api.md", "python", "connect"), {})
    assert capsys.readouterr().out == "1.0\n"


def test_a_runtime_and_a_budget(project, api):
    type_page("runtimes.md", api)
    type_page("operations.md", api)
    assert api.get("/runtimes/cluster/versions/1")
    assert "20000" in str(api.get("/budget"))
