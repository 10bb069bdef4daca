from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from everdict.core.documents import with_numbers
from everdict.schemas.base import Name, Shape

Authority = Literal["ground_truth", "objective", "judge", "observational"]
Direction = Literal["higher_is_better", "lower_is_better", "neutral"]
UnmeasuredReason = Literal[
    "grader_error",
    "grader_timeout",
    "missing_evidence",
    "missing_secret",
    "unsupported",
    "policy_skip",
    "contract_violation",
]
UNGRADED = "dispatch"
"""This is the grader id of the one score of a trial that no grader saw."""
UPLOADED = "uploaded"
"""This is the grader id of a score that came with an ingested trace."""


class MetricDeclaration(Shape):
    id: Name
    authority: Authority | None = None
    direction: Direction | None = None


def configs_in(config: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields a grader's config, and those of the checks that it weighs."""
    yield config
    parts = config.get("checks")
    if not isinstance(parts, list):
        return
    for part in parts:
        if isinstance(part, dict) and isinstance(part.get("config"), dict):
            yield from configs_in(part["config"])


def with_python_as_id(grader: dict[str, Any]) -> dict[str, Any]:
    """`{python: "MODULE:FUNCTION"}` is short for the grader `python`, and an `id` beside it names that grader."""
    config = grader.get("config", {})
    if "python" not in grader or not isinstance(config, dict):
        return grader
    named = {"id": grader["id"]} if grader.get("id", "python") != "python" else {}
    rest = {key: value for key, value in grader.items() if key != "python"}
    return rest | {"id": "python", "config": named | config | {"function": grader["python"]}}


class GraderSpec(Shape):
    id: Name
    config: dict[str, Any] = {}
    authority: Authority | None = None
    direction: Direction | None = None
    metrics: list[MetricDeclaration] = []

    @model_validator(mode="before")
    @classmethod
    def _python_is_a_grader(cls, given: Any) -> Any:
        return with_python_as_id(given) if isinstance(given, dict) else given

    @field_validator("config")
    @classmethod
    def _schema_has_numbers(cls, config: dict[str, Any]) -> dict[str, Any]:
        """A value such as 0.50 is read as text, to keep its spelling, but a JSON Schema needs the number."""
        for part in configs_in(config):
            for key in part.keys() & {"schema", "schemas", "settings"}:
                part[key] = with_numbers(part[key])
        return config


class Score(Shape):
    """Only a measured score has a value. The others say why not, and never count as 0 or as a pass."""

    grader_id: str
    metric: str
    status: Literal["measured", "unmeasured", "invalid"] = "measured"
    value: float | None = None
    passed: bool | None = Field(default=None, alias="pass")
    label: str | None = None
    reason: UnmeasuredReason | None = None
    retryable: bool | None = None
    required: bool | None = Field(default=None, description="A required judge gave it, so it can fail the trial.")
    detail: Any = None
