"""This source reads LangSmith's API: version 2, and the older run query on a server that lacks it."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Any
from uuid import UUID

from everdict.schemas.platforms import TraceSummary
from ingest.connection import Connection, UpstreamError, unless
from ingest.formats import langsmith
from ingest.sources.base import Window, status_of, summary
from ingest.sources.remote import RemoteSource
from ingest.spans.span import Span
from ingest.values import Json, first, nanoseconds

DEFAULT_PROJECT = "default"

_LISTED = ["ID", "NAME", "STATUS", "START_TIME", "END_TIME", "ERROR", "TRACE_ID", "METADATA"]
_READ = [*_LISTED, "RUN_TYPE", "INPUTS", "OUTPUTS", "TAGS", "PARENT_RUN_IDS"]
_FIGURES = ["PROMPT_TOKENS", "COMPLETION_TOKENS", "TOTAL_COST"]
_NO_VERSION_2 = (404, 501)
# Version 2 looks back one day unless told otherwise, and no further than this.
_REACH = timedelta(days=400)


def run_uuid(id: str) -> str | None:
    with suppress(ValueError):
        return str(UUID(id))
    return None


def find_project(http: Connection, name: str) -> Json | None:
    return next((project for project in http.get("/sessions", name=name) if project["name"] == name), None)


def _version_2(endpoint: str) -> str:
    """A self-hosted endpoint ends in /api/v1, beside which version 2 is found."""
    if endpoint.endswith("/api/v1"):
        return "/../v2"
    return "/v2" if endpoint.endswith("/api") else "/api/v2"


class LangSmith(RemoteSource):
    def _by_id(self, id: str) -> Iterable[Span]:
        if not (trace := run_uuid(id)):
            return []
        path = f"{_version_2(self.spec.endpoint)}/traces/{trace}/runs"

        def page(cursor: str | None) -> tuple[list[Json], Any]:
            query = {"project_id": self._project, "selects": _READ + _FIGURES, "cursor": cursor}
            reply = self.http.get(path, **query)
            return reply["items"], reply.get("next_cursor")

        runs = self._all(page, trace=trace)
        return (span for run in runs for span in langsmith.spans_of(run) if span.trace_id == trace)

    def count_runs(self, trace_id: str) -> int:
        return len(list(self._by_id(trace_id)))

    def _tagged(self, value: str) -> Iterable[str]:
        key, now = self.spec.correlate_tag, datetime.now(UTC)
        window = Window(None, now - _REACH, now + timedelta(hours=1), 100, None)
        old = f"and(eq(metadata_key, {json.dumps(key)}), eq(metadata_value, {json.dumps(value)}))"
        new = f"metadata.{key}:{json.dumps(value)}"
        runs = self._all(
            lambda at: self._roots(window._replace(position=at), trace_filter=new), is_root=True, filter=old
        )
        return [run["trace_id"] for run in runs if langsmith.metadata_of(run).get(key) == value]

    def _list(self, window: Window) -> tuple[list[TraceSummary], Any]:
        if (page := unless(_NO_VERSION_2, lambda: self._roots(window))) is None:
            query = {"start_time": window.since.isoformat(), "filter": f'lt(start_time, "{window.until.isoformat()}")'}
            page = self._query(window.position, window.scope, is_root=True, limit=min(window.limit, 100), **query)
        inside = [run for run in page[0] if nanoseconds(run["start_time"]) < nanoseconds(window.until)]
        return [_summary(run) for run in inside], page[1]

    def _all(self, page: Callable[[Any], tuple[list[Json], Any]], **old_query: Any) -> list[Json]:
        """Only the first page may be a 404, which stands for no such route and for no such trace alike."""
        # Looked up first, so that a wrong endpoint is an error and not a missing trace.
        self._project_named(None)
        for read in (page, lambda cursor: self._query(cursor, None, **old_query)):
            if (opening := unless(_NO_VERSION_2, partial(read, None))) is not None:
                return list(self.http.pages(read, opening))
        return []

    def _roots(self, window: Window, **more: str) -> tuple[list[Json], Any]:
        body = {
            "project_id": self._project_named(window.scope),
            "min_start_time": max(window.since, window.until - _REACH).isoformat(),
            "max_start_time": window.until.isoformat(),
            "selects": _LISTED + _FIGURES,
            "page_size": min(window.limit, 100),
            **({"cursor": window.position} if window.position else {}),
        }
        reply = self.http.call("POST", f"{_version_2(self.spec.endpoint)}/traces/query", body | more)
        roots = [item["root_run"] | (item.get("trace_aggregates") or {}) for item in reply["items"]]
        return roots, reply.get("next_cursor")

    def _query(self, cursor: str | None, scope: str | None, **query: Any) -> tuple[list[Json], Any]:
        body = {"session": [self._project_named(scope)], **query, **({"cursor": cursor} if cursor else {})}
        reply = self.http.call("POST", "/runs/query", body)
        return reply["runs"], reply["cursors"].get("next")

    @cached_property
    def _project(self) -> str:
        return self._project_named(self.spec.project or DEFAULT_PROJECT)

    def _project_named(self, name: str | None) -> str:
        if name is None:
            return self._project
        if project := find_project(self.http, name):
            return str(project["id"])
        raise UpstreamError(f"{self.http.name} has no project {name!r}.")


def _summary(root: Json) -> TraceSummary:
    return summary(
        first(root, "trace_id", "id"),
        root["start_time"],
        root.get("end_time"),
        name=root.get("name"),
        status=status_of(failed=bool(root.get("error")), ended=bool(root.get("end_time"))),
        input_tokens=root.get("prompt_tokens"),
        output_tokens=root.get("completion_tokens"),
        usd=root.get("total_cost"),
    )
