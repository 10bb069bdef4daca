"""These shapes describe versions that are made from other versions, and what changed between two."""

from typing import Any

from pydantic import Field

from everdict.schemas.base import Name, Positive, Shape, Text, VariableName
from everdict.schemas.harnesses import BodyTemplate, Environment, HarnessSpec, Pins, ServiceName
from everdict.schemas.registry import LATEST, NewVersion, Ref
from everdict.schemas.runtimes import Resources


class TemplateSpec(HarnessSpec):
    category: Text | None = None


class TemplateRegistration(TemplateSpec):
    id: Name
    version: NewVersion


class ProcessOverrides(Shape):
    env: Environment = Field(default={}, description="Added to the template's.")
    unset_env: list[VariableName] = []
    resources: Resources | None = None


class ServiceOverrides(ProcessOverrides):
    model: Text | None = None
    readiness_timeout_ms: Positive | None = None


class FrontDoorOverrides(Shape):
    body_template: BodyTemplate = Field(default=None, description="In place of the template's, whole.")
    timeout_ms: Positive | None = Field(default=None, description="Of its completion.")


class HarnessOverrides(ProcessOverrides):
    params: dict[VariableName, Text] = Field(default={}, description="Added to the template's.")
    services: dict[ServiceName, ServiceOverrides] = {}
    front_door: FrontDoorOverrides | None = None


class HarnessInstance(Shape):
    """A harness that is a template with some changes."""

    id: Name
    version: NewVersion
    template: Ref = Field(description="Make it from this template. Then give only pins, overrides and a description.")
    description: Text | None = None
    pins: Pins = Field(default_factory=Pins, description="In place of the template's.")
    overrides: HarnessOverrides = Field(default_factory=HarnessOverrides)


class Repin(Shape):
    pins: Pins = Field(description="In place of those of `base`.")
    base: Name = Field(default=LATEST, description="The version to start from.")
    version: NewVersion | None = Field(default=None, description="Default: the next free patch of `base`.")
    allow_tags: bool = Field(default=False, description="Accept an image that is not named by its @sha256: digest.")


class Repinned(Shape):
    workspace: str
    id: str
    version: str
    base: str
    unchanged: bool
    pins: Pins


class VersionPair(Shape):
    base: Name
    candidate: Name = LATEST


class FieldChange(Shape):
    """A side that is absent has the default, or no such key."""

    path: str
    before: Any = None
    after: Any = None


class CaseIds(Shape):
    count: int
    ids: list[str] = Field(description="The first 200.")


class CaseChanges(Shape):
    added: CaseIds
    removed: CaseIds
    changed: CaseIds
    regraded: CaseIds = Field(description="Only their own graders changed.")
    unchanged: int


class VersionDiff(Shape):
    id: str
    base: str
    candidate: str
    identical: bool
    changes: list[FieldChange]
    cases: CaseChanges | None = Field(default=None, description="For a dataset.")
