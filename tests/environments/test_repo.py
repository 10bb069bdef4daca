"""The repo environment and its snapshot, with real git."""

import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from everdict.core import limits
from everdict.errors import BadRequest, Forbidden
from everdict.schemas.environments import RepoSource
from runners.case_files import StoredCaseFiles
from runners.failures import TrialError
from tests.support.evals import an_eval

TOKEN = "made-up-token-4471"


def in_repo(command, source, setup=(), **options):
    rows = [{"task": "x", "env": {"kind": "repo", "source": source, "setup": list(setup)}}]
    return an_eval(command, rows, **{"graders": [], "retries": 0} | options)


def answer(result):
    return [event["text"] for event in result["trace"] if event["kind"] == "message"][-1]


@pytest.fixture
def upstream(tmp_path):
    """A repository whose second commit is the fix, and the ids of both."""
    script = """git init -q -b main . && git config user.name a && git config user.email a@example.com
    echo bug > code; ln -s code link; git add .; git commit -qm bug; git rev-parse HEAD
    echo fix > code; git commit -qam fix; git tag fixed; git rev-parse HEAD"""
    (folder := tmp_path / "upstream").mkdir()
    return folder, *subprocess.check_output(["sh", "-ec", script], cwd=folder, text=True).split()


@pytest.fixture
def private_url(upstream):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (
                self.headers["Authorization"]
                != "Basic " + base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
            ):
                self.send_error(401)
                return
            path, _, query = self.path.partition("?")
            env = {"GIT_PROJECT_ROOT": str(upstream[0]), "GIT_HTTP_EXPORT_ALL": "1", "PATH": os.environ["PATH"]}
            env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
            env |= {"CONTENT_TYPE": self.headers.get("Content-Type", ""), "GIT_PROTOCOL": "version=2"}
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\n" + subprocess.check_output(["git", "http-backend"], input=body, env=env)
            )

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://localhost:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("ending", ["true", "git add -A && git commit -qm mine", "rm -rf .git"])
def test_the_diff_is_from_the_seeded_files_whatever_the_agent_does_to_git(api, ending):
    files = {"kept": "a\n", "gone": "b\n", "dir/edited": "old\n", ".gitignore": "*.log\n"}
    work = f"echo new > dir/edited; rm gone; echo x > a.log; echo hidden >> .gitignore; echo x > hidden; {ending}"
    body = in_repo(work, {"files": files}, ["echo built > built"], harness={"files": [api.upload("agent.py", b"")]})
    result = api.only_result(body)
    assert result["snapshot"]["changedFiles"] == [".gitignore", "dir/edited", "gone", "hidden"]
    assert "-old\n+new\n" in result["snapshot"]["diff"]
    assert ("failure" in result) is False
    assert result["evidenceStatus"]["snapshot"] == "complete"


def test_odd_files_are_described_and_never_followed(api, tmp_path):
    (tmp_path / "outside").write_text("of the worker")
    work = f"""ln -s {tmp_path}/outside link; mkfifo pipe; printf '\\0' > binary; echo x > 'a"b
c'; echo x > ':(x)'; rm a; mkdir a; echo $KEY > a/key"""
    api.put("/secrets/KEY", {"value": TOKEN})
    body = in_repo(work, {"files": {"a": "a"}}, harness={"env": {"KEY": {"secretRef": "KEY"}}})
    snapshot = api.only_result(body)["snapshot"]
    assert snapshot["changedFiles"] == [":(x)", "a", 'a"b\nc', "a/key", "binary", "link"]
    assert "of the worker" not in snapshot["diff"]
    assert "+***\n" in snapshot["diff"]


