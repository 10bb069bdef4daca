"""This module runs a sandbox as one Kubernetes Job, with one pod."""

import time
from contextlib import closing
from typing import Any

from websocket import ABNF, WebSocket, WebSocketException, WebSocketTimeoutException

from everdict.schemas.runtimes import RuntimeSpec
from runners.failures import TrialError
from runners.sandboxes.base import Requirements
from runners.sandboxes.containers.cluster import Cluster, Refused
from runners.sandboxes.containers.container import (
    SANDBOX_LABEL,
    STDOUT,
    Container,
    Pause,
    Started,
    Stream,
    Taken,
    Unreachable,
    container_name,
)
from runners.sandboxes.containers.duplex import duplex
from runners.sandboxes.containers.pods import (
    NO_NETWORK,
    Strictness,
    container_status,
    fatal_state,
    job_manifest,
    why_not_started,
)

_OUTCOME = 3
_PATIENCE_SEC = 60
_FRAME_BYTES = 1 << 16
_EVENTS_AFTER_SEC = 2
_ENDED = ("SANDBOX_DIED", "EVICTED", "OOM_KILLED")
# These are the words of Pod Security admission, and of the kubelet.
_DEMANDS = {
    'violates PodSecurity "restricted': Strictness.RESTRICTED,
    "container has runAsNonRoot and image": Strictness.RESTRICTED_WITH_ANOTHER_USER,
}


class ClusterJob(Container):
    driver = "k8s"

    def __init__(self, cluster: "Kubernetes", sandbox_id: str, requirements: Requirements) -> None:
        self._cluster = cluster
        self._id = sandbox_id
        self._requirements = requirements
        self._pod_name = self._job_uid = ""

    def start(self, command: list[str], pause: Pause) -> Started:
        cluster, wanted = self._cluster, self._requirements
        if wanted.is_offline:
            cluster.unless(409, "POST", "networkpolicies", NO_NETWORK)
        ours, status = self._run_as_strictly_as_demanded(command, pause)
        started = Started(wanted.image or "", status.get("imageID", "").rpartition("@")[2] or None)
        if not ours:
            raise Taken(started)
        return started

    def _run_as_strictly_as_demanded(self, command: list[str], pause: Pause) -> tuple[bool, Any]:
        """Returns whether this call made the Job, and its container's status.

        Workers may not read their namespace, so they learn its Pod Security level from the first refusal.
        """
        cluster, wanted = self._cluster, self._requirements
        while True:
            strictness = cluster.strictness.get(wanted.image, Strictness.BASELINE)
            ours = self._create(job_manifest(cluster.spec, cluster.installation, self._id, wanted, command, strictness))
            try:
                return ours, self._await_running(pause)
            except TrialError as error:
                if not ours and error.failure.code in _ENDED:
                    # A Job never runs a second pod, so a service whose pod has ended needs a new Job.
                    self._remove_own_job()
                    continue
                demanded = next((level for words, level in _DEMANDS.items() if words in str(error)), strictness)
                if demanded <= strictness:
                    raise
                cluster.strictness[wanted.image] = demanded
                self._remove_own_job()

    def _remove_own_job(self) -> None:
        """Another worker may have replaced it already, and that Job stays."""
        options = {"propagationPolicy": "Background", "preconditions": {"uid": self._job_uid}}
        try:
            self._cluster.request("DELETE", f"jobs/{container_name(self._id)}", options)
        except Refused as error:
            if error.status not in (404, 409):
                raise

    def _create(self, manifest: Any) -> bool:
        """Returns False if the Job exists already."""
        try:
            self._job_uid = self._cluster.request("POST", "jobs", manifest)["metadata"]["uid"]
        except Refused as error:
            if error.status != 409:
                raise
            jobs = self._cluster.request("GET", "jobs", labelSelector=f"{SANDBOX_LABEL}={self._id}")["items"]
            if not jobs:
                raise TrialError("SANDBOX_DIED", "The Job was deleted as it started.") from error
            self._job_uid = jobs[0]["metadata"]["uid"]
            return False
        return True

    def _await_running(self, pause: Pause) -> Any:
        began, most = time.monotonic(), self._cluster.spec.start_timeout_sec
        while True:
            pause(min(0.3 + (time.monotonic() - began) / 30, 3))
            pod, waited = self._pod(), time.monotonic() - began
            if pod and (fatal := fatal_state(pod)):
                raise fatal
            if pod and "running" in (status := container_status(pod))["state"]:
                return status
            refusal = ""
            if pod is None and waited > _EVENTS_AFTER_SEC:
                if self._job_has_ended():
                    raise TrialError("SANDBOX_DIED", "The Job or its pod was deleted.")
                refusal = self._why_no_pod()
            # A full quota frees up as other trials end.
            if refusal and "exceeded quota" not in refusal:
                raise TrialError("SANDBOX_REFUSED", f"Kubernetes refuses the pod: {refusal}")
            if waited > most:
                no_pod = TrialError("UNSCHEDULABLE", f"The Job got no pod within {most:g} s. {refusal}".strip())
                raise why_not_started(pod, most) if pod else no_pod

    def _pod(self) -> Any:
        pods = self._cluster.request("GET", "pods", labelSelector=f"{SANDBOX_LABEL}={self._id}")["items"]
        if self._job_uid:
            # The pod of an earlier Job of this name may still be on its way out.
            pods = [pod for pod in pods if self._job_uid in pod["metadata"]["labels"].values()]
        if pods:
            self._pod_name = pods[0]["metadata"]["name"]
        return pods[0] if pods else None

    def _job_has_ended(self) -> bool:
        jobs = self._cluster.request("GET", "jobs", labelSelector=f"{SANDBOX_LABEL}={self._id}")["items"]
        statuses = [job.get("status", {}) for job in jobs if job["metadata"]["uid"] == self._job_uid]
        return not statuses or bool(statuses[0].get("failed") or statuses[0].get("succeeded"))

    def _why_no_pod(self) -> str:
        about = f"involvedObject.uid={self._job_uid},reason=FailedCreate"
        events = self._cluster.request("GET", "events", fieldSelector=about)["items"]
        return str(events[-1]["message"]) if events else ""

    def connect(self) -> Stream:
        return self._open("attach", [("stdin", "true"), ("stderr", "true")])

    def execute(self, argv: list[str]) -> Stream:
        return self._open("exec", [("stdin", "true"), ("stderr", "true"), *(("command", word) for word in argv)])

    def address(self) -> str:
        return str(self._living_pod()["status"]["podIP"])

    def _open(self, verb: str, query: list[tuple[str, str]]) -> Stream:
        if not self._pod_name:
            self.require_alive()
        query = [("container", "sandbox"), ("stdout", "true"), *query]
        return _Channels(self._cluster.websocket(f"pods/{self._pod_name}/{verb}", query))

    def require_alive(self) -> None:
        self._living_pod()

    def _living_pod(self) -> Any:
        pod = self._pod()
        if pod is None:
            raise TrialError("SANDBOX_DIED", "The pod was deleted while the trial ran.")
        if fatal := fatal_state(pod):
            raise fatal
        return pod

    def read_unlogged(self, script: str, most: int, pause: Pause) -> bytes:
        """All that the first process prints goes to the pod's log, and from there to whatever collects logs."""
        printed, deadline = bytearray(), time.monotonic() + _PATIENCE_SEC
        with closing(self._open("exec", [("command", word) for word in ("/bin/sh", "-c", script)])) as stream:
            while time.monotonic() < deadline and len(printed) <= most:
                pause(0)
                channel, data = stream.receive(0.1) or (STDOUT, b"")
                if channel == _OUTCOME:
                    if b'"Success"' in data or b"NonZeroExitCode" in data:
                        return bytes(printed)
                    break
                if data:
                    printed += data
                    deadline = time.monotonic() + _PATIENCE_SEC
        raise Unreachable("A command in the pod gave no reply.")

    def remove(self) -> None:
        self._cluster.remove(self._id)


