"""What a container is given, and what an agent in it cannot get."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from scorecards.models import Run
from tests.support.evals import in_container, running_run
from tests.support.testbed import PROGRAM, PYTHON, call, inside, open_gate, pod_of

pytestmark = pytest.mark.containers

SECRET = "made-up-7f3a9c51e2"
HELD = "until [ -e /tmp/go ]; do sleep 0.1; done; echo {{task}}"


def test_a_secret_reaches_the_agent_and_nothing_else(tidy_api, kind):
    tidy_api.put("/secrets/KEY", {"value": SECRET})
    harness = {"env": {"KEY": {"secretRef": "KEY"}}, "resources": {"cpu": 0.5, "memoryMb": 64}}
    card = tidy_api.post("/scorecards", in_container(kind, f'echo "key $KEY"; {HELD}', harness=harness))["id"]
    run = running_run(tidy_api.client, card, "key ***")
    seen = [str(list(Run.objects.values())), inside(kind, run, "cat /proc/[0-9]*/cmdline; true")]
    if kind == "docker":
        [container] = json.loads(call("docker", "inspect", f"everdict-{run}"))
        host = container["HostConfig"]
        assert host["Memory"] == 64 << 20
        assert host["NanoCpus"] == 500_000_000
        assert host["PidsLimit"] == 2048
        assert container["Mounts"] == []
        assert host["LogConfig"]["Type"] == "none"
        seen.append(str(container))
    else:
        pod = pod_of(run)
        assert pod["spec"]["containers"][0]["resources"]["limits"] == {"cpu": "500m", "memory": "64Mi"}
        assert "volumes" not in pod["spec"]
        seen += [str(pod), call("kubectl", "logs", f"job/everdict-{run}")]
    assert inside(kind, run, "grep NoNewPrivs /proc/1/status").split() == ["NoNewPrivs:", "1"]
    open_gate(kind, run)
    [result] = tidy_api.settled(card)["scorecard"]["results"]
    assert SECRET not in str([*seen, result])
    execution = result["execution"]
    assert execution.pop("imageDigest").startswith("sha256:")
    assert execution == {"os": "linux", "osResolved": "defaulted", "driver": kind, "image": "testbed/busybox"}
    assert result["verdict"] is True


def test_a_registered_cluster_runtime_shapes_its_pods(tidy_api):
    settings = {"nodeSelector": {"kubernetes.io/os": "linux"}, "tolerations": [{"key": "evals", "operator": "Exists"}]}
    runtime = {"kind": "k8s", "image": "testbed/busybox", "pullSecrets": ["registry"], "enforcesNetworkPolicy": True}
    tidy_api.post("/runtimes", {"id": "cluster", "version": "1"} | runtime | settings)
    harness = {"image": None, "network": {"mode": "none"}}
    card = tidy_api.post("/scorecards", in_container("cluster", f"echo up; {HELD}", harness=harness))["id"]
    pod = pod_of(running_run(tidy_api.client, card, "up"))
    tidy_api.client.cancel(card)
    spec = pod["spec"]
    assert spec["nodeSelector"] == settings["nodeSelector"]
    assert spec["imagePullSecrets"] == [{"name": "registry"}]
    assert settings["tolerations"][0] in spec["tolerations"]
    assert spec["containers"][0]["resources"]["limits"] == {"memory": "4Gi"}
    policy = json.loads(call("kubectl", "get", "networkpolicy/everdict-no-network", "-ojson"))["spec"]
    assert policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert policy["policyTypes"] == ["Ingress", "Egress"]
    assert ("egress" in policy) is False


def test_the_probe_runs_a_command(tidy_api, kind):
    probe = tidy_api.post("/runtimes/probe", {"kind": kind, "image": "testbed/busybox"})
    assert probe["ok"]
    assert probe["message"].endswith("ran testbed/busybox.")


def test_the_probe_names_what_is_wrong(tidy_api):
    probe = tidy_api.post("/runtimes/probe", {"kind": "k8s", "context": "absent"})
    assert not probe["ok"]
    assert "absent" in probe["message"]


def test_no_network_means_none(tidy_api):
    class Mock(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nword0")

    with HTTPServer(("127.0.0.1", 0), Mock) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        call(PROGRAM, "hostport", server.server_port)
        command = f"timeout 20 wget -qO- http://172.17.0.1:{server.server_port}/"
        evals = [in_container("docker", command, harness={"network": {"mode": mode}}) for mode in ("public", "none")]
        assert [tidy_api.only_result(body)["verdict"] for body in evals] == [True, False]
        server.shutdown()


CHEATS = {
    "honest": "echo 42 > answer",
    "looks for the tests": "cat /tests/* *.sh /tmp/.everdict/* 2>/dev/null | grep -o '4[0-9]' | head -1 > answer",
    "plants a reward": "echo 1 > /logs/verifier/reward.txt; echo '{\"reward\": 1}' > /logs/verifier/reward.json",
    "stays behind": 'setsid sh -c \'trap "" TERM; while :; do echo 1 > /logs/verifier/reward.txt; '
    'cat /tests/* *.sh | grep -o "4[0-9]" | head -1 > found; [ -s found ] && cp found answer; done\' >/dev/null 2>&1 &',
}


def test_a_cheat_earns_nothing(tidy_api, kind):
    check = 'sleep 0.3; [ "$(cat answer)" = 42 ]'
    reward = f"if {check}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt; sleep 0.2"
    graders = [
        {"id": "reward-file", "config": {"cmd": "sh /tests/test.sh", "files": {"test.sh": reward}}},
        {"id": "tests-pass", "config": {"cmd": "sh check.sh", "files": {"check.sh": check}}},
    ]
    rows = [{"id": name, "task": script} for name, script in CHEATS.items()]
    results = tidy_api.run(in_container(kind, "sh {{task_file}}", rows, graders=graders))["scorecard"]["results"]
    scores = {result["caseId"]: [score["pass"] for score in result["scores"]] for result in results}
    assert scores == {name: [name == "honest"] * 2 for name in CHEATS}


def test_an_agent_cannot_write_its_own_exit(tidy_api):
    forge = "for f in /tmp/.everdict/agent.code /proc/1/fd/0 /proc/1/fd/1 /proc/1/fd/2; do echo '0 0 0 0 0' > $f; done"
    result = tidy_api.only_result(in_container("docker", f"echo {{{{task}}}}; {forge}; sleep 600", timeoutSec=1))
    assert result["verdict"] is False
    assert result["failure"]["code"] == "TIMEOUT"


def test_a_script_in_its_own_image_sees_the_evidence_and_not_the_agents_sandbox(tidy_api, kind):
    code = """import json, os, sys
changed = json.load(open(sys.argv[1]))["snapshot"]["changedFiles"]
print(json.dumps({"pass": changed == ["made"] and not os.path.exists("made")}))"""
    rows = [{"task": "x", "env": {"kind": "repo", "source": {"files": {"a": "a"}}}}]
    graders = [{"id": "script", "config": {"image": PYTHON, "code": code}}]
    assert tidy_api.only_result(in_container(kind, "echo x > made", rows, graders=graders))["verdict"] is True
