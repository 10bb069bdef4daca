"""This module finds the exception in what a program printed, as Python, JavaScript, Java, Go and Rust write it."""

import re
from typing import NamedTuple

_TAIL_CHARS = 8000
_TRACEBACK = "Traceback (most recent call last):"
_PYTHON = re.compile(r"^(?:\w+\.|<locals>\.)*(\w+)(?:: (.*)|:?)$", re.MULTILINE)
_BY_ITS_NAME = re.compile(
    r'^(?:E +|[ +]*\| |Uncaught |Caused by: |Exception in thread "[^"\n]{0,100}" )?(?:\w+\.)*'
    r"((?:[A-Z]\w{0,80})?(?:Error|Exception)|panic)(?: \[\w+\])?(?:: (.*))?$",
    re.MULTILINE,
)
_GROUP_END = re.compile(r"\+-{36}\s*$")
_GROUP_DIVIDER = re.compile(r"\+-{16} \d+ -{16}\n")
_GROUP_MARGIN = re.compile(r"^ *\| ", re.MULTILINE)
_RUST = re.compile(r"^thread '[^'\n]*'[^\n]{0,20} panicked at [^\n]*:\n(.*)", re.MULTILINE)


class Raised(NamedTuple):
    type: str
    message: str

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


def last_exception(printed: str) -> Raised | None:
    """Of a chain of exceptions, the last is the one that ended the program."""
    text = printed[-_TAIL_CHARS:].replace("\r\n", "\n")
    if _GROUP_END.search(text):
        # Python's ExceptionGroup has the same words whatever went wrong inside it.
        text = _TRACEBACK + "\n" + _GROUP_MARGIN.sub("", _GROUP_DIVIDER.split(text)[-1])
    _, has_traceback, frames = text.rpartition(_TRACEBACK)
    # After a traceback the type may have any name, and its message may go on for several lines.
    if has_traceback and (found := _PYTHON.search(frames)):
        return Raised(found[1], found[2] or "")
    if named := _BY_ITS_NAME.findall(text):
        return Raised(*named[-1])
    if panic := _RUST.search(text):
        return Raised("panic", panic[1])
    return None
