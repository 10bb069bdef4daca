from collections.abc import Iterable
from typing import Any

from everdict.plugins import RemoteSource, Span, TraceSummary, Window, segment, spans_of, summary


class AcmeSource(RemoteSource):
    """Reads traces as OTLP JSON. `self.http` adds the credential, the limits and the back-off."""

    def _by_id(self, id: str) -> Iterable[Span]:
        return spans_of(self.http.find(f"/traces/{segment(id)}") or {})

    def _tagged(self, value: str) -> Iterable[str]:
        return self.http.get("/search", key=self.spec.correlate_tag, value=value)["ids"]

    def _list(self, window: Window) -> tuple[list[TraceSummary], Any]:
        since, until = window.since.isoformat(), window.until.isoformat()
        page = self.http.get("/traces", since=since, until=until, limit=window.limit, cursor=window.position)
        return [summary(row["id"], row["start"], row["end"]) for row in page["rows"]], page["next"]
