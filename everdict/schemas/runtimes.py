"""Where trials run, and what they ask of that place."""

from ipaddress import IPv4Network
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from everdict.core import limits
from everdict.schemas.base import KindConfig, Name, Positive, Seconds, Shape, Text
from everdict.schemas.patterns import matching
from everdict.schemas.registry import NewVersion

Image = Annotated[Text, matching(r"^[A-Za-z0-9][\w.:/@-]*$", "an image, such as python:3.12-slim", max_length=500)]
ClusterName = Annotated[
    str,
    matching(r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$", "a name of small letters, digits, dots and dashes", max_length=253),
]
Capability = Annotated[
    str, matching(r"^[a-z0-9][a-z0-9._-]*$", "a name of small letters, digits, dots, _ and -", max_length=60)
]
Subnet = Annotated[str, AfterValidator(lambda text: str(IPv4Network(text)))]


class Resources(Shape):
    cpu: float | None = Field(default=None, gt=0, le=1024, description="Cores.")
    memory_mb: Positive | None = None
    gpu: Positive | None = None


class Network(Shape):
    mode: Literal["public", "none", "allowlist"] = "public"
    allowed_hosts: list[str] = []

    @model_validator(mode="after")
    def _hosts_need_a_list(self) -> Self:
        if self.allowed_hosts and self.mode != "allowlist":
            raise ValueError("allowedHosts needs mode: allowlist")
        return self


class Toleration(Shape):
    key: Text | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: Text | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None


class RuntimeSpec(Shape):
    """Workers reach the engine or the cluster with their own credentials, so a runtime holds none."""

    kind: Name = Field(description="local, docker, k8s, or a plug-in's.")
    config: KindConfig = None
    description: Text | None = None
    capabilities: list[Capability] = Field(default=[], max_length=50, description="Words that a case may ask for.")
    max_concurrent: Positive | None = Field(default=None, description="Trials at once, over all scorecards.")
    cpu_budget: float | None = Field(default=None, gt=0, description="Cores in use at once.")
    memory_budget_mb: Positive | None = None
    image: Image | None = Field(default=None, description="For trials that name none.")
    memory_mb: Positive = Field(default=limits.SANDBOX_MEMORY_MB, description="For trials that set no limit.")
    runtime_class: ClusterName | None = Field(default=None, description="A RuntimeClass, or Docker's --runtime.")
    start_timeout_sec: Seconds = Field(default=600, description="For scheduling a sandbox and pulling its image.")
    max_processes: Positive = limits.SANDBOX_PROCESSES
    private_networks: list[Subnet] = Field(
        default=[], max_length=100, description="What containers on a server may reach besides public addresses."
    )
    context: Text | None = Field(default=None, description="Of the workers' kubeconfig.")
    namespace: ClusterName | None = Field(default=None, description="Default: that of the workers' credentials.")
    node_selector: dict[str, Text] = {}
    tolerations: list[Toleration] = []
    pull_secrets: list[ClusterName] = []
    enforces_network_policy: bool = Field(default=False, description="Needed for `none` and `allowlist` networks.")

    def spec(self) -> "RuntimeSpec":
        """Without the name that a request gave it."""
        return RuntimeSpec(**{name: getattr(self, name) for name in RuntimeSpec.model_fields})

    @property
    def limited(self) -> bool:
        return bool(self.max_concurrent or self.cpu_budget or self.memory_budget_mb)

    @property
    def site(self) -> "RuntimeSpec":
        """Only what says where its sandboxes are."""
        return RuntimeSpec(kind=self.kind, config=self.config, context=self.context, namespace=self.namespace)


class PooledRuntime(Shape):
    """One of the runtimes that a scorecard's trials are placed on, as it was at submit."""

    name: str
    key: str = Field(description="The owner and the name. Its limits count every trial that has this key.")
    spec: RuntimeSpec
    weight: float = 1


class RuntimeRegistration(RuntimeSpec):
    id: Name
    version: NewVersion


class ProbeRequest(RuntimeSpec):
    id: Name | None = None
    version: Name | None = None


class Probe(Shape):
    ok: bool
    message: str
