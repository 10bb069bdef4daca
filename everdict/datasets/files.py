"""The rows of a dataset file, whatever its format."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import PurePosixPath
from typing import IO, Any, cast

from everdict import limits
from everdict.datasets.cases import refuse_too_many
from everdict.datasets.tables import Row, delimited_rows
from everdict.documents import parse_json, parse_yaml
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.cases import Columns
from everdict.text import must_be_utf8, text_of

_DELIMITED = (".csv", ".tsv", ".txt")
_JSON_LINES = (".jsonl", ".ndjson")
_WHOLE = (".json", ".yaml", ".yml")


def file_stem(name: str) -> str:
    return PurePosixPath(re.sub(r"(?i)\.gz$", "", name)).stem


def file_rows(file: IO[bytes], name: str, fields: Columns, sheet: str | None = None) -> Iterator[Row]:
    suffix = PurePosixPath(name.lower().removesuffix(".gz")).suffix
    if name.lower().endswith(".xlsx"):
        from everdict.datasets.spreadsheets import spreadsheet_rows

        return spreadsheet_rows(file, name, fields, sheet)
    if suffix not in (*_DELIMITED, *_JSON_LINES, *_WHOLE):
        raise BadRequest(f"{name}: the name must end in .csv, .tsv, .json, .jsonl, .yaml or .xlsx (text may add .gz).")
    unpacked = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if name.lower().endswith(".gz") else file
    line_count = _measure(unpacked, name, limits.WHOLE_DATASET_BYTES if suffix in _WHOLE else limits.DATASET_BYTES)
    unpacked.seek(0)
    if suffix in _WHOLE:
        text = text_of(unpacked.read(), name)
        return _json(text, name) if suffix == ".json" else listed_rows(parse_yaml(text, name), name)
    stream = io.TextIOWrapper(unpacked, encoding="utf-8-sig")
    if line_count > limits.CASES:
        # Counting rows takes a tenth of the time of making cases of them.
        lines = _lines(stream, name)
        rows = delimited_rows(lines, name, fields) if suffix in _DELIMITED else filter(str.strip, lines)
        refuse_too_many(sum(1 for _ in islice(rows, limits.CASES + 1)), name)
        stream.seek(0)
    lines = _lines(stream, name)
    return delimited_rows(lines, name, fields) if suffix in _DELIMITED else _json_lines(lines, name)


def _measure(unpacked: IO[bytes], name: str, most: int) -> int:
    """Counts lines, and refuses a file that is too large before any time goes into parsing it."""
    size = line_count = 0
    try:
        while chunk := unpacked.read(limits.MIB):
            size, line_count = size + len(chunk), line_count + max(chunk.count(b"\n"), chunk.count(b"\r"))
            if size > most:
                raise TooLarge(f"{name} holds over {limits.in_mib(most)}, the limit for this format.")
            if line_count > limits.DATASET_LINES:
                raise TooLarge(f"{name} has more than {limits.DATASET_LINES:,} lines.")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadRequest(f"{name} is not a complete gzip file: {error}.") from error
    return line_count


def _lines(stream: IO[str], name: str) -> Iterator[str]:
    with must_be_utf8(name):
        for number, line in enumerate(iter(partial(stream.readline, limits.CASE_BYTES + 1), ""), 1):
            if len(line) > limits.CASE_BYTES:
                raise TooLarge(f"{name}, line {number}: a line may hold at most {limits.in_mib(limits.CASE_BYTES)}.")
            yield line


def _json_lines(lines: Iterator[str], name: str) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if number == 1 and line.startswith("["):
            raise BadRequest(f"{name}, line 1: this is a JSON list, not one case on each line. Name the file .json.")
        if line.strip():
            yield _row(parse_json(line.rstrip(), name, number), f"{name}, line {number}")


def _json(text: str, name: str) -> Iterator[Row]:
    # Many tools write JSON Lines under the name .json.
    if re.match(r"\s*\{.*\}[ \t]*\n\s*\{", text):
        return _json_lines(io.StringIO(text), name)
    return listed_rows(parse_json(text, name) if text.strip() else None, name)


def listed_rows(document: Any, name: str) -> Iterator[Row]:
    """A list of cases, or a mapping around one."""
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list) and value and type(value[0]) is dict]
        document = document.get("cases", lists[0] if len(lists) == 1 else document)
    if not isinstance(document, list | None):
        raise BadRequest(f"{name} must hold a list of cases, or a mapping with the list under 'cases'.")
    refuse_too_many(len(document or []), name)
    return (_row(item, f"{name}, case {number}") for number, item in enumerate(document or [], 1))


def _row(item: Any, where: str) -> Row:
    if not isinstance(item, dict):
        raise BadRequest(f'{where}: a case must be a mapping, such as {{"task": "...", "expected": "..."}}.')
    return where, item
