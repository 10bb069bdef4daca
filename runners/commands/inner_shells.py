"""This module makes the code that a test command gives to another shell, as in `bash -c`, as strict as the command."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from runners.commands.interpreters import code_words, from_program
from runners.commands.scanner import Scanner, Word
from runners.commands.strict import checks_for, inserted

_SHELLS = ("sh", "bash", "dash")
# The outer shell acts on these first, so the inner one would not get the text that is written.
_REWRITTEN_BY_OUTER_SHELL = re.compile(r"[\\`]|\$\(")


class _Code(NamedTuple):
    start: int
    end: int
    quote: str
    """This is `'` or `"`. It is empty for a here-document."""
    is_literal: bool


def with_strict_inner_shells(text: str) -> str:
    insertions = []
    for code in _inner_code(text):
        script = text[code.start : code.end]
        if code.is_literal or not _REWRITTEN_BY_OUTER_SHELL.search(script):
            insertions += [(code.start + at, _escaped(check, code)) for at, check in checks_for(script, "tests")]
    return inserted(text, insertions)


def _inner_code(text: str) -> Iterator[_Code]:
    scanned = Scanner(text)
    for command in scanned.commands:
        for program, word in code_words(command):
            if program in _SHELLS and re.fullmatch(r"'[^']*'|\"[^\"]*\"", text[word.start : word.end]):
                quote = text[word.start]
                yield _Code(word.start + 1, word.end - 1, quote, is_literal=quote == "'")
    for document in scanned.here_documents:
        if _runs_its_input(document.command):
            yield _Code(document.start, document.end, "", document.is_literal)


def _runs_its_input(command: list[Word]) -> bool:
    words = [word.text for word in from_program(command)]
    if not words or words[0].rpartition("/")[2] not in _SHELLS:
        return False
    return "-s" in words or all(word.startswith("-") for word in words[1:])


def _escaped(check: str, code: _Code) -> str:
    if code.quote == "'":
        return check.replace("'", "'\\''")
    if code.is_literal:
        return check
    return re.sub(rf"[$`\\{code.quote}]", r"\\\g<0>", check)
