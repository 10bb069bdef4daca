"""These shapes say what `everdict import` wrote, and what it could not carry over."""

from pydantic import Field

from everdict.schemas.base import Shape


class ImportNote(Shape):
    what: str
    why: str
    case_ids: list[str] = Field(default_factory=list, description="These have a `todo` grader, and cannot pass.")


class ImportReport(Shape):
    files: list[str] = Field(description="The eval file comes first.")
    cases: int
    variants: int
    left_out: list[ImportNote]
    differences: list[ImportNote] = Field(description="What was carried over, but may give other verdicts.")
