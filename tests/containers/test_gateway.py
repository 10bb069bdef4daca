"""A container with no network reaches its model through the gateway, and the hosts of an allowlist, and no more."""

import json

import pytest

from everdict.core.ids import new_id
from runners.failures import TrialError
from runners.sandboxes.containers.container import Unreachable
from tests.gateway.kit import KEY, gateway_eval
from tests.support.evals import in_container, running_run
from tests.support.mock_model import MockModel, Raw
from tests.support.provider import looks_up, steps_for, steps_in
from tests.support.services import until
from tests.support.testbed import PROGRAM, PYTHON, call, inside, open_gate, pod_of, sandbox_on

pytestmark = pytest.mark.containers

OFFLINE = {"image": PYTHON, "network": {"mode": "none"}}
FETCH = """import sys, urllib.request
def fetch(url, proxies=None):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler(proxies)).open(url, timeout=5).read().decode()
    except OSError as error:
        return getattr(error, "code", "unreachable")
print(fetch(sys.argv[1]), fetch(sys.argv[2]), fetch(sys.argv[3], {}))
"""
CALL_AT_ONCE = """import concurrent.futures, http.client, sys
def call_often(_):
    connection, right = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=30), 0
    for _ in range(250):
        connection.request("GET", "/")
        right += connection.getresponse().read() == b"hello"
    return right
print(sum(concurrent.futures.ThreadPoolExecutor(8).map(call_often, range(8))))
"""


@pytest.fixture
def sandbox_id():
    return new_id(32)


@pytest.fixture
def sandbox(request, kind, sandbox_id):
    sandbox = sandbox_on(kind, sandbox_id, image=PYTHON)
    request.addfinalizer(sandbox.stop)
    sandbox.start()
    return sandbox


@pytest.fixture
def runtime(tidy_api, kind):
    if kind == "k8s":
        tidy_api.post("/runtimes", {"id": "cluster", "version": "1", "kind": kind, "enforcesNetworkPolicy": True})
    return "cluster" if kind == "k8s" else kind


@pytest.mark.parametrize("agent", [{"python": "agent:answer", "command": ""}, {}], ids=["function", "command"])
def test_an_agent_with_no_network_has_the_trace_that_it_has_locally(tidy_api, runtime, agent):
    with MockModel(looks_up) as model:
        command = "python3 agent.py {{task}}"
        document = gateway_eval(tidy_api, model, 3, command=command, harness=OFFLINE | agent, runtime=runtime)
        results = tidy_api.run(document)["scorecard"]["results"]
    assert [result["outcome"] for result in results] == ["passed"] * 3, results
    assert [steps_in(result["trace"]) for result in results] == [steps_for(number) for number in range(3)]


def test_the_key_is_nowhere_in_the_container(tidy_api, runtime, kind):
    command = "python3 agent.py {{task}}; echo up >&2; echo; until [ -e /tmp/go ]; do sleep 0.1; done"
    with MockModel(looks_up) as model:
        document = gateway_eval(tidy_api, model, command=command, harness=OFFLINE, runtime=runtime)
        card = tidy_api.post("/scorecards", document)["id"]
        run = running_run(tidy_api.client, card, "word0")
        everything = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline $(find /tmp /root /etc -type f) 2>&1 | tr -cd ' -~'"
        seen = inside(kind, run, everything)
        seen += call("docker", "inspect", f"everdict-{run}") if kind == "docker" else json.dumps(pod_of(run))
        open_gate(kind, run)
        [result] = tidy_api.settled(card)["scorecard"]["results"]
    assert "OPENAI_API_KEY=everdict-holds-the" in seen
    assert KEY not in seen
    assert model.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert result["verdict"] is True


def test_an_allowlist_lets_the_agent_and_its_setup_reach_only_the_listed_host(tidy_api, runtime, kind):
    with MockModel(Raw(200, b"listed"), host="127.0.0.2") as listed, MockModel(Raw(200, b"other")) as other:
        call(PROGRAM, "hostport", other.server_port)
        # The testbed's cluster enforces no network policy, so only Docker is asked for the way round the proxy.
        direct = f"http://172.17.0.1:{other.server_port}" if kind == "docker" else "http://127.0.0.1:1"
        command = f"python3 fetch.py {listed.origin} http://127.0.0.2:{other.server_port} {direct}"
        network = {"mode": "allowlist", "allowedHosts": [listed.origin.removeprefix("http://")]}
        harness = {"image": PYTHON, "network": network, "files": [tidy_api.upload("fetch.py", FETCH.encode())]}
        case = {"task": "Fetch.", "expected": "listed 403 unreachable"}
        result = tidy_api.only_result(in_container(runtime, command, [case], harness=harness | {"setup": [command]}))
    assert result["outcome"] == "passed", result
    assert (len(listed.requests), len(other.requests)) == (2, 0)


def test_calls_that_overlap_all_get_their_replies(sandbox):
    with MockModel(Raw(200, b"hello")) as site:
        ended = sandbox.run(["python3", "-c", CALL_AT_ONCE, str(sandbox.expose(site.server_port))], {}, 120)
    assert ended.stdout == "2000\n", ended.stderr


@pytest.mark.parametrize("kind", ["docker"])
def test_a_command_that_waits_for_a_reply_that_the_relay_lost_is_not_to_blame(sandbox, monkeypatch):
    def lose(frame):
        raise Unreachable("It timed out.")

    with MockModel(Raw(200, b"hello")) as site:
        port = sandbox.expose(site.server_port)
        monkeypatch.setattr(sandbox._relays[site.server_port]._stream, "send", lose)
        fetch = f"import urllib.request; urllib.request.urlopen('http://127.0.0.1:{port}')"
        with pytest.raises(TrialError, match="relay"):
            sandbox.run(["python3", "-c", fetch], {}, 30)


def test_a_command_that_exits_as_it_is_being_stopped_has_timed_out(sandbox, kind, sandbox_id, monkeypatch):
    kill = sandbox.kill_processes

    def kill_after_it_has_exited():
        open_gate(kind, sandbox_id)
        until(lambda: sandbox._status().code == 0)
        kill()

    monkeypatch.setattr(sandbox, "kill_processes", kill_after_it_has_exited)
    ended = sandbox.run(["sh", "-c", "until [ -e /tmp/go ]; do sleep 0.05; done; echo right"], {}, 0.2)
    assert (ended.timed_out, ended.code) == (True, 124)


def test_an_image_that_cannot_relay_is_refused_with_the_reason(tidy_api):
    result = tidy_api.only_result(in_container("docker", harness={"gateway": True}))
    assert "needs perl, python3 or node" in result["failure"]["message"]
