"""This module reaches the Docker engine that DOCKER_HOST names, and keeps track of our containers and networks."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import docker
from docker.errors import APIError, DockerException, NotFound
from urllib3.exceptions import HTTPError

from everdict.schemas.runtimes import RuntimeSpec
from runners.failures import TrialError
from runners.sandboxes.containers.container import (
    GROUP_SUFFIX,
    INSTALLATION_LABEL,
    SANDBOX_LABEL,
    Unreachable,
    container_name,
)

_GROUP_LABEL = "everdict.group"


def firewall_name(sandbox_id: str) -> str:
    return f"{container_name(sandbox_id)}.firewall"


@contextmanager
def engine_errors(code: str, doing: str) -> Iterator[None]:
    """Turns the SDK's errors into TrialErrors. A refusal by the engine gets `code`."""
    try:
        yield
    except APIError as error:
        raise TrialError(code, f"Docker cannot {doing}: {error.explanation}") from error
    except (DockerException, OSError, HTTPError) as error:
        raise Unreachable(f"Cannot reach Docker. Start it, or set DOCKER_HOST. ({error})") from error


class DockerEngine:
    def __init__(self, spec: RuntimeSpec, installation: str) -> None:
        self.spec = spec
        self.installation = installation

    @cached_property
    def api(self) -> docker.APIClient:
        with engine_errors("DRIVER_PROVISION_FAILED", "be used"):
            return docker.from_env(timeout=120).api

    def describe(self) -> str:
        with engine_errors("DRIVER_PROVISION_FAILED", "be used"):
            return f"Docker {self.api.version()['Version']}"

    def sandbox_ids(self) -> list[str]:
        """Networks come last, since one can be removed only after its containers."""
        ours: Any = {"label": f"{INSTALLATION_LABEL}={self.installation}"}
        with engine_errors("DRIVER_PROVISION_FAILED", "list containers"):
            found = [*self.api.containers(all=True, filters=ours), *self.api.networks(filters=ours)]
        return list(dict.fromkeys(each["Labels"][SANDBOX_LABEL] for each in found))

    def labels(self, sandbox_id: str, group: str | None = None) -> dict[str, str]:
        labels = {INSTALLATION_LABEL: self.installation, SANDBOX_LABEL: sandbox_id}
        return labels | {_GROUP_LABEL: group} if group else labels

    def network(self, group: str) -> str:
        """Returns a group's own network, which keeps other workspaces' containers away from its ports.

        Workers that ask at once may each make one. Only one of them gets to start the group's first container, and the
        others follow that.
        """
        with engine_errors("DRIVER_PROVISION_FAILED", "make a network"):
            if members := self.api.containers(all=True, filters={"label": f"{_GROUP_LABEL}={group}"}):
                return str(members[0]["HostConfig"]["NetworkMode"])
            if networks := self._networks(group):
                return networks[0]
            name = f"{container_name(group)}-{secrets.token_hex(4)}"
            return str(self.api.create_network(name, labels=self.labels(group))["Id"])

    def _networks(self, group: str) -> list[str]:
        return [network["Id"] for network in self.api.networks(filters={"label": f"{SANDBOX_LABEL}={group}"})]

    def remove(self, sandbox_id: str) -> None:
        with engine_errors("DRIVER_PROVISION_FAILED", "remove a container"), suppress(NotFound):
            if sandbox_id.endswith(GROUP_SUFFIX):
                for network in self._networks(sandbox_id):
                    self.api.remove_network(network)
            else:
                with suppress(NotFound):
                    self.api.remove_container(container_name(sandbox_id), v=True, force=True)
                self.api.remove_container(firewall_name(sandbox_id), force=True)
