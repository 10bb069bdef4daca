"""This module reads the records of a JSON or JSON Lines file of any size, a buffer at a time.

The streaming library ijson is faster, but it names no line in an error, refuses NaN and integers over 64 bits, and lets
a repeated key pass. jiter and msgspec hold a whole document in memory.
"""

import json
import marshal
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any, NamedTuple

from pydantic_core import from_json

from everdict.core.documents import refuse_crowded_json
from everdict.core.limits import MIB, in_mib
from everdict.core.text import must_be_utf8
from everdict.errors import BadRequest, TooLarge
from ingest import limits
from ingest.values import Json

_BUFFER_CHARS = MIB
_PIECE_CHARS = MIB // 8
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]").search
_RUN_CHARS = MIB // 16
_SMALL_CHARS = 2048
_SPACE = " \t\r\n"
_OPENING = re.compile(r'\{\s*"\w+"').match
_DECODE = json.JSONDecoder().raw_decode

# The lists that make a document large. Such a document is given in pieces, each with a part of the list.
_OTLP: Json = {"scopeSpans": {"spans": {}}}
_LONG_LISTS: Json = {"resourceSpans": _OTLP, "batches": _OTLP, "data": {}, "runs": {}, "traces": {}, "samples": {}}


def _distinct(pairs: list[tuple[str, Any]]) -> Json:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return record


_DECODE_DISTINCT = json.JSONDecoder(object_pairs_hook=_distinct).raw_decode


