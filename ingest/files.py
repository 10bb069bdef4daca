"""This module reads trace files of any known format, which it recognises by their content."""

import gzip
import io
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, cast

from everdict.core.limits import in_mib
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import Trace
from ingest import limits
from ingest.catalog import recognise
from ingest.drafts import Draft, Written, malformed
from ingest.records import Extent, Records, SpillFile
from ingest.spans.normaliser import Normaliser
from ingest.spans.span import Span
from ingest.transcripts import atif, inspect_logs
from ingest.transcripts.atif import Parts
from ingest.transcripts.claude_sessions import Log, Logs

# Protobuf starts with the byte of a line break, as JSON may; but JSON never holds a raw control character.
_PROTOBUF = re.compile(rb"\n[^\x00-\x08\x0e-\x1f]*[\x00-\x08\x0e-\x1f]")
_HEAD_BYTES = 4096

File = Path | tuple[str, IO[bytes]]
_HELD_SPANS = 200


@dataclass(slots=True)
class _Entry:
    format: str
    origin: str
    spans: int = 0
    size: int = 0
    extents: list[Extent] = field(default_factory=list)


class Spool:
    """A spool sorts spans into their traces on disk, since a trace's last span may be in the last file."""

    def __init__(self, file: SpillFile) -> None:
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
            entry, extent = self._entries[trace_id], self._file.write(spans)
            entry.extents.append(extent)
            entry.spans, entry.size = entry.spans + len(spans), entry.size + extent.size
            if entry.spans > limits.SPANS_PER_TRACE or entry.size > limits.SPAN_BYTES_PER_TRACE:
                most = f"{limits.SPANS_PER_TRACE:,} spans or {in_mib(limits.SPAN_BYTES_PER_TRACE)}"
                raise TooLarge(f"{entry.origin}: the trace {trace_id} is over the limit of {most}.")
        self._held.clear()

    def traces(self) -> Iterator[tuple[list[Span], str, str]]:
        """Yields each trace's spans, format and origin, in the order in which the traces first appeared."""
        self.flush()
        for entry in self._entries.values():
            parts = map(self._file.read, entry.extents)
            yield [Span._make(fields) for part in parts for fields in part], entry.format, entry.origin


def read_traces(files: Iterable[File], mapping: SpanAttrMapping | None = None) -> Iterator[Trace]:
    """Takes paths, or seekable streams with their names, which it closes.

    Traces that may be spread over files, such as spans, come last. Bad input raises BadRequest or TooLarge.
    """
    return (written.trace for written in read_written(files, mapping))


def read_written(files: Iterable[File], mapping: SpanAttrMapping | None = None) -> Iterator[Written]:
    """Reads as `read_traces` does, and gives each trace with its JSON, for storing."""
    with TemporaryFile() as temporary:
        spill = SpillFile(temporary)
        spool, parts, logs = Spool(spill), Parts(spill), Logs(spill)
        for file in files:
            name = file[0] if isinstance(file, tuple) else str(file)
            try:
                with file[1] if isinstance(file, tuple) else file.open("rb") as stream:
                    yield from _read(stream, name, spool, parts, logs)
            except (OSError, EOFError, zlib.error) as error:
                raise BadRequest(f"{name}: cannot be read ({getattr(error, 'strerror', None) or error}).") from error
        for draft in parts.attempts():
            with malformed(draft.facts["origin"], "atif"):
                yield draft.write()
        yield from logs.sessions()
        normaliser = Normaliser(mapping)
        for spans, format, origin in spool.traces():
            gap = f"{origin} ends with a cursor. Save every page in the one file." if origin in spool.paged else None
            yield normaliser.write(spans, format, origin, gap)


def read_trace(content: bytes, name: str, mapping: SpanAttrMapping | None = None) -> Trace:
    """Reads the one trace that one run of an agent wrote, such as the output of Claude Code or Codex."""
    [trace, *more] = islice(read_traces([(name, io.BytesIO(content))], mapping), 2)
    if more:
        raise BadRequest(f"{name} holds more than one trace.")
    return trace


def is_protobuf(head: bytes) -> bool:
    return bool(_PROTOBUF.match(head[:_HEAD_BYTES]))


def _read(stream: IO[bytes], name: str, spool: Spool, parts: Parts, logs: Logs) -> Iterator[Written]:
    with ExitStack() as stack:
        if _head(stream).startswith(b"\x1f\x8b"):
            stream = stack.enter_context(cast(IO[bytes], gzip.GzipFile(fileobj=stream, mode="rb")))
        format, place, items = _open(stream, name)
        empty = True
        with malformed(place, format):
            for item in items:
                empty = False
                if isinstance(item, Span):
                    spool.add(item, format, name)
                elif isinstance(item, atif.Trajectory):
                    parts.add(item, name)
                elif isinstance(item, Log):
                    logs.add(item)
                else:
                    yield item.write()
                if isinstance(place, Records):
                    place.release()
            spool.flush()
        if isinstance(place, Records) and place.has_next_page:
            spool.paged.add(name)
        if empty:
            raise BadRequest(f"{name} holds no trace.")


def _open(stream: IO[bytes], name: str) -> tuple[str, object, Iterable[Draft | Span | Log]]:
    head = _head(stream)
    if head.startswith(b"PK\x03\x04"):
        return "inspect", name, inspect_logs.read_archive(stream, name)
    if is_protobuf(head):
        from ingest.formats.otlp_protobuf import spans_in

        return "otlp", name, spans_in(stream)
    records = Records(io.TextIOWrapper(stream, "utf-8-sig", newline=""), name)
    with malformed(records, "JSON"):
        format = recognise(records)
    return format.name, records, format.read(records)


def _head(stream: IO[bytes]) -> bytes:
    head = stream.read(_HEAD_BYTES)
    stream.seek(0)
    return head