class _Channels(Stream):
    """Each message starts with the number of its stream."""

    def __init__(self, socket: WebSocket) -> None:
        socket.sock = duplex(socket.sock)
        self._socket = socket

    def send(self, data: bytes) -> None:
        try:
            self._socket.settimeout(_PATIENCE_SEC)
            for start in range(0, len(data), _FRAME_BYTES):
                self._socket.send_binary(b"\0" + data[start : start + _FRAME_BYTES])
        except (WebSocketException, OSError) as error:
            raise Unreachable(f"The connection to the pod broke: {error}.") from error

    def receive(self, wait_sec: float) -> tuple[int, bytes] | None:
        try:
            self._socket.settimeout(wait_sec)
            opcode, message = self._socket.recv_data()
        except WebSocketTimeoutException:
            return None
        except (WebSocketException, OSError) as error:
            raise Unreachable(f"The connection to the pod broke: {error}.") from error
        if opcode == ABNF.OPCODE_CLOSE:
            raise Unreachable("The pod closed the connection.")
        return (message[0], message[1:]) if len(message) > 1 else None

    def close(self) -> None:
        self._socket.shutdown()


class Kubernetes(Cluster):
    def __init__(self, spec: RuntimeSpec, installation: str) -> None:
        super().__init__(spec, installation)
        self.strictness: dict[str | None, Strictness] = {}
        """This is what the cluster has demanded of each image."""

    def container(self, sandbox_id: str, requirements: Requirements) -> Container:
        return ClusterJob(self, sandbox_id, requirements)
