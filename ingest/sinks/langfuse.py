from functools import cached_property

from everdict.core.digests import content_digest
from everdict.schemas.platforms import ExportItem
from ingest.connection import UpstreamError, segment, unless
from ingest.sinks.base import Mark, Sink
from ingest.sinks.otlp import send_traces
from ingest.sources.langfuse import API


class Langfuse(Sink):
    """Langfuse merges spans on their id and start, and scores on their id, name and day."""

    _takes_lists = True

    def write_traces(self, items: list[ExportItem]) -> None:
        send_traces(self, items, f"{API}/otel/v1/traces", {"x-langfuse-ingestion-version": "4"})

    def write_scores(self, item: ExportItem, trace_id: str, marks: list[Mark]) -> None:
        moment = item.started_at.isoformat()
        scores = [
            {
                "id": mark.id,
                "traceId": trace_id,
                "name": mark.name,
                "value": mark.label if mark.value is None else mark.value,
                "dataType": "CATEGORICAL" if mark.value is None else "NUMERIC",
                "comment": mark.comment,
                "metadata": {"grader": mark.grader, "key": item.key, "label": mark.label},
            }
            for mark in marks
        ]
        dated = [{**score, "timestamp": moment} for score in scores]
        reply = unless((400,), lambda: self.http.call("POST", f"{API}/scores", dated)) if self._takes_lists else None
        if reply is None:
            # Older servers date a lone score by its arrival, so a retry on the next day would be a second score.
            self._takes_lists = False
            events = [{"id": content_digest(s), "type": "score-create", "timestamp": moment, "body": s} for s in scores]
            reply = self.http.call("POST", f"{API}/ingestion", {"batch": events})
        if reply.get("errors") or reply.get("rejected"):
            raise UpstreamError(f"{self.http.name} refused some scores: {str(reply.get('errors'))[:300]}")

    def link(self, item: ExportItem, trace_id: str) -> str:
        return f"{self.web}/project/{self._project_id}/traces/{segment(trace_id)}"

    @cached_property
    def _project_id(self) -> str:
        """The API key decides which project this is."""
        return segment(self.http.get(f"{API}/projects")["data"][0]["id"])
