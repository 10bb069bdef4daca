from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from everdict.core import limits
from everdict.core.documents import SpelledNumber, with_numbers
from everdict.schemas.base import (
    Command,
    KindConfig,
    Name,
    Positive,
    PythonFunction,
    RelativePath,
    Shape,
    Text,
    VariableName,
)
from everdict.schemas.completions import Completion, Correlate, DotPath, Route
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.patterns import matching
from everdict.schemas.registry import NewVersion, Ref, UploadedFile
from everdict.schemas.runtimes import Image, Network, Resources


class SecretRef(Shape):
    secret_ref: VariableName


def _value_kind(value: Any) -> str:
    return "<secret>" if isinstance(value, dict | SecretRef) else "<literal>"


_Value = Annotated[
    Annotated[Text, Tag("<literal>")] | Annotated[SecretRef, Tag("<secret>")], Discriminator(_value_kind)
]
Environment = dict[VariableName, _Value]


def secret_names(environment: Environment) -> set[str]:
    return {value.secret_ref for value in environment.values() if isinstance(value, SecretRef)}


def with_secrets(environment: Environment, secrets: dict[str, str]) -> dict[str, str]:
    return {name: value if isinstance(value, str) else secrets[value.secret_ref] for name, value in environment.items()}


class TraceSpec(Shape):
    """How the agent's own trace is collected: from the file `path`, from everdict's receiver, or from a platform."""

    kind: Name = Field(default="none", description="none, file, everdict, source, or the kind of a trace source.")
    config: KindConfig = None
    path: RelativePath = "everdict-trace.json"
    mapping: SpanAttrMapping | None = None
    source: Name | None = Field(default=None, description="For the kind `source`: a registered trace source.")
    endpoint: str | None = None
    auth_secret: VariableName | None = None
    project: Text | None = None
    service: Text | None = None
    correlate: Literal["id", "tag"] | None = None


ServiceName = Annotated[
    str,
    matching(r"^[a-z]([a-z0-9-]{0,18}[a-z0-9])?$", "up to 20 small letters, digits and dashes, starting with a letter"),
]
HeaderName = Annotated[str, matching(r"^[A-Za-z0-9_-]+$", "a name of letters, digits, _ and -", max_length=200)]
BodyTemplate = Annotated[Any, BeforeValidator(with_numbers)]


class Readiness(Shape):
    path: str | None = matching(
        r"^/\S*$", "a path such as /health", default=None, description="Default: ready once it listens on its port."
    )
    timeout_ms: Positive = 60_000
    interval_ms: Positive = 1000


class Service(Shape):
    """One container of an agent, which stays up for the whole scorecard."""

    name: ServiceName
    image: Image
    command: Command | None = Field(default=None, description="Default, on Docker only: the image's own.")
    port: int | None = Field(default=None, ge=1, le=65535)
    needs: list[ServiceName] = Field(default=[], description="They are ready first, and their names resolve.")
    env: Environment = {}
    model: Text | None = None
    resources: Resources | None = None
    readiness: Readiness = Field(default_factory=Readiness)


class RequestTemplate(Shape):
    body_template: BodyTemplate = None
    headers: dict[HeaderName, _Value] = {}
    encoding: Literal["json", "form"] = "json"


class InlineTrace(Shape):
    path: DotPath | None = Field(default=None, description="Default: the whole reply.")


class FrontDoor(Shape):
    """How a case is put to an agent behind HTTP."""

    service: ServiceName | None = Field(default=None, description="Default: the one that no other needs.")
    submit: Route | None = None
    request: RequestTemplate = Field(default_factory=RequestTemplate)
    completion: Completion = Field(default_factory=Completion)
    correlate: Correlate = Field(default_factory=Correlate)
    answer: DotPath | None = None
    trace_inline: InlineTrace | None = None


OWN_TRACE_KINDS = ("none", "file", "everdict", "source")
CODING_AGENTS = ("claude-code", "codex")
_FOR_SERVICES = ("url", "api_key_secret", "services", "front_door")


def with_json_params(harness: Any, params: list[tuple[str, Any]]) -> Any:
    """Params are stored as text, so a Python agent's harness lists those that were written as numbers or booleans."""
    names = [name for name, value in params if isinstance(value, int | float | SpelledNumber)]
    if not (names and isinstance(harness, dict) and harness.get("python")):
        return harness
    listed = harness.get("jsonParams", [])
    return harness | {"jsonParams": sorted({*map(str, listed), *names})} if isinstance(listed, list) else harness


