"""This source reads Arize Phoenix's REST API, which ignores unknown parameters, so filters are checked here too."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from everdict.schemas.platforms import TraceSummary
from ingest.connection import UpstreamError, segment
from ingest.formats import phoenix
from ingest.sources.base import Window, summary
from ingest.sources.remote import RemoteSource
from ingest.spans.span import Span
from ingest.values import Json


class Phoenix(RemoteSource):
    def _by_id(self, id: str) -> Iterable[Span]:
        return (span for span in self._all_spans(trace_id=id.lower()) if span.trace_id == id.lower())

    def _tagged(self, value: str) -> Iterable[str]:
        key = self.spec.correlate_tag
        spans = self._all_spans(attribute=f"{key}:{json.dumps(value)}")
        return (span.trace_id for span in spans if span.attributes.get(key) == value)

    def _list(self, window: Window) -> tuple[list[TraceSummary], Any]:
        times = {"start_time": window.since.isoformat(), "end_time": window.until.isoformat()}
        reply = self.http.get(
            f"{self._project(window.scope)}/traces", limit=window.limit, cursor=window.position, **times
        )
        return [_summary(trace) for trace in reply["data"]], reply["next_cursor"]

    def _all_spans(self, **query: str) -> Iterator[Span]:
        def page(cursor: str | None) -> tuple[list[Json], Any]:
            path = f"{self._project(None)}/spans"
            try:
                reply = self.http.get(path, limit=1000, cursor=cursor, **query)
            except UpstreamError as error:
                # A project is made by its first span, which may still be in Phoenix's queue.
                if error.answered == 404 and cursor is None:
                    return [], None
                raise
            return reply["data"], reply["next_cursor"]

        return (span for row in self.http.pages(page) for span in phoenix.spans_of(row))

    def _project(self, scope: str | None) -> str:
        return f"/v1/projects/{segment(scope or self.spec.project or 'default')}"


def _summary(trace: Json) -> TraceSummary:
    tokens = {"input_tokens": trace.get("token_count_prompt"), "output_tokens": trace.get("token_count_completion")}
    return summary(trace["trace_id"], trace["start_time"], trace.get("end_time"), **tokens)
