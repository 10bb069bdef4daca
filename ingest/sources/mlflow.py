"""This source reads MLflow 3's tracing API."""

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import Any

from everdict.errors import BadRequest
from everdict.schemas.platforms import TraceSummary
from ingest.connection import Connection, UpstreamError
from ingest.formats import mlflow
from ingest.sources.base import Window, summary
from ingest.sources.remote import RemoteSource
from ingest.spans.span import Span
from ingest.values import Json, mapping_in, nanoseconds

TRACES = "/api/3.0/mlflow/traces"
EXPERIMENTS = "/api/2.0/mlflow/experiments"
_STATES = {"OK": "ok", "ERROR": "error", "IN_PROGRESS": "unfinished"}


def prefixed(trace_id: str) -> str:
    return trace_id if trace_id.startswith("tr-") else f"tr-{trace_id}"


def find_experiment(http: Connection, name: str) -> str | None:
    reply = http.find(f"{EXPERIMENTS}/get-by-name", experiment_name=name)
    if reply is None and name.isdecimal():
        reply = http.find(f"{EXPERIMENTS}/get", experiment_id=name)
    return str(reply["experiment"]["experiment_id"]) if reply else None


class Mlflow(RemoteSource):
    def _by_id(self, id: str) -> Iterable[Span]:
        reply = self.http.find(f"{TRACES}/get", trace_id=prefixed(id))
        if reply and not reply["trace"].get("spans"):
            # Older clients put the spans in an artifact.
            stored = self.http.find("/ajax-api/3.0/mlflow/get-trace-artifact", request_id=prefixed(id))
            reply["trace"]["spans"] = stored and stored.get("spans")
        return mlflow.spans_of(reply) if reply and reply["trace"]["spans"] else []

    def _tagged(self, value: str) -> Iterable[str]:
        if set(value) & set("'\\"):
            raise BadRequest(f"MLflow cannot search for the tag value {value!r}.")
        condition = f"tags.`{self.spec.correlate_tag}` = '{value}'"
        infos = self.http.pages(lambda token: self._search(self._experiment, condition, 100, token))
        return (info["trace_id"] for info in infos)

    def _list(self, window: Window) -> tuple[list[TraceSummary], Any]:
        condition = f"trace.timestamp_ms >= {_milli(window.since)} AND trace.timestamp_ms < {_milli(window.until)}"
        experiment = self._experiment_named(window.scope) if window.scope else self._experiment
        infos, token = self._search(experiment, condition, window.limit, window.position)
        return [_summary(info) for info in infos], token

    def _search(self, experiment: str, condition: str, most: int, token: str | None) -> tuple[list[Json], Any]:
        location = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": experiment}}
        body = {"locations": [location], "filter": condition, "max_results": most, "order_by": ["timestamp_ms ASC"]}
        reply = self.http.call("POST", f"{TRACES}/search", body | ({"page_token": token} if token else {}))
        return reply.get("traces", []), reply.get("next_page_token")

    @cached_property
    def _experiment(self) -> str:
        return self._experiment_named(self.spec.project or "0")

    def _experiment_named(self, name: str) -> str:
        if found := find_experiment(self.http, name):
            return found
        raise UpstreamError(f"{self.http.name} has no experiment {name!r}.")


def _milli(moment: datetime) -> int:
    return nanoseconds(moment) // 1_000_000


def _summary(info: Json) -> TraceSummary:
    metadata, took = info.get("trace_metadata", {}), info.get("execution_duration")
    tokens = mapping_in(metadata.get("mlflow.trace.tokenUsage"))
    return summary(
        info["trace_id"],
        info.get("request_time"),
        None,
        name=info.get("tags", {}).get("mlflow.traceName"),
        duration_ms=float(took.removesuffix("s")) * 1000 if took else None,
        status=_STATES.get(info.get("state", "")),
        input_tokens=tokens.get("input_tokens"),
        output_tokens=tokens.get("output_tokens"),
        usd=mapping_in(metadata.get("mlflow.trace.cost")).get("total_cost"),
    )