class HarnessSpec(Shape):
    kind: Name = Field(
        default="command", description="command, python, oracle, claude-code, codex, service, or a plug-in's."
    )
    config: KindConfig = None
    command: Text = Field(default="", max_length=limits.COMMAND_CHARS)
    python: PythonFunction | None = Field(default=None, description="`MODULE:FUNCTION`, which makes the kind python.")
    interpreter: Command | None = Field(default=None, description="Default: the active or the nearest environment.")
    isolate: bool = Field(default=False, description="Gives each trial of a Python agent its own process and folder.")
    url: Text | None = Field(default=None, max_length=2000, description="Of an agent that is already running.")
    api_key_secret: VariableName | None = Field(default=None, description="Sent to the agent as a bearer token.")
    services: list[Service] = Field(default=[], max_length=limits.SERVICES)
    front_door: FrontDoor = Field(default_factory=FrontDoor)
    files: list[UploadedFile] = Field(default=[], max_length=limits.HARNESS_FILES)
    setup: list[Command] = []
    env: Environment = {}
    params: dict[VariableName, Text] = {}
    json_params: list[VariableName] = Field(
        default=[], description="The params that a Python agent gets as numbers or booleans. Default: those written so."
    )
    model: Text | None = None
    image: Image | None = None
    resources: Resources | None = None
    network: Network | None = None
    trace: TraceSpec = Field(default_factory=TraceSpec)
    gateway: bool | None = Field(default=None, description="Whether its model calls go through the model gateway.")
    replayable: bool = False
    description: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _params_keep_their_types(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        tables = [part.get("params") for part in (written, written.get("pins")) if isinstance(part, dict)]
        return with_json_params(
            written, [pair for table in tables if isinstance(table, dict) for pair in table.items()]
        )

    @model_validator(mode="after")
    def _python_is_a_kind(self) -> Self:
        if self.python is None:
            if self.json_params:
                raise ValueError("'jsonParams' needs 'python', since any other agent gets its params as text")
            if self.kind == "python" or self.interpreter or self.isolate:
                raise ValueError("'interpreter', 'isolate' and kind: python need 'python', as in python: agent:answer")
        elif self.command:
            raise ValueError("give either 'python' or 'command'")
        elif self.kind in ("command", "python"):
            self.kind = "python"
        else:
            raise ValueError(f"'python' is not for kind: {self.kind}")
        return self

    @model_validator(mode="after")
    def _settings_fit_the_kind(self) -> Self:
        of_other_kinds = ("command", "setup", "network", "gateway") if self.kind == "service" else _FOR_SERVICES
        for name in of_other_kinds:
            field = HarnessSpec.model_fields[name]
            if getattr(self, name) != field.get_default(call_default_factory=True):
                other = "is not for" if self.kind == "service" else "needs"
                raise ValueError(f"'{field.alias}' {other} kind: service")
        if not self.command and self.kind in ("command", "oracle"):
            raise ValueError("'command' is required")
        if self.kind in CODING_AGENTS and self.trace.kind != "none":
            raise ValueError(f"{self.kind} reports its own trace, so it takes no 'trace'")
        return self

    @property
    def is_chat(self) -> bool:
        """An endpoint that is compatible with OpenAI's chat completions."""
        return self.kind == "service" and self.model is not None and self.front_door.request.body_template is None

    @property
    def uses_gateway(self) -> bool:
        return self.kind == "python" if self.gateway is None else self.gateway

    @property
    def offers_tools(self) -> bool:
        """A model that is offered tools returns its calls, so its reply holds all of them."""
        body = self.front_door.request.body_template
        return self.model is not None and isinstance(body, dict) and "tools" in body

    @property
    def tracing(self) -> TraceSpec:
        """`trace`, where a trace that comes with the agent's output counts as a file."""
        built_in = self.kind in CODING_AGENTS or self.front_door.trace_inline or self.is_chat or self.offers_tools
        return self.trace.model_copy(update={"kind": "file"}) if built_in and self.trace.kind == "none" else self.trace

    def spec(self) -> "HarnessSpec":
        """Only what defines the agent, without the name that a request gave it."""
        return HarnessSpec(**{name: getattr(self, name) for name in HarnessSpec.model_fields})


class Pins(Shape):
    """Replacements for one submit. They make no new version, and are recorded in `origin.pinOverrides`."""

    image: Image | None = None
    model: Text | None = None
    params: dict[VariableName, Text] | None = Field(default=None, description="Added to the harness's own.")
    services: dict[ServiceName, Image] | None = Field(default=None, description="Images, by service.")


class HarnessRef(Ref):
    pins: Pins | None = None


class InlineHarness(HarnessSpec):
    id: Name = "harness"
    pins: Pins | None = None


def is_reference(value: Any) -> bool:
    """Whether it names something registered, and does not write it out."""
    return value.keys() <= {"id", "version", "pins"} if isinstance(value, dict) else isinstance(value, Ref)


def named_or_inline(value: Any) -> str:
    return "<named>" if is_reference(value) else "<inline>"


HarnessChoice = Annotated[
    Annotated[HarnessRef, Tag("<named>")] | Annotated[InlineHarness, Tag("<inline>")], Discriminator(named_or_inline)
]


class HarnessRegistration(HarnessSpec):
    id: Name
    version: NewVersion
