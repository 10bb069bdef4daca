"""Finds the answer that a reply marks as its answer."""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from judges.graders.matching import stance
from judges.graders.matching.fields import answer_field
from judges.graders.matching.labels import labelled
from judges.graders.matching.latex import closing_brace

_TAG = re.compile(r"<(/?)(?:final[_ -]?)?answer>|<\|(?:begin|(end))_of_(?:box|solution)\|>", re.IGNORECASE)
_OTHER_TAG = re.compile(r"<(solution|result|output|label|final|verdict)>([^<]*)</\1>", re.IGNORECASE)
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BETWEEN_ANSWERS = re.compile(r"(?:[ ,$*]|\\[()\[\]]|\\q?quad|\\text\{|\}|\b(?:and|or|maybe|perhaps)\b|\b\w ?=)*")
_MOST_TRIED = 30
_LONGEST_BOX = 5000


class Mark(NamedTuple):
    rule: str
    text: str
    block: str = ""
    """After a label, `text` is one line, and this is the paragraph or the code block that it begins."""


class _Enclosed(NamedTuple):
    start: int
    end: int
    text: str


def marked_answer(reply: str, *, own_keys: frozenset[str] | None = None) -> Mark | None:
    """`own_keys` are the keys of an expected object, whose fields are parts of the answer and do not mark it."""
    outer = _outer_mark(reply, own_keys)
    if outer is None:
        return _inner_mark(reply)
    # A tag or a field may hold a sentence with a box or a label in it.
    return _inner_mark(outer.text) or outer


def _outer_mark(reply: str, own_keys: frozenset[str] | None) -> Mark | None:
    if "<" in reply and (tags := list(deque(_tags(reply), maxlen=_MOST_TRIED))):
        return Mark("tag", _with_neighbours(reply, tags))
    if "{" in reply and (field := answer_field(reply, own_keys)) is not None:
        return Mark("JSON field", field)
    return None


def _inner_mark(text: str) -> Mark | None:
    """The later of a box and a label counts, because a reply may correct itself."""
    boxes = list(_boxes(text))
    label = labelled(text)
    if boxes and (label is None or not label.names_answer or label.start < boxes[-1].end):
        return Mark("box", _with_neighbours(text, boxes))
    if label:
        return Mark("label", label.line, label.block)
    if "</" in text and (tags := deque(_OTHER_TAG.finditer(text), maxlen=1)):
        return Mark("tag", tags[0][2].strip())
    return None


def _tags(reply: str) -> Iterator[_Enclosed]:
    opened = None
    for tag in _TAG.finditer(reply):
        if not (tag[1] or tag[2]):
            opened = tag
        elif opened:
            yield _Enclosed(opened.start(), tag.end(), reply[opened.end() : tag.start()].strip())
            opened = None
    # A stop sequence often takes the closing tag. A tag in the middle of a line is more likely talk about the format.
    if opened and not reply[: opened.start()].rstrip(" ")[-1:].isalpha() and reply[opened.end() :].strip():
        yield _Enclosed(opened.start(), len(reply), reply[opened.end() :].strip())


def _boxes(text: str) -> Iterator[_Enclosed]:
    for box in deque(_BOX.finditer(text), maxlen=_MOST_TRIED):
        end = closing_brace(text, box.end(), _LONGEST_BOX)
        if end is not None and (content := text[box.end() : end].strip()):
            yield _Enclosed(box.start(), end + 1, content)


def _with_neighbours(text: str, marks: list[_Enclosed]) -> str:
    """The last mark, with what keeps it from being the one answer: a "not" before it, or other marks beside it."""
    first = marks[-1]
    answer = first.text
    for earlier in reversed(marks[:-1]):
        between = text[earlier.end : first.start]
        if earlier.end > first.start or not _BETWEEN_ANSWERS.fullmatch(between):
            break
        if earlier.text != first.text:
            joint = " or " if re.search("or|maybe|perhaps", between) else ", "
            answer = earlier.text + joint + answer
        first = earlier
    if stance.ends_in_negation(text[max(first.start - 30, 0) : first.start].lower()):
        return f"not {answer}"
    if stance.calls_wrong(text[marks[-1].end : marks[-1].end + 50].lower()):
        return f"not {answer}"
    return answer
