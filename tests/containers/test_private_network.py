"""A container on a server. Every connection here is aimed at a mock container that the test starts."""

import pytest

from tests.containers.test_topologies import two
from tests.support.evals import in_container
from tests.support.harbor import harbor_eval, results_of, write_task
from tests.support.services import until
from tests.support.testbed import BUSYBOX, call

pytestmark = pytest.mark.containers


@pytest.fixture(scope="module")
def neighbour(engines):
    """The address of one of the operator's own services."""
    serve = "echo word0 > /tmp/index.html; httpd -p 81 -h /tmp; httpd -p 80 -h /tmp; echo up; sleep 600"
    mock = call("docker", "run", "--detach", BUSYBOX, "sh", "-c", serve).strip()
    until(lambda: "up" in call("docker", "logs", mock))
    yield call("docker", "inspect", "--format={{.NetworkSettings.IPAddress}}", mock).strip()
    call("docker", "rm", "--force", mock)


@pytest.fixture
def server(tidy_api, settings):
    settings.ALLOW_LOCAL_RUNTIME = False
    return tidy_api


def reaches(api, address, runtime="docker"):
    return api.only_result(in_container(runtime, f"timeout 20 wget -qO- http://{address}/"))["verdict"]


def test_on_your_own_machine_a_container_reaches_private_addresses(tidy_api, neighbour):
    assert reaches(tidy_api, neighbour) is True


def test_on_a_server_it_reaches_only_those_that_its_runtime_lists(server, neighbour):
    server.post("/runtimes", {"id": "inside", "version": "1", "kind": "docker", "privateNetworks": [neighbour]})
    assert reaches(server, neighbour) is False
    assert reaches(server, neighbour, "inside") is True


def test_it_reaches_the_servers_own_port_and_no_other(server, settings, neighbour):
    settings.PUBLIC_URL = f"http://{neighbour}:81"
    assert reaches(server, f"{neighbour}:81") is True
    assert reaches(server, neighbour) is False


def test_root_in_the_container_has_no_right_to_change_the_rules(server):
    result = server.only_result(in_container("docker", "grep CapBnd /proc/self/status"))
    net_admin_and_net_raw = 0b11 << 12
    assert int(result["scores"][0]["detail"]["extracted"].split()[-1], 16) & net_admin_and_net_raw == 0


def test_a_build_is_held_to_the_same_rules(server, neighbour, tmp_path):
    run = f"FROM {BUSYBOX}\nRUN timeout 20 wget -qO- http://{neighbour}/ > /got 2>&1; true\n"
    write_task(tmp_path, "run", "", "grep -q refused /got", files={"environment/Dockerfile": run})
    write_task(tmp_path, "add", "", files={"environment/Dockerfile": f"FROM {BUSYBOX}\nADD http://{neighbour}/ /got"})
    base = f"FROM {BUSYBOX}\nONBUILD ADD http://{neighbour}/ /got"
    base_id = call("docker", "build", "--quiet", "-", stdin=base).strip()
    write_task(tmp_path, "inherits", "", files={"environment/Dockerfile": f"FROM {base_id}"})
    results = results_of(server, harbor_eval(tmp_path))
    call("docker", "rmi", base_id)
    assert results["run"]["verdict"] is True
    assert "may not ADD a URL" in results["add"]["failure"]["message"]
    assert "may not ADD a URL" in results["inherits"]["failure"]["message"]


def test_an_agents_services_still_reach_each_other(server):
    assert server.only_result(two(server, [{}], runtime="docker"))["verdict"] is True
