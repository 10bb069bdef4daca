"""This source reads Jaeger's query API. Recent releases search only through version 3 of it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from everdict.errors import BadRequest
from everdict.schemas.platforms import TraceSummary
from ingest import limits
from ingest.connection import UpstreamError
from ingest.formats import jaeger, otlp
from ingest.sources.base import Window, summary_of
from ingest.sources.remote import RemoteSource
from ingest.spans.span import Span
from ingest.values import Json, moment_of, nanoseconds

_TAG_SEARCH_DAYS = 30
_DEEPEST_SEARCH = 1500


class Jaeger(RemoteSource):
    def _by_id(self, id: str) -> Iterable[Span]:
        reply = self.http.find(f"/api/traces/{id}") if re.fullmatch(r"[0-9a-fA-F]{1,32}", id) else None
        return self._spans_in(reply) if reply else []

    def _tagged(self, value: str) -> Iterable[str]:
        now = datetime.now(UTC)
        start, end = _micro(now - timedelta(days=_TAG_SEARCH_DAYS)), _micro(now + timedelta(hours=1))
        return self._search(None, start, end, limits.TRACES_PER_RUN + 1, {self.spec.correlate_tag: value})

    def _list(self, window: Window) -> tuple[list[TraceSummary], Any]:
        """Jaeger has no pages, and which traces a full reply leaves out depends on its storage.

        So a page is a stretch of time, narrowed until the reply is not full.
        """
        floor = start = _micro(window.since)
        end = window.position or _micro(window.until) - 1
        while True:
            depth = window.limit + 1 if start < end else _DEEPEST_SEARCH
            found = self._search(window.scope, start, end, depth, None)
            starts = {id: min(span.start for span in spans) // 1000 for id, spans in found.items()}
            if len(found) < depth:
                break
            if start == end:
                raise UpstreamError(f"{self.http.name} has more traces at one instant than it will list.")
            guess = sorted(starts.values())[len(starts) // 4 + 1 if len(starts) > 2 else -1]
            start = guess if start < guess <= end else (start + end + 1) // 2
        inside = sorted((id for id in found if start <= starts[id] <= end), key=starts.__getitem__, reverse=True)
        return [summary_of(found[id]) for id in inside], start - 1 if start > floor else None

    def _search(self, scope: str | None, start: int, end: int, most: int, tags: Json | None) -> dict[str, list[Span]]:
        if not (service := scope or self.spec.service):
            raise BadRequest("Jaeger searches within one service. Set the source's `service`.")
        wanted = json.dumps(tags) if tags else None
        reply = self.http.find("/api/traces", service=service, start=start, end=end, limit=most, tags=wanted)
        if reply is not None:
            spans = self._spans_in(reply)
        else:
            # Version 3 answers 404 for no match, so first make sure that it is there at all.
            self.http.get("/api/v3/services")
            times = [moment_of(micro * 1000).isoformat() for micro in (start, end)]
            query = {"serviceName": service, "startTimeMin": times[0], "startTimeMax": times[1]}
            named = {
                f"query.{key}": value for key, value in {**query, "searchDepth": most, "attributes": wanted}.items()
            }
            spans = list(otlp.spans_of(self.http.find("/api/v3/traces", **named) or {}))
        by_trace = defaultdict(list)
        for span in spans:
            by_trace[span.trace_id].append(span)
        return by_trace

    def _spans_in(self, reply: Json) -> list[Span]:
        if reply.get("errors"):
            raise UpstreamError(f"{self.http.name} answered only in part: {str(reply['errors'])[:300]}", retryable=True)
        if otlp.matches(reply):
            return list(otlp.spans_of(reply))
        return [span for trace in reply["data"] or () for span in jaeger.spans_of(trace)]


def _micro(moment: datetime) -> int:
    return nanoseconds(moment) // 1000
