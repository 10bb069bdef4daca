"""What every sink does the same way. Each id is derived from the item's key, so a repeat writes over itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from everdict.core.digests import content_digest
from everdict.core.limits import DETAIL_CHARS
from everdict.core.text import as_text, clip
from everdict.schemas.base import Configurable
from everdict.schemas.platforms import ExportItem, SinkSpec
from everdict.schemas.scores import Score
from ingest.connection import Connection


class Mark(NamedTuple):
    """A score as platforms take it. One that was not measured has a label and no number, so it is never a 0."""

    id: str
    name: str
    grader: str
    value: float | None
    label: str | None
    comment: str | None


def hex_of(*parts: object) -> str:
    return content_digest(parts)[-32:]


class Sink(Configurable, ABC):
    def __init__(self, workspace: str, spec: SinkSpec) -> None:
        self.spec = spec
        self.config = self.read_config(spec)
        self.project = spec.project or "everdict"
        self.web = spec.web_url or spec.endpoint
        self.http = Connection(workspace, spec)

    @abstractmethod
    def write_traces(self, items: list[ExportItem]) -> None: ...

    @abstractmethod
    def write_scores(self, item: ExportItem, trace_id: str, marks: list[Mark]) -> None: ...

    @abstractmethod
    def link(self, item: ExportItem, trace_id: str) -> str: ...

    spelled: Callable[[str], str] = staticmethod(str)
    """Turns a trace id into the platform's own spelling of it."""

    def new_id(self, item: ExportItem) -> str:
        """The project is part of it, since MLflow and Phoenix refuse an id that another project has."""
        return hex_of(self.project, item.key)

    def trace_id(self, item: ExportItem) -> str:
        return self.spelled(item.attach_to or self.new_id(item))

    def marks(self, item: ExportItem) -> list[Mark]:
        names = [(score.grader_id, score.metric) for score in item.scores]
        return [
            _mark(hex_of(self.trace_id(item), item.key, name, names[:index].count(name)), score)
            for index, (name, score) in enumerate(zip(names, item.scores, strict=True))
        ]


def _mark(id: str, score: Score) -> Mark:
    comment = None if score.detail is None else clip(as_text(score.detail), DETAIL_CHARS)
    if score.status != "measured":
        return Mark(id, score.metric, score.grader_id, None, f"unmeasured: {score.reason or score.status}", comment)
    verdict = {True: "pass", False: "fail", None: None}[score.passed]
    value = float(score.passed) if score.value is None and score.passed is not None else score.value
    return Mark(id, score.metric, score.grader_id, value, verdict or score.label, comment)
