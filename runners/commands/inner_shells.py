"""This module makes the code that a test command gives to another shell, as in `bash -c`, as strict as the command."""

import re
import shlex
from collections.abc import Iterator
from itertools import pairwise

from runners.commands.interpreters import code_words, from_program
from runners.commands.scanner import HereDocument, Scanner, Word, scan
from runners.commands.strict import checks_for, inserted

_SHELLS = ("sh", "bash", "dash")
_DEEPEST = 2
_LITERAL_WORD = re.compile(r"""(?:'[^']*'|"[^"$`\\]*"|\\.|[\w./=-])*+""")
# The outer shell acts on these first, so the inner one would not get the text that is written.
_REWRITTEN_BY_OUTER_SHELL = re.compile(r"[\\`]|\$\(")

# This is where a piece of the command starts and ends, and the text that takes its place.
_Edit = tuple[int, int, str]


def with_strict_inner_shells(text: str, depth: int = 1) -> str:
    scanned = scan(text)
    pieces, copied = [], 0
    for start, end, code in sorted([*_arguments(text, scanned, depth), *_here_documents(text, scanned, depth)]):
        if start >= copied:
            pieces += [text[copied:start], code]
            copied = end
    return "".join([*pieces, text[copied:]])


def _arguments(text: str, scanned: Scanner, depth: int) -> Iterator[_Edit]:
    for command in scanned.commands:
        for word in (word for program, word in code_words(command) if program in _SHELLS):
            source = text[word.start : word.end]
            if _LITERAL_WORD.fullmatch(source):
                code = "".join(shlex.split(source))
                checked = _checked(code, depth)
                if checked != code:
                    yield word.start, word.end, shlex.quote(checked)
            elif re.fullmatch(r'"[^"]*"', source):
                yield word.start + 1, word.end - 1, _checked_before_expansion(source[1:-1], r'[$`\\"]')


def _here_documents(text: str, scanned: Scanner, depth: int) -> Iterator[_Edit]:
    next_command = {id(command): following for command, following in pairwise(scanned.commands)}
    for document in scanned.here_documents:
        if _runs_its_input(text, _reader_of(document, text, next_command.get(id(document.command), []))):
            code = text[document.start : document.end]
            checked = _checked(code, depth) if document.is_literal else _checked_before_expansion(code, r"[$`\\]")
            yield document.start, document.end, checked


def _reader_of(document: HereDocument, text: str, following: list[Word]) -> list[Word]:
    """In `cat <<END | sh`, the command after the pipe reads the document."""
    is_cat = len(document.command) == 1 and document.command[0].text == "cat"
    if is_cat and following and text.endswith(("|", "| "), 0, following[0].start):
        return following
    return document.command


def _runs_its_input(text: str, command: list[Word]) -> bool:
    words = [word.text for word in from_program(command) if not _is_redirection(text, word)]
    if not words or words[0].rpartition("/")[2] not in _SHELLS:
        return False
    operands = [word for before, word in pairwise(words) if word[:1] != "-" and not re.fullmatch(r"-\w*o", before)]
    return "-s" in words or not operands


def _is_redirection(text: str, word: Word) -> bool:
    is_descriptor = word.text.isdigit() and text.startswith(">", word.end)
    return is_descriptor or text.endswith((">", "> ", ">&"), 0, word.start)


def _checked(code: str, depth: int) -> str:
    try:
        code = with_strict_inner_shells(code, depth + 1) if depth < _DEEPEST else code
    except ValueError:
        # The inner shell itself reports a quote that is never closed.
        return code
    return inserted(code, checks_for(code, "tests"))


def _checked_before_expansion(code: str, special: str) -> str:
    """The outer shell expands variables in this code, so each `special` character of a check is escaped."""
    if _REWRITTEN_BY_OUTER_SHELL.search(code):
        return code
    return inserted(code, [(at, re.sub(special, r"\\\g<0>", check)) for at, check in checks_for(code, "tests")])
