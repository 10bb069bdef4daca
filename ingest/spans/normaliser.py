"""The spans of one trace become its events."""

from collections.abc import Iterable
from operator import attrgetter

from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import Trace
from ingest.drafts import Draft, Written, malformed
from ingest.evidence.slots import fill_slots
from ingest.spans.conventions import Conventions
from ingest.spans.facts import add_facts
from ingest.spans.nesting import count_once, mark_surroundings
from ingest.spans.span import Span
from ingest.spans.steps import Step
from ingest.spans.timeline import Timeline


class Normaliser:
    def __init__(self, mapping: SpanAttrMapping | None = None) -> None:
        self._conventions = Conventions(mapping)
        self._mapping = mapping

    def trace_of(self, spans: Iterable[Span], format: str, origin: str) -> Trace:
        return self.write(spans, format, origin).trace

    def write(self, spans: Iterable[Span], format: str, origin: str, gap: str | None = None) -> Written:
        """Of two spans with one id the first counts, unless it had not ended."""
        unique: dict[str, Span] = {}
        for span in spans:
            if span.span_id not in unique or not unique[span.span_id].end:
                unique[span.span_id] = span
        ordered = sorted(unique.values(), key=attrgetter("start"))
        place = f"{origin}, trace {ordered[0].trace_id}"
        with malformed(place, format):
            steps = [Step(span, self._conventions) for span in ordered]
            count_once(steps)
            mark_surroundings(steps)
            draft = Draft(format, place, traceId=ordered[0].trace_id)
            root = add_facts(draft, steps)
            Timeline(draft, steps, root).write()
            if self._mapping:
                fill_slots(draft, [step.span.resource | step.attributes for step in steps], self._mapping)
            elif not any(event["kind"] in ("llm_call", "tool_call", "message") for event in draft.events):
                draft.note("warnings", "No span is a model call, a tool call or a message. It may need a mapping.")
            if gap:
                draft.note("gaps", gap)
            return draft.write()
