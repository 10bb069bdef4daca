"""This module makes the code that a test command gives to another shell, as in `bash -c`, as strict as the command."""

import re
import shlex
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, pairwise

from runners.commands.interpreters import code_words, from_program, without_redirections
from runners.commands.scanner import UNKNOWN, HereDocument, Quoting, Scanner, Word, scan
from runners.commands.strict import checks_for, inserted

_SHELLS = ("sh", "bash", "dash")
_STANDARD_INPUT = ("-", "/dev/stdin")
_DEEPEST = 2
# The outer shell acts on these in a here-document first, so the inner one would not get the text that is written.
_REWRITTEN_BY_OUTER_SHELL = re.compile(r"[\\`]|\$\(")
_LONE_VARIABLE = re.compile(rf"(?:^|[;\n])[ \t]*{UNKNOWN}\w*(?=[ \t]*[;\n])")

# This is a position in the command, and the text to insert there.
_Insertion = tuple[int, str]


def with_strict_inner_shells(text: str) -> str:
    return inserted(text, list(_inner_checks(text, depth=1)))


def _inner_checks(text: str, depth: int) -> Iterator[_Insertion]:
    scanned = scan(text)
    piped_to_a_shell = [writer for writer, reader in scanned.pipes if _runs_its_input(reader)]
    for word in _words_of_code(scanned, piped_to_a_shell):
        # Inside $'...', a backslash has a meaning that the checks would disturb.
        if not text.startswith("$'", word.start):
            yield from _checks_in_word(word, depth)
    copied_to_a_shell = {id(writer) for writer in piped_to_a_shell if _copies_its_input(writer)}
    for document in scanned.here_documents:
        if id(document.command) in copied_to_a_shell or _runs_its_input(document.command):
            yield from _checks_in_here_document(text, document, depth)


def _words_of_code(scanned: Scanner, piped_to_a_shell: list[list[Word]]) -> Iterator[Word]:
    for command in scanned.commands:
        yield from (word for program, word in code_words(command) if program in _SHELLS)
    for writer in map(_argv, piped_to_a_shell):
        if len(writer) == 2 and writer[0].text == "echo":
            yield writer[1]


def _argv(command: list[Word]) -> list[Word]:
    return from_program(without_redirections(command))


def _copies_its_input(command: list[Word]) -> bool:
    words = [word.text for word in _argv(command)]
    return words[:1] == ["cat"] and all(word in _STANDARD_INPUT for word in words[1:])


def _runs_its_input(command: list[Word]) -> bool:
    words = [word.text for word in _argv(command)]
    if not words or words[0].rpartition("/")[2] not in _SHELLS:
        return False
    for before, word in pairwise(words):
        if re.fullmatch(r"-[a-z]*s[a-z]*", word):
            return True
        is_option = word.startswith(("-", "+")) or re.fullmatch(r"[-+]\w*[oO]", before)
        if not is_option:
            return word in _STANDARD_INPUT
    return True


def _checks_in_word(word: Word, depth: int) -> Iterator[_Insertion]:
    """A word may change its quoting on the way, so each check is quoted like the piece that it follows."""
    piece_ends = list(accumulate(len(piece.text) for piece in word.pieces))
    code = "".join(piece.text for piece in word.pieces)
    ends_of_variables = {found.end() for found in _LONE_VARIABLE.finditer(code)}
    for position, check in _checks(code, depth):
        if position == 0:
            yield word.start, _quoted(check, "bare")
            continue
        # A command that is only a variable may turn out empty, and `||` cannot follow nothing.
        status = "\n(exit $?)" if position in ends_of_variables else ""
        piece = word.pieces[bisect_left(piece_ends, position)]
        yield piece.end, _quoted(status + check, piece.quoting)


def _checks_in_here_document(text: str, document: HereDocument, depth: int) -> Iterator[_Insertion]:
    code = text[document.start : document.end]
    if document.is_literal:
        yield from ((document.start + position, check) for position, check in _checks(code, depth))
    elif not _REWRITTEN_BY_OUTER_SHELL.search(code):
        # The outer shell fills in `$?`, so the inner one reads no status there. Two digits keep every position.
        for position, check in _checks(code.replace("$?", "00"), depth):
            yield document.start + position, _quoted(check, "here-document")


def _checks(code: str, depth: int) -> list[_Insertion]:
    try:
        deeper = list(_inner_checks(code, depth + 1)) if depth < _DEEPEST else []
    except ValueError:
        # The inner shell itself reports a quote that is never closed.
        return []
    # Where both end at one position, the deeper check belongs to the word, so it comes first.
    return [*deeper, *checks_for(code, "tests")]


def _quoted(check: str, quoting: Quoting) -> str:
    if quoting == "bare":
        return shlex.quote(check)
    if quoting == "single":
        return check.replace("'", "'\\''")
    special = r'[$`\\"]' if quoting == "double" else r"[$`\\]"
    return re.sub(special, r"\\\g<0>", check)
