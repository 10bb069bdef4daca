from functools import cached_property

from everdict.schemas.platforms import ExportItem
from ingest.connection import UpstreamError, segment, unless
from ingest.sinks.base import Mark, Sink
from ingest.sinks.otlp import send_traces
from ingest.sources.mlflow import EXPERIMENTS, TRACES, find_experiment, prefixed


class Mlflow(Sink):
    """A span sent again overwrites itself, but each POST of an assessment would add one."""

    spelled = staticmethod(prefixed)

    def write_traces(self, items: list[ExportItem]) -> None:
        send_traces(self, items, "/v1/traces", {"x-mlflow-experiment-id": self._experiment})

    def write_scores(self, item: ExportItem, trace_id: str, marks: list[Mark]) -> None:
        for mark in marks:
            self._assess(item, trace_id, mark)

    def link(self, item: ExportItem, trace_id: str) -> str:
        info = self.http.get(f"{TRACES}/{segment(trace_id)}")["trace"]["trace_info"]
        experiment = info["trace_location"]["mlflow_experiment"]["experiment_id"]
        return f"{self.web}/#/experiments/{experiment}/traces?selectedEvaluationId={segment(trace_id)}"

    def _assess(self, item: ExportItem, trace_id: str, mark: Mark) -> None:
        every, id = f"{TRACES}/{segment(trace_id)}/assessments", f"a-{mark.id}"
        assessment = {
            "assessment_id": id,
            "assessment_name": mark.name,
            "trace_id": trace_id,
            "source": {
                "source_type": "LLM_JUDGE" if mark.name.startswith("judge") else "CODE",
                "source_id": "everdict",
            },
            "feedback": {"value": mark.label if mark.value is None else mark.value},
            "rationale": mark.comment or "",
            "metadata": {"grader": mark.grader, "key": item.key, "label": mark.label or ""},
        }
        if self.http.find(f"{every}/{id}") is None:
            try:
                self.http.call("POST", every, {"assessment": assessment})
                return
            except UpstreamError as error:
                # An id that is taken is a 500, so a rival or a lost reply looks like any other fault.
                if error.answered != 500 or self.http.find(f"{every}/{id}") is None:
                    raise
        self.http.call(
            "PATCH", f"{every}/{id}", {"assessment": assessment, "update_mask": "feedback,rationale,metadata"}
        )

    @cached_property
    def _experiment(self) -> str:
        if not (found := find_experiment(self.http, self.project)):
            # A 400 says that a rival made it first.
            unless((400,), lambda: self.http.call("POST", f"{EXPERIMENTS}/create", {"name": self.project}))
        if found := found or find_experiment(self.http, self.project):
            return found
        raise UpstreamError(f"{self.http.name} will not make the experiment {self.project!r}.")
