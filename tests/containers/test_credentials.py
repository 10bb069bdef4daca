import os
from pathlib import Path

import pytest
import yaml

from everdict.core.ids import new_id
from tests.support.evals import in_container
from tests.support.testbed import call

pytestmark = pytest.mark.containers

# As in deploy/chart/templates/rbac.yaml.
ROLE = {"jobs.batch": "create,list,delete", "pods,events": "list", "pods/attach,pods/exec": "get,create"}


def test_a_service_account_with_the_documented_role_is_enough(api, monkeypatch, tmp_path):
    namespace = f"evals-{new_id(16)}"
    call("kubectl", "create", "namespace", namespace)
    try:
        create = ["kubectl", f"--namespace={namespace}", "create"]
        call(*create, "serviceaccount", "worker")
        for number, (resources, verbs) in enumerate(ROLE.items()):
            call(*create, "role", f"r{number}", f"--resource={resources}", f"--verb={verbs}")
            call(*create, "rolebinding", f"r{number}", f"--role=r{number}", f"--serviceaccount={namespace}:worker")
        config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
        config["users"][0]["user"] = {"token": call(*create, "token", "worker").strip()}
        config["contexts"][0]["context"]["namespace"] = namespace
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
        with monkeypatch.context() as worker:
            worker.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
            assert api.only_result(in_container("k8s")).get("verdict") is True
            refused = api.only_result(in_container({"kind": "k8s", "namespace": "default"}))["failure"]
        assert refused["code"] == "SANDBOX_REFUSED"
        assert "forbidden" in refused["message"]
    finally:
        call("kubectl", "delete", "namespace", namespace, "--wait=false")
