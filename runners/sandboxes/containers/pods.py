"""This module writes a sandbox's Kubernetes objects, and reads from a pod's status what went wrong.

Nothing of a case's text, files or secrets is in the objects.
"""

from enum import IntEnum
from typing import Any

from everdict.core import limits
from everdict.schemas.runtimes import Resources, RuntimeSpec
from runners.failures import TrialError
from runners.sandboxes.base import Requirements
from runners.sandboxes.containers.container import INSTALLATION_LABEL, SANDBOX_LABEL, container_name

_NETWORK_LABEL = "everdict.network"
# Left alone, Kubernetes would reserve the whole default limit for a trial that asked for nothing.
_DEFAULT_REQUEST_MB = 128
_ORDINARY_USER = 1000

NO_NETWORK = {
    "apiVersion": "networking.k8s.io/v1",
    "kind": "NetworkPolicy",
    "metadata": {"name": "everdict-no-network"},
    "spec": {"podSelector": {"matchLabels": {_NETWORK_LABEL: "none"}}, "policyTypes": ["Ingress", "Egress"]},
}
_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


class Strictness(IntEnum):
    """A pod gives up only as much as its namespace's Pod Security level demands, since many images need root."""

    BASELINE = 0
    RESTRICTED = 1
    RESTRICTED_WITH_ANOTHER_USER = 2
    """This is for an image whose own user is root, or has no number."""


def job_manifest(
    spec: RuntimeSpec,
    installation: str,
    sandbox_id: str,
    wanted: Requirements,
    command: list[str],
    strictness: Strictness,
) -> dict[str, Any]:
    labels = {INSTALLATION_LABEL: installation, SANDBOX_LABEL: sandbox_id}
    labels[_NETWORK_LABEL] = "none" if wanted.is_offline else "public"
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
        "runtimeClassName": spec.runtime_class,
        "nodeSelector": spec.node_selector,
        "tolerations": [toleration.model_dump(exclude_none=True) for toleration in spec.tolerations],
        "imagePullSecrets": [{"name": name} for name in spec.pull_secrets],
        "hostAliases": [{"ip": address, "hostnames": [name]} for name, address in wanted.hosts],
        "volumes": [{"name": f"folder-{number}", "emptyDir": {}} for number in range(len(wanted.folders))],
        "containers": [_container(spec, wanted, command, strictness)],
    }
    annotations = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": container_name(sandbox_id), "labels": labels},
        "spec": {
            "backoffLimit": 0,
            # Only for an installation that never comes back to remove it.
            "activeDeadlineSeconds": limits.TIMEOUT_SEC + limits.ADOPTION_SEC,
            "ttlSecondsAfterFinished": 3600,
            "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod},
        },
    }


def _security_context(user: str | None, strictness: Strictness) -> dict[str, Any]:
    security: dict[str, Any] = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["NET_RAW", "MKNOD"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    if strictness >= Strictness.RESTRICTED:
        security |= {"capabilities": {"drop": ["ALL"]}, "runAsNonRoot": True}
    if user is not None:
        security["runAsUser"] = 0 if user == "root" else int(user)
    elif strictness == Strictness.RESTRICTED_WITH_ANOTHER_USER:
        security |= {"runAsUser": _ORDINARY_USER, "runAsGroup": _ORDINARY_USER}
    return security


def _container(spec: RuntimeSpec, wanted: Requirements, command: list[str], strictness: Strictness) -> dict[str, Any]:
    # A user whom the image does not know has no home to write to.
    variables = [{"name": "HOME", "value": "/tmp"}] if strictness == Strictness.RESTRICTED_WITH_ANOTHER_USER else []
    return {
        "name": "sandbox",
        "image": wanted.image,
        "imagePullPolicy": "IfNotPresent",
        "args" if wanted.keep_entrypoint else "command": command,
        "stdin": True,
        "resources": _resources(spec, wanted.resources or Resources()),
        "env": variables,
        "securityContext": _security_context(wanted.user, strictness),
        "volumeMounts": [{"name": f"folder-{number}", "mountPath": path} for number, path in enumerate(wanted.folders)],
    }


def _resources(spec: RuntimeSpec, wanted: Resources) -> dict[str, Any]:
    most = {"memory": f"{wanted.memory_mb or spec.memory_mb}Mi"}
    if wanted.cpu:
        most["cpu"] = f"{max(round(wanted.cpu * 1000), 1)}m"
    if wanted.gpu:
        most["nvidia.com/gpu"] = str(wanted.gpu)
    reserved = wanted.memory_mb or min(_DEFAULT_REQUEST_MB, spec.memory_mb)
    return {"limits": most, "requests": most | {"memory": f"{reserved}Mi"}}


def container_status(pod: Any) -> Any:
    statuses = pod["status"].get("containerStatuses") or []
    return next((status for status in statuses if status["name"] == "sandbox"), {"state": {}})


def _condition(pod: Any, kind: str, status: str) -> Any:
    conditions = pod["status"].get("conditions") or []
    return next((found for found in conditions if (found["type"], found["status"]) == (kind, status)), None)


def fatal_state(pod: Any) -> TrialError | None:
    """Returns why the pod will never run, or None if it runs or may yet."""
    status, state = pod["status"], container_status(pod)["state"]
    waiting, ended = state.get("waiting", {}), state.get("terminated", {})
    image = pod["spec"]["containers"][0]["image"]
    if disruption := _condition(pod, "DisruptionTarget", "True") or (status.get("reason") == "Evicted" and status):
        return TrialError("EVICTED", f"The pod was evicted: {disruption.get('message') or disruption.get('reason')}")
    if pod["metadata"].get("deletionTimestamp"):
        return TrialError("SANDBOX_DIED", "The pod was deleted while the trial ran.")
    if waiting.get("reason") in _NO_IMAGE:
        return TrialError("IMAGE_UNAVAILABLE", f"Kubernetes cannot get the image {image}: {waiting.get('message')}")
    if waiting.get("reason") == "CreateContainerConfigError":
        return TrialError("SANDBOX_REFUSED", f"Kubernetes refuses the container: {waiting.get('message')}")
    if ended.get("reason") in ("StartError", "ContainerCannotRun"):
        return TrialError("IMAGE_UNUSABLE", f"/bin/sh does not start in the image {image}: {ended.get('message')}")
    if ended.get("reason") == "OOMKilled":
        # Under cgroup v2, the kernel stops every process of the container together.
        return TrialError("OOM_KILLED", "The sandbox ran out of memory. See resources.memoryMb.")
    if ended:
        return TrialError("SANDBOX_DIED", f"The pod's main process ended with code {ended.get('exitCode')}.")
    if status.get("phase") in ("Failed", "Succeeded"):
        return TrialError("SANDBOX_DIED", f"The pod ended: {status.get('message') or status.get('reason')}")
    return None


def why_not_started(pod: Any, seconds: float) -> TrialError:
    if unscheduled := _condition(pod, "PodScheduled", "False"):
        return TrialError("UNSCHEDULABLE", f"No node took the pod within {seconds:g} s: {unscheduled.get('message')}")
    reason = container_status(pod)["state"].get("waiting", {}).get("reason", "Pending")
    return TrialError("DRIVER_PROVISION_FAILED", f"The pod did not start within {seconds:g} s ({reason}).")
