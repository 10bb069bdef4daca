"""This module uses one namespace of a Kubernetes cluster, reached with the worker's own credentials.

Objects travel as plain JSON: loading the SDK's typed models would take longer than starting a Job.
"""

import json
import os
import threading
from functools import cached_property
from pathlib import Path
from typing import Any

from kubernetes import config
from kubernetes.client import ApiClient, Configuration
from kubernetes.client.exceptions import ApiException
from kubernetes.stream.ws_client import create_websocket, get_websocket_url
from urllib3.exceptions import HTTPError
from websocket import WebSocket, WebSocketException

from everdict.schemas.runtimes import RuntimeSpec
from runners.failures import TrialError
from runners.sandboxes.containers.container import INSTALLATION_LABEL, SANDBOX_LABEL, Unreachable, container_name

_GROUPS = {"jobs": "apis/batch/v1", "networkpolicies": "apis/networking.k8s.io/v1"}
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_REQUEST_SEC = 30
_CONNECTIONS = 64

_loading = threading.Lock()


class Refused(TrialError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__("DRIVER_PROVISION_FAILED" if "quota" in message else "SANDBOX_REFUSED", message)
        self.status = status


class Cluster:
    def __init__(self, spec: RuntimeSpec, installation: str) -> None:
        self.spec = spec
        self.installation = installation

    @cached_property
    def _access(self) -> tuple[Any, str]:
        """Returns the client, and the namespace."""
        settings: Any = Configuration()
        try:
            # The SDK shares the temporary files in which it keeps certificates.
            with _loading:
                own = self._load_credentials(settings)
        except (config.ConfigException, OSError) as error:
            message = f"The worker has no credentials for Kubernetes. Set KUBECONFIG, or run it in a pod. ({error})"
            raise TrialError("SANDBOX_REFUSED", message) from error
        settings.connection_pool_maxsize = _CONNECTIONS
        return ApiClient(settings), self.spec.namespace or own

    def _load_credentials(self, settings: Any) -> str:
        path = os.environ.get("KUBECONFIG")
        if "KUBERNETES_SERVICE_HOST" in os.environ and not (path or self.spec.context):
            config.load_incluster_config(settings)
            return os.environ.get("EVERDICT_CASES_NAMESPACE") or _OWN_NAMESPACE.read_text().strip()
        config.load_kube_config(path, self.spec.context, settings, persist_config=False)
        contexts, current = config.list_kube_config_contexts(path)
        chosen = next((context for context in contexts if context["name"] == self.spec.context), current)
        return str(chosen["context"].get("namespace", "default"))

    def _prepare(self, method: str, resource: str, body: Any, query: list[tuple[str, str]]) -> Any:
        client, namespace = self._access
        path = f"/{_GROUPS.get(resource.partition('/')[0], 'api/v1')}/namespaces/{namespace}/{resource}"
        headers = {"Content-Type": "application/json"}
        return client.param_serialize(method, path, None, query, headers, body, auth_settings=["BearerToken"])

    def request(self, method: str, resource: str, body: Any = None, **query: str) -> Any:
        try:
            reply = self._access[0].call_api(*self._prepare(method, resource, body, [*query.items()]), _REQUEST_SEC)
            content = reply.read()
            if reply.status == 429 or reply.status >= 500:
                raise Unreachable(f"Kubernetes answered {reply.status}: {content[:300].decode(errors='replace')}")
            document = json.loads(content)
        except (ApiException, HTTPError, OSError, ValueError) as error:
            raise Unreachable(f"Cannot reach Kubernetes: {error}") from error
        if reply.status >= 400:
            raise Refused(reply.status, f"Kubernetes refused: {document.get('message')}")
        return document

    def websocket(self, resource: str, query: list[tuple[str, str]]) -> WebSocket:
        _, url, headers, *_ = self._prepare("GET", resource, None, query)
        try:
            opened: WebSocket = create_websocket(self._access[0].configuration, get_websocket_url(url), headers)
        except (WebSocketException, OSError) as error:
            if getattr(error, "status_code", None) == 403:
                needed = f"pods/{resource.rpartition('/')[2]}"
                raise Refused(403, f"The worker may not use {needed} in this namespace.") from error
            raise Unreachable(f"Cannot connect to the pod: {str(error)[:200]}") from error
        return opened

    def describe(self) -> str:
        self.request("GET", "jobs", limit="1")
        return f"Kubernetes, namespace {self._access[1]}"

    def sandbox_ids(self) -> list[str]:
        jobs = self.request("GET", "jobs", labelSelector=f"{INSTALLATION_LABEL}={self.installation}")["items"]
        return [job["metadata"]["labels"][SANDBOX_LABEL] for job in jobs]

    def remove(self, sandbox_id: str) -> None:
        # The API's default would leave the pod running.
        self.unless(404, "DELETE", f"jobs/{container_name(sandbox_id)}", {"propagationPolicy": "Background"})

    def unless(self, harmless_status: int, method: str, resource: str, body: Any) -> None:
        """Sends a request that may find its work already done."""
        try:
            self.request(method, resource, body)
        except Refused as error:
            if error.status != harmless_status:
                raise