class Records:
    """Iterating gives the file's values in turn, with each list at the top level opened into its items."""

    def __init__(self, text: IO[str], name: str) -> None:
        self.name = name
        self.line = 1
        self.list_number = 0
        self.has_next_page = False
        self._text, self._buffer, self._at, self._counted, self._dropped = text, "", 0, 0, 0
        self._singly_until = self._released = 0
        self._last_size = _SMALL_CHARS
        self._all = self._records()
        self._ahead: list[Any] = []

    def __str__(self) -> str:
        return f"{self.name}, line {self.line}"

    def __iter__(self) -> Iterator[Any]:
        yield from self._ahead
        yield from self._all

    def first(self) -> Any:
        """Returns the first record without using it up, so iterating still starts with it."""
        self._ahead = self._ahead or list(islice(self._all, 1))
        if not self._ahead:
            raise BadRequest(f"{self.name} holds no trace.")
        return self._ahead[0]

    def release(self) -> None:
        """Says that nothing read so far is still held, so the limit counts from here."""
        self._released = self._dropped + self._at

    def _records(self) -> Iterator[Any]:
        while mark := self._peek():
            if mark == "[":
                self.list_number += 1
                for _ in self._members("]"):
                    yield from self._record()
            else:
                yield from self._record()

    def _record(self) -> Iterator[Any]:
        is_object = self._peek() == "{"
        self._count_lines(self._at)
        start = self._dropped + self._at
        yield from (self._small_record() or self._pieces(_LONG_LISTS)) if is_object else [self._value()]
        self._last_size = self._dropped + self._at - start

    def _small_record(self) -> list[Json]:
        """After a small record the next is likely small too, and one call reads it. `_pieces` explains any fault."""
        if self._last_size < _SMALL_CHARS:
            with suppress(ValueError, RecursionError):
                record, end = _DECODE_DISTINCT(self._buffer, self._at)
                if end - self._at < _PIECE_CHARS:
                    self._at = end
                    return [record]
        return []

    def _pieces(self, long_lists: Json) -> Iterator[Json]:
        record: Json = {}
        split = False
        for _ in self._members("}"):
            key = self._value() if self._peek() == '"' else self._refuse("Expecting a key in double quotes")
            self._take(":")
            if key in record or (split and key == "resource"):
                self._refuse(f"The key {key!r} is given twice" if key in record else "'resource' must precede spans")
            # Beside other keys, a common word such as `data` may be a mere field of the record.
            if key not in long_lists or self._peek() != "[" or (long_lists is _LONG_LISTS and _is_field(key, record)):
                record[key] = self._value()
                continue
            record[key], start, inner = [], self._dropped + self._at, long_lists[key]
            for _ in self._members("]"):
                items = self._pieces(inner) if inner and self._peek() == "{" else self._items()
                for item in items:
                    if record[key] and self._dropped + self._at - start > _PIECE_CHARS:
                        yield record
                        record, start, split = {**record, key: []}, self._dropped + self._at, True
                    record[key].append(item)
        yield record

    def _items(self) -> list[Any]:
        """Returns the next item of a list and those that follow it, since one call of the parser costs less than many.

        They are taken to end before a later item that opens as this one does. A wrong guess is not valid JSON.
        """
        self._peek()
        if self._dropped + self._at >= self._singly_until:
            ahead = self._buffer[self._at : self._at + _RUN_CHARS]
            opening = _OPENING(ahead)
            run = ahead[: max(ahead.rfind(opening[0]), 0)].rstrip(_SPACE) if opening else ""
            if run.endswith(","):
                with suppress(ValueError, TypeError):
                    items: list[Any] = from_json(f"[{run[:-1]}]")
                    self._at += len(run) - 1
                    return items
            self._singly_until = self._dropped + self._at + len(run or ahead)
        return [self._value()]

    def _members(self, closer: str) -> Iterator[None]:
        """Stops at each member of the object or list that opens here."""
        self._at += 1
        if self._peek() == closer:
            self._at += 1
            return
        yield
        while self._take("," + closer) == ",":
            yield

    def _take(self, marks: str) -> str:
        if not (mark := self._peek()) or mark not in marks:
            self._refuse(f"Expecting {' or '.join(map(repr, marks))}" if mark else "The file ends too soon")
        self._at += 1
        return mark

    def _peek(self) -> str:
        while not (found := _NOT_SPACE(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _DECODE(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut = error.pos > len(self._buffer) - 16 or error.msg.startswith("Unterminated")
                if cut:
                    refuse_crowded_json(self._buffer[self._at :])
                if not (cut and self._read_more()):
                    self._at = error.pos
                    self._refuse(error.msg)
            else:
                # A number at the buffer's end may go on in the next one.
                if end < len(self._buffer) - 2 or not self._read_more():
                    self._at = end
                    return value

    def _read_more(self) -> bool:
        # A transcript of many records is in memory all at once, just as one long record is.
        room = limits.RECORD_BYTES - (self._dropped + len(self._buffer) - self._released)
        if room < 0:
            raise TooLarge(f"{self}: one record or transcript is over the limit of {in_mib(limits.RECORD_BYTES)}.")
        with must_be_utf8(self.name):
            more = self._text.read(min(max(_BUFFER_CHARS, len(self._buffer) - self._at), room + 1))
        if more:
            self._count_lines(self._at)
            self._dropped += self._at
            self._buffer, self._at, self._counted = self._buffer[self._at :] + more, 0, 0
        return bool(more)

    def _count_lines(self, end: int) -> None:
        self.line += self._buffer.count("\n", self._counted, end)
        self._counted = end

    def _refuse(self, cause: str) -> Any:
        self._count_lines(self._at)
        near = self._buffer[max(self._at - 20, 0) : self._at + 20]
        raise BadRequest(f"{self}: not valid JSON ({cause}) near {near!r}.")


def _is_field(key: str, earlier: Json) -> bool:
    return "eval" not in earlier if key == "samples" else bool(earlier)


class Extent(NamedTuple):
    start: int
    size: int


class SpillFile:
    """A spill file keeps records on disk while they wait for the rest of their trace, which may be in a later file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write(self, value: Any) -> Extent:
        return Extent(self._file.tell(), self._file.write(marshal.dumps(value)))

    def read(self, extent: Extent) -> Any:
        self._file.flush()
        return marshal.loads(os.pread(self._file.fileno(), extent.size, extent.start))
