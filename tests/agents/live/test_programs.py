"""The real Claude Code and Codex, in a container that has no network but its own loopback."""

import json
import os
import subprocess
import tarfile
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

from everdict.core.ids import new_id
from tests.agents.live import model_api
from tests.support.testbed import PYTHON, call

pytestmark = pytest.mark.programs

DOCKERFILE = f"FROM {PYTHON}\nCOPY claude /usr/local/bin/\nCOPY codex /opt/codex\nENV PATH=/opt/codex/bin:$PATH\n"
MODELS = {
    "claude-code": {"provider": "anthropic", "model": "claude-sonnet-4-5", "baseUrl": "http://127.0.0.1:8099"},
    "codex": {"provider": "openai", "model": "mock", "baseUrl": "http://127.0.0.1:8099/v1"},
}
PRICES = {"input": 3, "cachedInput": 0.3, "output": 15}


@pytest.fixture(scope="module")
def image(request, tmp_path_factory):
    if not (folder := os.environ.get("EVERDICT_TEST_PROGRAMS")):
        pytest.skip("run `make test-programs`")
    request.getfixturevalue("engines")
    modules, name = Path(folder, "node_modules"), f"everdict-programs:{new_id(16)}"
    (dockerfile := tmp_path_factory.mktemp("image") / "Dockerfile").write_text(DOCKERFILE)
    with (
        subprocess.Popen(["docker", "build", "--quiet", "--tag", name, "-"], stdin=subprocess.PIPE) as build,
        tarfile.open(fileobj=build.stdin, mode="w|", format=tarfile.GNU_FORMAT) as context,
    ):
        context.add(dockerfile, "Dockerfile")
        context.add(next(modules.glob("@anthropic-ai/claude-code-linux-*/claude")), "claude")
        context.add(next(modules.glob("@openai/codex-linux-*/vendor/*")), "codex")
    assert build.returncode == 0
    yield name
    call("docker", "rmi", "--force", name)


@pytest.fixture(autouse=True, params=["direct", "gateway"])
def route(request, api):
    """Through the gateway, the mock is on the worker's loopback, and the container holds neither it nor its key."""
    api.outside = None
    if request.param == "direct":
        yield
        return
    with ThreadingHTTPServer(("127.0.0.1", 0), model_api.Api) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        api.outside = f"127.0.0.1:{server.server_port}"
        yield
        server.shutdown()


def run(api, image, kind, **changes):
    return api.only_result(an_eval(api, image, kind, **changes))


def an_eval(api, image, kind, *, key=model_api.KEY, model=None, harness=None, task="--help is no option.", **options):
    api.put("/secrets/KEY", {"value": key})
    registered = {"id": "ours", "version": "1", "apiKeySecret": "KEY", "prices": PRICES} | MODELS[kind]
    if api.outside:
        registered["baseUrl"] = registered["baseUrl"].replace("127.0.0.1:8099", api.outside)
    api.post("/models", registered | ({"model": model} if model else {}))
    source = {"files": {"add.py": model_api.FIXED.replace("+", "-")}}
    own = {"kind": kind, "model": "ours", "image": image, "network": {"mode": "none"}}
    if api.outside:
        own |= {"gateway": True}
    else:
        own |= {"files": [api.upload("api.py", Path(model_api.__file__).read_bytes())], "setup": ["python3 api.py"]}
    check = {"id": "tests-pass", "config": {"cmd": "python3 -c 'import add; assert add.add(2, 3) == 5'"}}
    document = {
        "dataset": {"cases": [{"task": f"{task} Fix add.py.", "env": {"kind": "repo", "source": source}}]},
        "harness": own | (harness or {}),
        "graders": [check, {"id": "cost"}],
        "retries": 0,
    }
    return document | options


@pytest.mark.parametrize(("kind", "tools"), [("claude-code", ["Read", "Edit"]), ("codex", ["command_execution"])])
def test_it_edits_a_file(api, image, kind, tools):
    result = run(api, image, kind)
    trace, turns = result["trace"], len(tools) + 1
    assert result["verdict"] is True, result
    assert [event["name"] for event in trace if event["kind"] == "tool_call"] == tools
    assert [event["ok"] for event in trace if event["kind"] == "tool_result"] == [True] * len(tools)
    assert [event["text"] for event in trace if event["kind"] == "message"][-1] == model_api.DONE
    assert result["snapshot"]["changedFiles"] == ["add.py"]
    assert result["evidenceStatus"]["trace"] == "complete"
    costs = [event["cost"] for event in trace if event["kind"] == "llm_call"]
    assert [sum(cost[side] for cost in costs) for side in ("inputTokens", "outputTokens")] == [1000 * turns, 50 * turns]
    assert result["scores"][1]["value"] == pytest.approx(turns * (100 * 3 + 900 * 0.3 + 50 * 15) / 1e6)
    assert model_api.KEY not in json.dumps(result)


def test_claude_code_can_edit_with_the_permissions_that_it_has_outside_a_container(api, image):
    result = run(api, image, "claude-code", harness={"command": "claude --permission-mode=acceptEdits"})
    assert result["verdict"] is True, result


@pytest.mark.parametrize(
    ("kind", "harness"),
    [("claude-code", {"env": {"CLAUDE_CODE_MAX_RETRIES": "0"}}), ("claude-code", {}), ("codex", {})],
    ids=["claude-code gives up", "claude-code runs out of time", "codex"],
)
def test_a_rate_limit_is_an_error(api, image, kind, harness):
    result = run(api, image, kind, model="status-429", harness=harness, timeoutSec=12)
    assert result["outcome"] == "error", result
    assert result["failure"]["code"] == "RATE_LIMITED", result
    assert result["failure"]["retryable"]


@pytest.mark.parametrize("kind", MODELS)
def test_a_wrong_key_is_an_error(api, image, kind):
    result = run(api, image, kind, key="wrong-key", timeoutSec=12)
    assert result["outcome"] == "error", result
    assert result["failure"]["code"] == "HARNESS_RUN_FAILED", result


@pytest.mark.parametrize("kind", MODELS)
def test_a_task_that_starts_with_a_slash_reaches_the_model(api, image, kind):
    assert run(api, image, kind, task="/status endpoint returns 500.")["verdict"] is True


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(
    ("model", "outcome"), [("full-context", "failed"), ("spent-quota", "error"), ("unknown", "error")]
)
def test_what_another_try_cannot_mend_is_not_retried(api, image, kind, model, outcome):
    result = run(api, image, kind, model=model)
    assert result["outcome"] == outcome, result
    assert result["failure"]["retryable"] is False


@pytest.mark.parametrize("route", ["gateway"], indirect=True)
@pytest.mark.parametrize("kind", MODELS)
def test_an_unchanged_rerun_reuses_replies(api, image, kind):
    # Codex offers the provider's web search by default, and a request with a hosted tool is always live.
    harness = {"command": "codex exec -c web_search=disabled"} if kind == "codex" else None
    document = an_eval(api, image, kind, harness=harness)
    baseline = api.run(document | {"record": True})
    [decision] = api.run(document | {"gate": {"baseline": baseline["id"], "reuse": True}})["gates"]
    reuse = decision["evidence"]["reuse"]
    assert decision["decision"] == "pass"
    # Codex puts a random id and a time in the result of each command.
    expected = {"claude-code": {"reusedCalls": 3, "liveCalls": 0}, "codex": {"reusedCalls": 1, "liveCalls": 1}}[kind]
    assert {name: reuse[name] for name in expected} == expected, reuse
