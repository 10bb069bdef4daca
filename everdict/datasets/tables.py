"""This module turns rows of cells, from CSV or a spreadsheet, into named values."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any

from everdict.core import limits
from everdict.core.text import storable
from everdict.datasets.cells import Cells
from everdict.datasets.columns import Line, filled_count, find_header, implied_header, names_the_task, no_column
from everdict.errors import BadRequest, EverdictError, TooLarge
from everdict.schemas.cases import Columns

Row = tuple[str, dict[str, Any]]
"""A row is its place, in words for an error, and its values by column."""

HEADER_SEARCH_LINES = 30
_SEPARATORS = ",;\t|"
_SAMPLE_CHARS = 256 * limits.KIB

csv.field_size_limit(limits.CASE_BYTES)


def refuse_wide(column_count: int, where: str) -> None:
    if column_count > limits.COLUMNS:
        raise TooLarge(f"{where} has more than {limits.COLUMNS:,} columns.")


@contextmanager
def readable(name: str, file_format: str, advice: str) -> Iterator[None]:
    """The readers of binary formats have no one error: a damaged file raises whatever the damage leads to."""
    try:
        yield
    except EverdictError:
        raise
    except Exception as error:
        raise BadRequest(f"{name} is not a readable {file_format} file ({str(error)[:200]}). {advice}") from error


def delimited_rows(lines: Iterator[str], name: str, fields: Columns) -> Iterator[Row]:
    head = _first_lines(lines)
    if head and head[0].startswith("```"):
        raise BadRequest(f"{name}, line 1: remove the lines of the Markdown fence.")
    sample = [line[:_SAMPLE_CHARS] for line in head]
    if head and re.fullmatch(r"sep=.\s*", head[0]):
        separator, head[0] = head[0][4], ""
    else:
        separator = max(_SEPARATORS, key=lambda separator: _header_fit(sample, separator, fields))
    padded = _is_padded(sample, separator, fields)
    return table_rows(_split(chain(head, lines), separator, padded, name), f"{name}, line", fields)


def _first_lines(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in islice(lines, HEADER_SEARCH_LINES):
        head.append(line)
        size += len(line)
        if size > _SAMPLE_CHARS:
            break
    return head


def _is_padded(head: list[str], separator: str, fields: Columns) -> bool:
    """Spaces that start a cell are data, unless the header shows that the file has one after every separator."""
    rows = (line.replace('"', "").split(separator) for line in head)
    header = next((cells for cells in rows if names_the_task(cells, fields)), [])
    return len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])


def _header_fit(head: list[str], separator: str, fields: Columns) -> tuple[bool, bool, int]:
    """A separator fits if it reveals a header or even rows, and the more columns the better."""
    lines: list[Line] = []
    with suppress(csv.Error):
        lines.extend(enumerate(csv.reader(io.StringIO("".join(head)), delimiter=separator, skipinitialspace=True)))
    lines = list(filled_lines(lines))
    if not lines:
        return False, False, 0
    position = None if implied_header(lines, fields) else find_header(lines, fields)
    if position is not None:
        return True, True, filled_count(lines[position][1])
    widths = {len(cells) for _, cells in lines}
    is_even = len(widths) == 1 and widths != {1}
    if is_even and separator == "\t":
        # A sentence may hold commas, but it holds no tabs.
        return False, True, limits.COLUMNS
    return False, is_even, filled_count(lines[0][1])


def _split(lines: Iterable[str], separator: str, padded: bool, name: str) -> Iterator[Line]:
    start, size = 1, 0

    def counted(line: str) -> str:
        nonlocal size
        if (size := size + len(line)) > limits.CASE_BYTES:
            most = limits.in_mib(limits.CASE_BYTES)
            raise TooLarge(f"{name}, line {start}: this row is over {most}, or a quote is never closed.")
        return storable(line)

    reader = csv.reader(map(counted, lines), delimiter=separator, strict=True, skipinitialspace=padded)
    try:
        for cells in reader:
            refuse_wide(len(cells), f"{name}, line {start}")
            if separator == "\t" and any(_swallows_rows(cell, len(cells)) for cell in cells):
                raise BadRequest(f"{name}, line {start}: a quote here swallows the next rows. Save the file as CSV.")
            yield start, cells
            start, size = reader.line_num + 1, 0
    except csv.Error as error:
        cause = 'a quote is not closed, or text follows it. Inside a quoted cell, write " as ""'
        raise BadRequest(f"{name}, line {start}: {cause}.") from error


def _swallows_rows(cell: str, columns: int) -> bool:
    """Many TSV files use no quoting, so a cell that starts with a quote can run on to the next one in the file."""
    lines = cell.split("\n")
    return len(lines) > 1 and "\t" in cell and cell.count("\t") == (len(lines) - 1) * (columns - 1)


def filled_lines(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if "".join(line[1]).strip())


def table_rows(lines: Iterable[Line], place: str, fields: Columns) -> Iterator[Row]:
    filled = filled_lines(lines)
    head = list(islice(filled, HEADER_SEARCH_LINES))
    if not head:
        return
    if implied := implied_header(head, fields):
        for number, cells in chain(head, filled):
            yield f"{place} {number}", _named(implied, cells, f"{place} {number}", "the first row")
        return
    position = find_header(head, fields)
    if position is None:
        number, cells = max(head[:5], key=lambda line: filled_count(line[1]))
        hint = "If the file has no header, give the columns' numbers, as in fields: {task: 1, expected: 2}."
        if head[-1][0] >= HEADER_SEARCH_LINES and filled_count(cells) == 1:
            hint += f" At most {HEADER_SEARCH_LINES - 1} lines may be above the header."
        raise BadRequest(f"{place} {number}: {no_column('task', filter(None, cells), fields)} {hint}")
    number, header_cells = head[position]
    header = [cell.strip() for cell in header_cells]
    for column, count in Counter(filter(None, header)).items():
        if count > 1:
            raise BadRequest(f"{place} {number}: the header names the column {column!r} twice.")
    for number, cells in chain(head[position + 1 :], filled):
        if cells == header_cells:
            raise BadRequest(f"{place} {number}: the header appears again. Remove this line.")
        yield f"{place} {number}", _named(header, cells, f"{place} {number}", "the header")


def _named(header: list[str], cells: list[str], where: str, source: str) -> Cells:
    if len(cells) != len(header) and (any(header[len(cells) :]) or any(map(str.strip, cells[len(header) :]))):
        hint = " Remove the stray cell, or quote one that holds the separator." if len(cells) > len(header) else ""
        raise BadRequest(f"{where}: this row has {len(cells)} cells but {source} has {len(header)}.{hint}")
    if "NaN" in cells:
        cells = ["" if cell == "NaN" else cell for cell in cells]
    row = Cells(zip(header, cells, strict=False))
    if "" in row:
        # An unnamed first column is an exported row index. Text under any other gap in the header has lost its way.
        if any(cell.strip() for name, cell in zip(header[1:], cells[1:], strict=False) if not name):
            raise BadRequest(f"{where}: this row has a value in a column that the header does not name.")
        del row[""]
    return row
