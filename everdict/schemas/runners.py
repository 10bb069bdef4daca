"""These shapes describe self-hosted runners, as their workspace sees them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from everdict.schemas.base import Shape
from everdict.schemas.cases import OperatingSystem
from everdict.schemas.patterns import matching
from everdict.schemas.runtimes import Capability

Label = Annotated[str, matching(r"^[A-Za-z0-9][\w.-]*$", "a name of letters, digits, dots, _ and -", max_length=60)]


def is_self_hosted(runtime: str) -> bool:
    return runtime.partition(":")[0] == "self"


class Machine(Shape):
    os: OperatingSystem | None = None
    capabilities: list[Capability] = Field(default=[], max_length=60)


class Pairing(Machine):
    label: Label = Field(description="An eval asks for this runner with `runtime: self:LABEL`.")


class RunnerRecord(Pairing):
    id: str
    online: bool
    seen_at: datetime | None = None
    created_by: str
    created_at: datetime
    token: str | None = Field(default=None, description="Shown only at pairing.")


class Provenance(Shape):
    """The server's own statement that a result came from a machine that it does not operate."""

    ran_on: Literal["self-hosted"] = "self-hosted"
    runner: str
    attestation: Literal["self_reported"] = "self_reported"
