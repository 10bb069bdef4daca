"""Everything that everdict prints goes through here, since text that came from agents and datasets must stay text."""

import logging
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from typing import TextIO

from everdict.core.text import json_for_a_log, without_controls, without_log_commands

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}

Span = str | tuple[str, str]
"""A span is text, or text and its style."""
Line = list[Span]


def say(*spans: Span) -> None:
    _write_line(sys.stdout, spans)


def warn(*spans: Span) -> None:
    """Prints on standard error, after whatever was said before it."""
    sys.stdout.flush()
    _write_line(sys.stderr, spans)
    sys.stderr.flush()


def say_json(document: str) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(json_for_a_log(document).encode() + b"\n")


def say_data(lines: Iterable[bytes]) -> None:
    """A file or a program gets the very bytes. A terminal or a CI log gets only what it cannot take for a command."""
    shown = _is_read_by_people(sys.stdout)
    for line in lines:
        if shown:
            line = without_log_commands(without_controls(line.decode(errors="replace"))).encode()
        sys.stdout.buffer.write(line)


def say_lines(lines: Iterable[Line]) -> None:
    for line in lines:
        say(*line)


def say_table(rows: list[list[Span]], indent: str = "") -> None:
    say_lines(table_lines(rows, indent))


def table_lines(rows: list[list[Span]], indent: str = "") -> Iterator[Line]:
    widths = [max(len(_text(row[column])) for row in rows) for column in range(len(rows[0]))]
    for row in rows:
        padded = [(cell, " " * (width + 2 - len(_text(cell)))) for cell, width in zip(row, widths, strict=True)]
        yield [indent, *(span for pair in padded for span in pair)]


def plain_text(lines: Iterable[Line]) -> str:
    """Returns the lines as a file would hold them."""
    return "\n".join(without_controls("".join(map(_text, line))).rstrip(" ") for line in lines)


def _write_line(stream: TextIO, spans: Iterable[Span]) -> None:
    coloured = stream.isatty() and not os.environ.get("NO_COLOR")
    line = ""
    for span in spans:
        text, style = (span, "") if isinstance(span, str) else span
        text = without_controls(text)
        line += f"\x1b[{_CODES[style]}m{text}\x1b[0m" if coloured and style else text
    line = without_log_commands(line.rstrip(" "))
    encoding = stream.encoding or "utf-8"
    stream.write(line.encode(encoding, "replace").decode(encoding) + "\n")


def _is_read_by_people(stream: TextIO) -> bool:
    # A job's log is a pipe like any other, so in CI only a file is known to be safe.
    if os.environ.get("GITHUB_ACTIONS") or os.environ.get("GITLAB_CI"):
        return not stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    return stream.isatty()


def _text(span: Span) -> str:
    return span if isinstance(span, str) else span[0]


class PlainLines(logging.Formatter):
    """Messages and tracebacks quote what agents printed, and an embedded run logs to a terminal or a CI job."""

    def format(self, record: logging.LogRecord) -> str:
        return without_log_commands(without_controls(super().format(record)))
