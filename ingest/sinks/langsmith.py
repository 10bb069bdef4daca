from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from uuid import UUID

from everdict.schemas.platforms import ExportItem, SinkSpec, SourceSpec
from ingest.connection import UpstreamError, segment, unless
from ingest.sinks.base import Mark, Sink, hex_of
from ingest.sinks.spans import Node, nodes_of
from ingest.sources import langsmith as source
from ingest.values import Json, moment_of

_RUNS_AT_ONCE = 100
_EXISTS = (409,)
_LARGEST_SCORE = 99_999.9999
# LangSmith refuses a run that started more than a day ago. The hour to spare allows for clocks and waits.
_OLDEST_RUN = timedelta(hours=23)
_SHIFT_STEP = timedelta(hours=12)


class LangSmith(Sink):
    """This sink writes runs, not OTLP, since feedback needs the run's id. LangSmith answers 409 for what it has."""

    def __init__(self, workspace: str, spec: SinkSpec) -> None:
        super().__init__(workspace, spec)
        self._workspace = workspace
        self._source_projects: dict[str, Json | None] = {}

    @staticmethod
    def spelled(trace_id: str) -> str:
        return source.run_uuid(trace_id) or trace_id

    def write_traces(self, items: list[ExportItem]) -> None:
        # A 409 is about the whole request, so a repeat must hold exactly the runs that the first one did.
        for item in items:
            shift = _shift_for(item.started_at)
            runs = list(self._runs(item, shift))
            # Under another start time, a run that LangSmith already has would be stored a second time.
            if shift and self._count_stored_runs(item) >= len(runs):
                continue
            for start in range(0, len(runs), _RUNS_AT_ONCE):
                body = {"post": runs[start : start + _RUNS_AT_ONCE]}
                unless(_EXISTS, partial(self.http.call, "POST", "/runs/batch", body))

    def write_scores(self, item: ExportItem, trace_id: str, marks: list[Mark]) -> None:
        about = {"run_id": trace_id, "trace_id": trace_id, "session_id": self._project_of(item)["id"]}
        for mark in marks:
            id, content = str(UUID(mark.id)), _content(mark)
            author = {"type": "api", "metadata": {"grader": mark.grader, "key": item.key}}
            feedback = {"id": id, "key": mark.name, "feedback_source": author, **about, **content}
            # Runs are stored late, and until then are a 404.
            if unless(_EXISTS, partial(self.http.call, "POST", "/feedback", feedback, (404,))) is None:
                self.http.call("PATCH", f"/feedback/{id}", content)

    def link(self, item: ExportItem, trace_id: str) -> str:
        web = self.spec.web_url or self.spec.endpoint.removesuffix("/api/v1").replace("api.smith.", "smith.")
        project = self._project_of(item)
        return f"{web}/o/{project['tenant_id']}/projects/p/{project['id']}/r/{segment(trace_id)}"

    @cached_property
    def _own_project(self) -> Json:
        return source.find_project(self.http, self.project) or self.http.call(
            "POST", "/sessions", {"name": self.project}, upsert="true"
        )

    def _project_of(self, item: ExportItem) -> Json:
        """A trace that was pulled stays in its source's project, and LangSmith looks for its run only there."""
        if not item.attach_to:
            return self._own_project
        name = item.attach_project or source.DEFAULT_PROJECT
        if name not in self._source_projects:
            self._source_projects[name] = source.find_project(self.http, name)
        if (project := self._source_projects[name]) is None:
            raise UpstreamError(f"{self.http.name} has no project {name!r}.")
        return project

    def _count_stored_runs(self, item: ExportItem) -> int:
        spec = SourceSpec(
            kind="langsmith",
            endpoint=self.spec.endpoint,
            auth_secret_name=self.spec.auth_secret_name,
            project=self.project,
        )
        with closing(source.LangSmith(self._workspace, spec, patient=True)) as reader:
            return reader.count_runs(self.trace_id(item))

    def _runs(self, item: ExportItem, shift: timedelta) -> Iterator[Json]:
        root, *children = nodes_of(item.model_copy(update={"started_at": item.started_at + shift}))
        root_id = self.trace_id(item)
        common = {"trace_id": root_id, "session_id": self._own_project["id"]}
        metadata = {
            "everdict.case_id": item.case_id,
            "everdict.key": item.key,
            "everdict.started_at": item.started_at.isoformat(),
        }
        yield (top := _run(root, root_id, "", metadata) | common)
        for index, node in enumerate(children):
            id = str(UUID(hex_of(root_id, index)))
            yield _run(node, id, f"{top['dotted_order']}.", {}) | common | {"parent_run_id": root_id}


def _shift_for(started_at: datetime) -> timedelta:
    """Moves an old run forward by whole steps, so that a repeat soon afterwards sends the same times."""
    age = datetime.now(UTC) - started_at
    return age // _SHIFT_STEP * _SHIFT_STEP if age > _OLDEST_RUN else timedelta(0)


def _content(mark: Mark) -> Json:
    """A number that is too large for a score, such as a long run's milliseconds, is sent as the feedback's value."""
    score = None if mark.value is None else round(mark.value, 4)
    if score is None or abs(score) <= _LARGEST_SCORE:
        return {"score": score, "value": mark.label, "comment": mark.comment}
    value = f"{mark.label} ({score})" if mark.label else score
    return {"score": None, "value": value, "comment": mark.comment}


def _run(node: Node, id: str, above: str, metadata: Json) -> Json:
    start = moment_of(node.start)
    if node.cost:
        prompt, completion = node.cost.input_tokens or 0, node.cost.output_tokens or 0
        usage: Json = {"input_tokens": prompt, "output_tokens": completion, "total_tokens": prompt + completion}
        metadata = {"usage_metadata": usage | ({} if node.cost.usd is None else {"total_cost": node.cost.usd})}
    return {
        "id": id,
        "dotted_order": f"{above}{start:%Y%m%dT%H%M%S%fZ}{id}",
        "name": node.name,
        "run_type": "chain" if node.kind == "agent" else node.kind,
        "start_time": start.isoformat(),
        "end_time": moment_of(node.end).isoformat(),
        "inputs": node.input if isinstance(node.input, dict) else {"input": node.input},
        "outputs": node.output if isinstance(node.output, dict) else {"output": node.output},
        "error": node.error,
        "extra": {"metadata": metadata | ({"ls_model_name": node.model} if node.model else {})},
    }
