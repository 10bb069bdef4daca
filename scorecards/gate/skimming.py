"""This module reads the few small parts of a stored run that a comparison needs.

msgspec steps over the rest of the JSON, such as a whole trace, where pydantic would first build all of it.
"""

from msgspec import Raw, Struct, field, json

_NULL = Raw(b"null")


class Execution(Struct, frozen=True, rename="camel"):
    os: str
    driver: str
    image_digest: str | None = None


class _Checkout(Struct, rename="camel"):
    head_sha: str | None = None


class RunLocation(Struct):
    execution: Execution | None = None
    snapshot: _Checkout | None = None


class _Score(Struct, rename="camel"):
    """This is a `Score` without its detail."""

    grader_id: str
    metric: str
    status: str = "measured"
    value: Raw = _NULL
    passed: bool | None = field(default=None, name="pass")
    label: str | None = None
    reason: str | None = None
    retryable: bool | None = None
    required: bool | None = None


class _Findings(Struct):
    scores: list[_Score]
    failure: Raw = _NULL


location_of = json.Decoder(RunLocation).decode
_read_findings = json.Decoder(_Findings).decode


def without_details(stored_findings: str) -> bytes:
    """Returns the JSON of the scores and the failure alone, which is the same for trials that ended alike."""
    return json.encode(_read_findings(stored_findings))
