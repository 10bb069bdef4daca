"""This module reads the rows of a dataset file, whatever its format, and knows the line on which each starts."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, repeat
from pathlib import PurePosixPath
from typing import IO, Any, cast

import yaml

from everdict.core import limits
from everdict.core.documents import parse_json, parse_yaml
from everdict.core.text import must_be_utf8, text_of
from everdict.datasets.cases import refuse_too_many
from everdict.datasets.tables import Row, delimited_rows
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.cases import Columns

_DELIMITED = (".csv", ".tsv", ".txt")
_JSON_LINES = (".jsonl", ".ndjson")
_WHOLE = (".json", ".yaml", ".yml")
_BETWEEN_VALUES = re.compile(r"[\s,:]*+")
_DECODER = json.JSONDecoder()


def file_stem(name: str) -> str:
    return PurePosixPath(re.sub(r"(?i)\.gz$", "", name)).stem


def file_rows(file: IO[bytes], name: str, fields: Columns, sheet: str | None = None) -> Iterator[Row]:
    suffix = PurePosixPath(name.lower().removesuffix(".gz")).suffix
    if name.lower().endswith(".xlsx"):
        from everdict.datasets.spreadsheets import spreadsheet_rows

        return spreadsheet_rows(file, name, fields, sheet)
    if name.lower().endswith(".parquet"):
        from everdict.datasets.parquet import parquet_rows

        return parquet_rows(file, name)
    if suffix not in (*_DELIMITED, *_JSON_LINES, *_WHOLE):
        raise BadRequest(
            f"{name}: the name must end in .csv, .tsv, .json, .jsonl, .yaml, .xlsx or .parquet (text may add .gz)."
        )
    unpacked = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if name.lower().endswith(".gz") else file
    line_count = _measure(unpacked, name, limits.WHOLE_DATASET_BYTES if suffix in _WHOLE else limits.DATASET_BYTES)
    unpacked.seek(0)
    if suffix in _WHOLE:
        text = text_of(unpacked.read(), name)
        if suffix == ".json":
            return _json(text, name)
        if line_count > limits.CASES:
            refuse_too_many(count_yaml_items(text), name)
        return listed_rows(parse_yaml(text, name), name, partial(yaml_item_lines, text))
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
    return listed_rows(parse_json(text, name) if text.strip() else None, name, partial(json_item_lines, text))


def listed_rows(
    document: Any, name: str, item_lines: Callable[[str | None], Iterator[int]] | None = None
) -> Iterator[Row]:
    """Reads a list of cases, or a mapping around one. `item_lines` is given the list's key in that mapping."""
    key = _key_of_cases(document) if isinstance(document, dict) else None
    items = document if key is None else document[key]
    if not isinstance(items, list | None):
        raise BadRequest(f"{name} must hold a list of cases, or a mapping with the list under 'cases'.")
    refuse_too_many(len(items or []), name)
    lines = chain(item_lines(key) if item_lines else [], repeat(None))
    for number, (item, line) in enumerate(zip(items or [], lines, strict=False), 1):
        yield _row(item, f"{name}, line {line}, case {number}" if line else f"{name}, case {number}")


def _key_of_cases(document: dict[str, Any]) -> str | None:
    if "cases" in document:
        return "cases"
    keys = [key for key, value in document.items() if isinstance(value, list) and value and type(value[0]) is dict]
    return keys[0] if len(keys) == 1 else None


def _row(item: Any, where: str) -> Row:
    if not isinstance(item, dict):
        raise BadRequest(f'{where}: a case must be a mapping, such as {{"task": "...", "expected": "..."}}.')
    return where, item


def json_item_lines(text: str, key: str | None) -> Iterator[int]:
    """Yields each item's line in valid JSON. `key` is the list's top-level key, or None if the document is the list."""

    def skip_gap(position: int) -> int:
        gap = _BETWEEN_VALUES.match(text, position)
        return gap.end() if gap else position

    position = skip_gap(skip_gap(0) + 1)
    while key is not None:
        name, position = _DECODER.raw_decode(text, position)
        if name == key:
            position = skip_gap(skip_gap(position) + 1)
            break
        position = skip_gap(_DECODER.raw_decode(text, skip_gap(position))[1])
    line, counted = 1, 0
    while text[position] != "]":
        line, counted = line + text.count("\n", counted, position), position
        yield line
        position = skip_gap(_DECODER.raw_decode(text, position)[1])


def yaml_item_lines(text: str, key: str | None) -> Iterator[int]:
    """Yields each item's line, or nothing for a list that the key reaches through an alias."""
    item_depth = 1 if key is None else 2
    depth, in_list = 0, key is None
    for event in yaml.parse(text, yaml.CSafeLoader):
        if in_list and depth == item_depth and isinstance(event, yaml.NodeEvent) and event.start_mark:
            yield event.start_mark.line + 1
        elif key is not None and depth == 1 and isinstance(event, yaml.ScalarEvent):
            in_list = event.value == key
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1


def count_yaml_items(text: str) -> int:
    """Counts, without parsing, the lines that start an item as the document's first item starts."""
    first = re.search(r"^ *- ", text, re.MULTILINE)
    return text.count(f"\n{first[0]}", first.start()) + 1 if first else 0
