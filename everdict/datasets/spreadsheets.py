"""This module reads the rows of an xlsx workbook as a stream, so that a stray cell costs no memory."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time
from itertools import islice
from typing import IO, Any

from openpyxl import Workbook, load_workbook
from openpyxl.utils.escape import unescape

from everdict.core import limits
from everdict.core.text import storable
from everdict.datasets.columns import Line, find_header
from everdict.datasets.tables import HEADER_SEARCH_LINES, Row, filled_lines, readable, table_rows
from everdict.errors import BadRequest, TooLarge, listed, suggest
from everdict.schemas.cases import Columns

# It warns of each feature that it could not write back, and nothing is written here.
warnings.filterwarnings("ignore", module="openpyxl")

_PADDED = re.compile(r"0[-0 \\]*")
_PERCENT = re.compile(r"[#,0]+(\.[0#]+)? ?%(;.*)?")


def spreadsheet_rows(file: IO[bytes], name: str, fields: Columns, sheet: str | None) -> Iterator[Row]:
    with readable(name, "xlsx", "Save it again as xlsx or CSV, with no password."):
        _refuse_large(file, name)
        workbook = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        yield from table_rows(_lines(_choose_sheet(workbook, name, fields, sheet), name), f"{name}, row", fields)


def _refuse_large(file: IO[bytes], name: str) -> None:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WHOLE_DATASET_BYTES:
            raise TooLarge(f"{name} unpacks to over {limits.in_mib(limits.WHOLE_DATASET_BYTES)}. Save it as CSV.")
        parts = map(archive.read, archive.infolist())
        if sum(part.count(b"<") - part.count(b"</") for part in parts) > limits.DOCUMENT_VALUES:
            raise TooLarge(f"{name} holds over {limits.DOCUMENT_VALUES:,} XML elements. Save it as CSV.")


def _choose_sheet(workbook: Workbook, name: str, fields: Columns, wanted: str | None) -> Any:
    if wanted is not None:
        if wanted not in workbook.sheetnames:
            raise BadRequest(f"{name} has no sheet {wanted!r}. {suggest(wanted, workbook.sheetnames)}")
        return workbook[wanted]
    sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"] or workbook.worksheets
    heads = (list(islice(filled_lines(_lines(sheet, name)), HEADER_SEARCH_LINES)) for sheet in sheets)
    with_cases = [sheet for sheet, head in zip(sheets, heads, strict=True) if find_header(head, fields) is not None]
    if len(with_cases) > 1:
        titles = listed(sheet.title for sheet in with_cases)
        raise BadRequest(f"{name} has cases on several sheets ({titles}). Choose one with dataset.sheet.")
    return (with_cases or sheets)[0]


def _lines(sheet: Any, name: str) -> Iterator[Line]:
    # Some programs state a wrong size for a sheet, and rows outside it would be dropped.
    sheet.reset_dimensions()
    width = cell_count = size = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_as_shown(cell) for cell in row]
        width = max(width, len(cells))
        cell_count, size = cell_count + width, size + sum(map(len, cells))
        if cell_count > limits.SHEET_CELLS or number > limits.SHEET_ROWS:
            most = f"{limits.SHEET_CELLS:,} cells or {limits.SHEET_ROWS:,} rows"
            raise TooLarge(f"{name} spans over {most}. Look for a stray cell far from the table.")
        # A text that many cells share is in the file only once.
        if size > limits.WHOLE_DATASET_BYTES:
            raise TooLarge(f"{name} holds over {limits.in_mib(limits.WHOLE_DATASET_BYTES)} of text. Save it as CSV.")
        yield number, (cells + [""] * (width - len(cells)) if cells else [])


def _as_shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number_as_shown(value, cell.number_format)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return value.isoformat() if isinstance(value, date | time) else storable(unescape(str(value)))


def _number_as_shown(value: float, number_format: str) -> str:
    """Whoever typed 50% or 007 sees that in the cell, though it holds 0.5 or 7. No digit is rounded away."""
    if _PERCENT.fullmatch(number_format):
        return f"{value * 100:.15g}%"
    if value % 1 == 0 and abs(value) < 1e16:
        width = number_format.count("0") if _PADDED.fullmatch(number_format) else 0
        sign = "-" if value < 0 else ""
        return sign + str(abs(int(value))).zfill(width)
    # Spreadsheets show 15 digits, which hides the noise in a result such as 0.1 + 0.2.
    return f"{value:.15g}"