def test_a_diff_that_is_cut_says_so_and_passes_no_script(api, monkeypatch):
    monkeypatch.setattr(limits, "DIFF_BYTES", 200)
    graders = [{"id": "script", "config": {"code": "print('{\"pass\": true}')"}}]
    result = api.only_result(in_repo("seq 999 > a", {"files": {}}, graders=graders))
    assert result["outcome"] == "unmeasured"
    assert result["evidenceStatus"]["snapshot"] == "missing"
    assert result["snapshot"]["changedFiles"] == ["a"]


def test_later_history_is_not_in_the_workspace(api, upstream):
    folder, bug, fix = upstream
    look = "set +e; cat link; git log --all --format=%s; git remote; "
    look += f"git cat-file -t {fix}; git status -s; grep -rl upstream ."
    result = api.only_result(in_repo(look, {"git": str(folder), "ref": bug}))
    assert answer(result) == "bug\nbug\n"
    assert result["snapshot"]["headSha"] == bug


def test_a_branch_that_has_moved_makes_another_experiment(api, upstream):
    """Once the fix is upstream, any agent passes."""
    folder, bug, fix = upstream

    def run_at(commit):
        subprocess.run(["git", "branch", "-f", "work", commit], cwd=folder, check=True)
        graders = [{"id": "tests-pass", "config": {"cmd": "grep -q fix code"}}]
        return api.run(in_repo("true", {"git": str(folder), "ref": "work"}, graders=graders))["id"]

    before, moved, again = run_at(bug), run_at(fix), run_at(fix)
    refusal = api.client.gate(before, moved)
    assert refusal.decision == "not_comparable"
    assert ("another commit" in refusal.summary) is True
    assert api.client.gate(moved, again).decision == "pass"


def test_a_token_goes_to_its_own_origin_and_never_to_the_agent(api, private_url):
    source = {"git": f"{private_url}/.git", "ref": "main", "tokenSecret": "GIT"}
    api.put("/secrets/GIT", {"value": TOKEN, "origins": ["https://example.com"]})
    with pytest.raises(Forbidden, match="may not be sent"):
        api.post("/scorecards", in_repo("true", source))
    api.put("/secrets/GIT", {"value": TOKEN, "origins": [private_url]})
    look = "set +e; cat code; env | grep -i -e made-up -e authorization; grep -rli -e made-up -e authorization ."
    assert answer(api.only_result(in_repo(look, source))) == "fix\n"
    failure = api.only_result(in_repo("true", source | {"tokenSecret": None}))["failure"]
    assert failure["code"] == "REPO_UNAVAILABLE"
    assert "tokenSecret" in failure["message"]


def test_a_server_fetches_nothing_of_its_own_machine(idle_api, settings, upstream, private_url):
    settings.ALLOW_LOCAL_RUNTIME = False
    for url in (
        str(upstream[0]),
        f"file://{upstream[0]}",
        "ext::true",
        "git@localhost:x",
        "-x",
        "https://a:b@localhost/",
    ):
        with pytest.raises(BadRequest, match=r"env\.source\.git"):
            idle_api.post("/scorecards", in_repo("true", {"git": url}, harness={"image": "any"}))
    with pytest.raises(TrialError, match="private address"):
        StoredCaseFiles("team", "team").checkout(RepoSource(git=private_url), lambda: None)


@pytest.mark.parametrize(
    "source, words",
    [
        ({"files": {"../x": ""}}, "relative path"),
        ({"files": {".git/config": ""}}, "inside .git"),
        ({"git": "https://example.com/x", "ref": "--upload-pack=x"}, "ref"),
        ({"path": "/etc"}, "a container"),
        ({}, "give one of"),
    ],
)
def test_a_bad_source_is_refused(idle_api, source, words):
    with pytest.raises(BadRequest, match=words):
        idle_api.post("/scorecards", in_repo("true", source))


def test_a_failed_setup_is_an_error(api):
    result = api.only_result(in_repo("true", {"files": {}}, ["echo why >&2; exit 3"]))
    assert result["outcome"] == "error"
    assert result["failure"]["class"] == "config"
    assert result["failure"]["logTail"] == "why\n"
