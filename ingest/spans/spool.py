"""Sorts spans into their traces on disk, since a trace's last span may be in the last file."""

import marshal
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

from everdict.core.limits import in_mib
from everdict.errors import TooLarge
from ingest import limits
from ingest.spans.span import Span

_HELD_SPANS = 200


@dataclass(slots=True)
class _Entry:
    format: str
    origin: str
    spans: int = 0
    size: int = 0
    extents: list[tuple[int, int]] = field(default_factory=list)


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        # The origins that are only the first pages of a longer reply.
        self.paged: set[str] = set()
        self._entries: dict[str, _Entry] = {}
        self._held: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
        self._count = 0

    def add(self, span: Span, format: str, origin: str) -> None:
        if span.trace_id not in self._entries:
            self._entries[span.trace_id] = _Entry(format, origin)
        self._held[span.trace_id].append(span[:])
        self._count += 1
        if self._count % _HELD_SPANS == 0:
            self.flush()

    def flush(self) -> None:
        for trace_id, spans in self._held.items():
            entry, content = self._entries[trace_id], marshal.dumps(spans)
            entry.extents.append((self._file.tell(), self._file.write(content)))
            entry.spans, entry.size = entry.spans + len(spans), entry.size + len(content)
            if entry.spans > limits.SPANS_PER_TRACE or entry.size > limits.SPAN_BYTES_PER_TRACE:
                most = f"{limits.SPANS_PER_TRACE:,} spans or {in_mib(limits.SPAN_BYTES_PER_TRACE)}"
                raise TooLarge(f"{entry.origin}: the trace {trace_id} is over the limit of {most}.")
        self._held.clear()

    def traces(self) -> Iterator[tuple[list[Span], str, str]]:
        """Each trace's spans, format and origin, in the order in which the traces first appeared."""
        self.flush()
        self._file.flush()
        for entry in self._entries.values():
            parts = (marshal.loads(os.pread(self._file.fileno(), size, at)) for at, size in entry.extents)
            yield [Span._make(fields) for part in parts for fields in part], entry.format, entry.origin
