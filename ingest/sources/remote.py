"""A source on the other side of the network."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from everdict.schemas.base import Configurable
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import Correlation, SourceSpec, Trace, TraceSummary
from ingest import limits
from ingest.artifacts import with_artifacts
from ingest.connection import Connection, UpstreamError
from ingest.drafts import malformed
from ingest.sources.base import Source, Window
from ingest.spans.normaliser import Normaliser
from ingest.spans.span import Span


class RemoteSource(Configurable, Source):
    def __init__(self, workspace: str, spec: SourceSpec, *, patient: bool) -> None:
        self.spec, self.kind = spec, spec.kind
        self.config = self.read_config(spec)
        self.http = Connection(workspace, spec, patient=patient)

    @abstractmethod
    def _by_id(self, id: str) -> Iterable[Span]: ...

    @abstractmethod
    def _tagged(self, value: str) -> Iterable[str]:
        """The ids of the traces whose `correlateTag` has this value."""

    @abstractmethod
    def _list(self, window: Window) -> tuple[list[TraceSummary], Any]: ...

    def close(self) -> None:
        self.http.close()

    def _spans(self, id: str, correlate: Correlation | None) -> list[Span]:
        with self._reading():
            ids = dict.fromkeys(self._tagged(id) if (correlate or self.spec.correlate) == "tag" else [id])
            if len(ids) > limits.TRACES_PER_RUN:
                raise UpstreamError(f"More than {limits.TRACES_PER_RUN} traces have the tag {id!r}.")
            spans: list[Span] = []
            for trace_id in ids:
                found = list(islice(self._by_id(trace_id), limits.SPANS_PER_TRACE + 1))
                if not found and trace_id != id:
                    raise UpstreamError(f"{self.http.name} lists the trace {trace_id} but lacks it.", retryable=True)
                spans += found
                if len(spans) > limits.SPANS_PER_TRACE:
                    raise UpstreamError(f"The trace {id} is over the limit of {limits.SPANS_PER_TRACE:,} spans.")
            return spans

    def _page(self, window: Window) -> tuple[list[TraceSummary], Any]:
        with self._reading():
            return self._list(window)

    def _trace(self, spans: list[Span], mapping: SpanAttrMapping | None) -> Trace:
        trace = Normaliser(mapping or self.spec.mapping).trace_of(spans, self.kind, self.http.name)
        return with_artifacts(trace, self.spec, self.http.credential)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with malformed(self.http.name, f"as a reply of {self.kind}", UpstreamError):
            yield
