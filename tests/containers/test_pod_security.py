import pytest

from everdict.core.ids import new_id
from tests.support.evals import in_container
from tests.support.services import until
from tests.support.testbed import call

pytestmark = pytest.mark.containers


def test_a_trial_runs_in_a_restricted_namespace_with_no_setting(api):
    namespace = f"restricted-{new_id(20)[-8:]}"
    call("kubectl", "create", "namespace", namespace)
    try:
        call("kubectl", "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
        until(lambda: "default" in call("kubectl", "get", "serviceaccounts", "--namespace", namespace))
        body = in_container("k8s", "touch ~/file here && id -u", [{"task": "Who?", "expected": "1000"}])
        result = api.only_result(body | {"runtime": {"kind": "k8s", "namespace": namespace}})
        assert result.get("verdict") is True, result
    finally:
        call("kubectl", "delete", "namespace", namespace, "--wait=false")
