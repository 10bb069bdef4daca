"""This source reads Langfuse's public API: observations on version 4, and traces on a server that lacks those."""

import json
from collections.abc import Iterable
from typing import Any

from everdict.schemas.platforms import TraceSummary
from ingest.connection import segment
from ingest.formats import langfuse
from ingest.sources.base import Window, status_of, summary
from ingest.sources.remote import RemoteSource
from ingest.spans.span import Span
from ingest.values import Json

API = "/api/public"
_FIELDS = "core,basic,io,model,usage,metadata,trace_context"


class _NoVersion4(Exception):
    pass


class Langfuse(RemoteSource):
    _version_4: bool | None = None

    def _by_id(self, id: str) -> Iterable[Span]:
        query = {"traceId": id, "fields": _FIELDS, "limit": 1000, "expandMetadata": "attributes,resourceAttributes"}
        try:
            rows = list(self.http.pages(lambda cursor: self._observations(cursor=cursor, **query)))
        except _NoVersion4:
            rows = list(filter(None, [self.http.find(f"{API}/traces/{segment(id)}")]))
        return (span for row in rows for span in langfuse.spans_of(row) if span.trace_id == id)

    def _tagged(self, value: str) -> Iterable[str]:
        """Langfuse's tags are plain words, so the tag is `KEY:VALUE`."""
        tag = f"{self.spec.correlate_tag}:{value}"
        condition = json.dumps([{"type": "arrayOptions", "column": "traceTags", "operator": "all of", "value": [tag]}])
        try:
            rows = list(self.http.pages(lambda at: self._observations(cursor=at, filter=condition, limit=1000)))
        except _NoVersion4:
            return [trace["id"] for trace in self.http.pages(lambda page: self._traces(page, tags=tag, limit=100))]
        return [row["traceId"] for row in rows]

    def _list(self, window: Window) -> tuple[list[TraceSummary], Any]:
        since, until, position = window.since.isoformat(), window.until.isoformat(), window.position
        try:
            rows, cursor = self._observations(
                cursor=position, isRootObservation="true", fromStartTime=since, toStartTime=until, limit=window.limit
            )
        except _NoVersion4:
            traces, page = self._traces(position, fromTimestamp=since, toTimestamp=until, limit=min(window.limit, 100))
            return [
                summary(t["id"], t["timestamp"], None, name=t.get("name"), usd=t.get("totalCost")) for t in traces
            ], page
        return [_summary(row) for row in rows], cursor

    def _observations(self, **query: Any) -> tuple[list[Json], Any]:
        """Once version 4 has answered, a 404 is an error and no reason to fall back."""
        read = self.http.get if self._version_4 else self.http.find
        reply = None if self._version_4 is False else read(f"{API}/v2/observations", **query)
        self._version_4 = reply is not None
        if reply is None:
            raise _NoVersion4
        return reply["data"], reply["meta"].get("cursor")

    def _traces(self, page: int | None, **query: Any) -> tuple[list[Json], Any]:
        reply = self.http.get(f"{API}/traces", page=page or 1, orderBy="timestamp.asc", **query)
        meta = reply["meta"]
        return reply["data"], meta["page"] + 1 if meta["page"] < meta["totalPages"] else None


def _summary(root: Json) -> TraceSummary:
    status = status_of(failed=root.get("level") == "ERROR", ended=bool(root.get("endTime")))
    return summary(root["traceId"], root["startTime"], root.get("endTime"), name=root.get("name"), status=status)
