import pytest

from everdict.errors import BadRequest, Forbidden
from scorecards.models import Scorecard
from scorecards.trials.context import TrialContext
from scorecards.trials.masking import Masker
from tests.support.api import Api
from tests.support.evals import an_eval, in_container
from tests.support.services import until

CLUSTER = {"id": "cluster", "version": "1", "kind": "k8s", "namespace": "evals"}


def test_a_member_can_use_a_runtime_but_not_define_one(idle_api):
    member = Api(role="member")
    for path, body in [
        ("/runtimes", CLUSTER),
        ("/scorecards", in_container({"kind": "k8s"})),
        ("/scorecards", in_container("k8s")),
    ]:
        with pytest.raises(Forbidden, match="runtimes:write"):
            member.post(path, body)
    idle_api.post("/runtimes", CLUSTER)
    assert [member.post("/scorecards", in_container(name))["runtime"] for name in ("cluster", "docker")] == [
        "cluster",
        "docker",
    ]


def test_a_scorecard_keeps_the_runtime_that_it_was_submitted_to(idle_api):
    idle_api.post("/runtimes", CLUSTER)
    idle_api.post("/scorecards", in_container("cluster"))
    idle_api.post("/runtimes", CLUSTER | {"version": "2", "namespace": "other"})
    assert TrialContext(Scorecard.objects.get()).runtime.spec.namespace == "evals"


def test_a_registered_local_runtime_is_no_way_round_the_operator(idle_api, settings):
    settings.ALLOW_LOCAL_RUNTIME = False
    idle_api.post("/runtimes", {"id": "here", "version": "1", "kind": "local"})
    with pytest.raises(Forbidden, match="EVERDICT_ALLOW_LOCAL_RUNTIME"):
        idle_api.post("/scorecards", an_eval(runtime="here"))


@pytest.mark.parametrize(
    "runtime, harness, words",
    [
        ("dokcer", {}, "Did you mean 'docker'"),
        ("docker", {"image": None}, "has no image"),
        ("docker", {"image": "../../containers/json"}, "harness.image"),
        ("docker", {"network": {"mode": "allowlist", "allowedHosts": ["https://a.test"]}}, "write HOST"),
        ("k8s", {"network": {"mode": "allowlist"}}, "enforcesNetworkPolicy"),
        ("k8s", {"network": {"mode": "none"}}, "enforcesNetworkPolicy"),
        ("local", {}, "the image testbed/busybox"),
        ({"kind": "docker", "namespace": "x"}, {}, "a docker runtime has no namespace"),
        ({"kind": "docker", "volumes": ["/:/host"]}, {}, "Unknown key"),
    ],
)
def test_what_a_runtime_cannot_do_is_refused(idle_api, runtime, harness, words):
    with pytest.raises(BadRequest, match=words):
        idle_api.post("/scorecards", in_container(runtime, harness=harness))


def test_the_built_in_harnesses_check_a_plain_dataset(api):
    rates = [api.run(an_eval() | {"harness": {"id": name}})["casePass"]["pass"] for name in ("oracle", "nop", "oracle")]
    assert rates == [2, 0, 2]


def test_logs_follow_a_single_run_with_its_secrets_masked(api, tmp_path):
    api.put("/secrets/KEY", {"value": "made-up-value"})
    command = f"echo $KEY; echo oops >&2; until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo end"
    harness = {"command": command, "env": {"KEY": {"secretRef": "KEY"}}}
    run = api.post("/runs", {"harness": harness, "case": {"task": "x"}})["id"]
    live = until(lambda: (logs := api.get(f"/runs/{run}/logs"))["stderr"] and logs)
    assert live == {"runId": run, "status": "running", "stdout": "***\n", "stderr": "oops\n"}
    (tmp_path / "go").touch()
    until(lambda: api.get(f"/runs/{run}/logs") == live | {"status": "succeeded", "stdout": "***\nend\n"})


def test_half_a_secret_at_the_end_of_a_live_log_is_masked():
    assert Masker(["made-up-value"]).mask_unfinished("my key: made-up-v") == "my key: ***"
