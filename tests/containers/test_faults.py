"""Each way for a container to fail names its cause, and leaves nothing behind."""

import json
from contextlib import contextmanager

import pytest

from tests.support.evals import in_container, running_run
from tests.support.testbed import BUSYBOX, PYTHON, call, pod_of

pytestmark = pytest.mark.containers

HANG = "echo partial; sleep 600"


def cause(result):
    return result["outcome"], result["failure"]["class"], result["failure"]["code"]


def test_a_missing_image_is_retried_and_is_not_the_agents_fault(tidy_api, kind):
    card = tidy_api.run(in_container(kind, harness={"image": "testbed/absent:1"}, retries=1))
    [result] = card["scorecard"]["results"]
    assert cause(result) == ("error", "infra", "IMAGE_UNAVAILABLE")
    assert "testbed/absent:1" in result["failure"]["message"]
    assert card["spent"]["runs"] == 2
    assert ("execution" in result) is False


def test_a_timeout_keeps_what_was_printed(tidy_api, kind):
    result = tidy_api.only_result(in_container(kind, f"trap '' TERM; {HANG}", timeoutSec=1))
    assert cause(result) == ("failed", "agent", "TIMEOUT")
    assert tidy_api.get(f"/runs/{result['runId']}/logs")["stdout"] == "partial\n"


def test_running_out_of_memory_is_the_agents_fault(tidy_api, kind):
    result = tidy_api.only_result(in_container(kind, "tail /dev/zero", harness={"resources": {"memoryMb": 48}}))
    assert cause(result) == ("failed", "agent", "OOM_KILLED")


def test_a_cancel_removes_the_sandbox_and_keeps_the_log(tidy_api, kind):
    card = tidy_api.post("/scorecards", in_container(kind, HANG))["id"]
    run = running_run(tidy_api.client, card, "partial")
    tidy_api.client.cancel(card)
    assert tidy_api.get(f"/runs/{run}/logs") == {"runId": run, "status": "failed", "stdout": "partial\n", "stderr": ""}


def test_a_newer_push_removes_the_older_ones_container(tidy_api):
    origin = {"repo": "team/agent", "prNumber": 7}
    older = tidy_api.post("/scorecards", in_container("docker", HANG, origin=origin))["id"]
    running_run(tidy_api.client, older, "partial")
    assert tidy_api.run(in_container("docker", origin=origin))["casePass"]["pass"] == 1
    assert tidy_api.get(f"/scorecards/{older}")["status"] == "superseded"


@contextmanager
def evicted(run):
    """Only the pod says that it was evicted, and it would be gone in a second, so a finalizer keeps it."""
    name = pod_of(run)["metadata"]["name"]
    call("kubectl", "patch", "pod", name, "-p", json.dumps({"metadata": {"finalizers": ["example.com/keep"]}}))
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})
    call("kubectl", "create", "--raw", f"/api/v1/namespaces/default/pods/{name}/eviction", "-f-", stdin=eviction)
    try:
        yield
    finally:
        call("kubectl", "patch", "pod", name, "--type=merge", "-p", json.dumps({"metadata": {"finalizers": None}}))


@contextmanager
def killed(run):
    call("docker", "kill", f"everdict-{run}")
    yield


@pytest.mark.parametrize("kind, code", [("docker", "SANDBOX_DIED"), ("k8s", "EVICTED")])
def test_a_sandbox_that_dies_is_an_error_with_the_output_so_far(tidy_api, kind, code):
    card = tidy_api.post("/scorecards", in_container(kind, HANG))["id"]
    run = running_run(tidy_api.client, card, "partial")
    with killed(run) if kind == "docker" else evicted(run):
        [result] = tidy_api.settled(card)["scorecard"]["results"]
    assert cause(result) == ("error", "infra", code)
    assert [event["text"] for event in result["trace"] if event["kind"] == "log"] == ["partial\n"]


@pytest.mark.parametrize(
    "runtime, resources, code, words",
    [
        ({"nodeSelector": {"pool": "absent"}, "startTimeoutSec": 3}, None, "UNSCHEDULABLE", "selector"),
        ({"startTimeoutSec": 3}, {"gpu": 1}, "UNSCHEDULABLE", "nvidia.com/gpu"),
        ({"runtimeClass": "absent"}, None, "SANDBOX_REFUSED", "RuntimeClass"),
        ({"namespace": "absent"}, None, "SANDBOX_REFUSED", "absent"),
        ({"kind": "docker"}, {"gpu": 1}, "SANDBOX_REFUSED", "gpu"),
    ],
)
def test_a_sandbox_that_cannot_be_placed_says_why(tidy_api, runtime, resources, code, words):
    result = tidy_api.only_result(in_container({"kind": "k8s"} | runtime, harness={"resources": resources}))
    assert result["outcome"] == "error"
    assert result["failure"]["code"] == code
    assert words in result["failure"]["message"]


def test_an_image_with_no_shell_and_an_engine_that_is_down_are_named(tidy_api, monkeypatch, tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM scratch\nCOPY Dockerfile /\n")
    call("docker", "build", "--tag=everdict-tests/no-shell", tmp_path)
    result = tidy_api.only_result(in_container("docker", harness={"image": "everdict-tests/no-shell"}))
    assert cause(result) == ("error", "config", "IMAGE_UNUSABLE")
    with monkeypatch.context() as down:
        down.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
        assert "Cannot reach Docker" in tidy_api.only_result(in_container("docker"))["failure"]["message"]


@pytest.mark.parametrize("image", [BUSYBOX, PYTHON])
def test_an_agent_that_uses_up_the_process_limit_still_times_out(tidy_api, image):
    agent = "echo partial; (sleep 1; exec sleep 600) & sh -c 'while :; do sleep 600 & done' || true; sleep 600 & wait"
    body = in_container({"kind": "docker", "maxProcesses": 30}, agent, harness={"image": image}, timeoutSec=2)
    result = tidy_api.only_result(body)
    assert cause(result) == ("failed", "agent", "TIMEOUT")
    assert tidy_api.get(f"/runs/{result['runId']}/logs")["stdout"] == "partial\n"


def test_a_flood_does_not_fill_the_containers_disk(tidy_api):
    shrunk = 'until [ "$(wc -c < /tmp/.everdict/agent.out)" -lt 3000000 ]; do sleep 0.2; done'
    agent = f"head -c 40000000 /dev/zero | tr '\\0' x; {shrunk}; echo; echo {{{{task}}}}"
    result = tidy_api.only_result(in_container("docker", agent, harness={"image": PYTHON}, timeoutSec=50))
    assert result["truncated"] == ["stdout"]
    assert result.get("failure") is None
    assert result["trace"][1]["text"].endswith("xx\nword0\n")
