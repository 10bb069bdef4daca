from everdict.plugins import ExportItem, Mark, Shape, Sink, segment


class AcmeSink(Sink):
    """An export may be repeated, so each request writes over what has the same id."""

    class Config(Shape):
        team: str

    def write_traces(self, items: list[ExportItem]) -> None:
        for item in items:
            events = [event.model_dump(mode="json") for event in item.events]
            self.http.call("POST", f"/traces/{self.trace_id(item)}", {"team": self.config.team, "events": events})

    def write_scores(self, item: ExportItem, trace_id: str, marks: list[Mark]) -> None:
        for mark in marks:
            self.http.call("POST", f"/scores/{mark.id}", {"trace": trace_id, "name": mark.name, "value": mark.value})

    def link(self, item: ExportItem, trace_id: str) -> str:
        return f"{self.web}/traces/{segment(trace_id)}"
