from everdict.schemas.platforms import ExportItem
from ingest.connection import UpstreamError, segment
from ingest.sinks.base import Mark, Sink
from ingest.sinks.otlp import send_traces


class Phoenix(Sink):
    """Phoenix drops a span that it already has, and replaces an annotation of the same name and identifier."""

    def write_traces(self, items: list[ExportItem]) -> None:
        send_traces(self, items, "/v1/traces", {})

    def write_scores(self, item: ExportItem, trace_id: str, marks: list[Mark]) -> None:
        annotations = [
            {
                "trace_id": trace_id,
                # Phoenix keeps the name `note` for itself.
                "name": "everdict:note" if mark.name == "note" else mark.name,
                "annotator_kind": "LLM" if mark.name.startswith("judge") else "CODE",
                "result": {"score": mark.value, "label": mark.label, "explanation": mark.comment},
                "metadata": {"grader": mark.grader, "key": item.key},
                "identifier": mark.id,
            }
            for mark in marks
        ]
        # Spans wait in a queue, and until then their trace is a 404. Without `sync`, scores would vanish unannounced.
        reply = self.http.call("POST", "/v1/trace_annotations", {"data": annotations}, (404,), sync="true")
        if len(reply["data"]) < len(marks):
            raise UpstreamError(f"{self.http.name} took {len(reply['data'])} of {len(marks)} scores.", retryable=True)

    def link(self, item: ExportItem, trace_id: str) -> str:
        return f"{self.web}/redirects/traces/{segment(trace_id)}"
