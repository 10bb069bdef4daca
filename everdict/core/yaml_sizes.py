"""Refusing YAML before it is loaded: the C loader recurses without a check, and an alias costs what it stands for."""

import re
from typing import cast

import yaml

from everdict.core import limits

TOO_DEEP = f"values are nested more than {limits.NESTING} deep"
TOO_MANY = f"it holds more than {limits.DOCUMENT_VALUES:,} values"
_TOO_MANY_IN_YAML = f"{TOO_MANY}, counting keys, the ends of lists and mappings, and what aliases stand for"
# The stream and its document each have a start and an end, which are no values.
_FRAME_EVENTS = 4
_ALL_BUT_BRACKETS = bytes(byte for byte in range(256) if byte not in b"[]{}")


def refuse_large_yaml(text: str) -> None:
    """Raises ValueError past a limit, and YAMLError for text that is not YAML."""
    _refuse_crowded(text)
    values = size = 0
    opened: list[tuple[str | None, int, int]] = []
    anchors: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            _refuse_lost_key(event)
            anchors[event.anchor] = (1, len(event.value))
            values, size = values + 1, size + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            more_values, more_size = anchors.get(event.anchor, (1, 0))
            values, size = values + more_values, size + more_size
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, size))
            values += 2
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, size_before = opened.pop()
            anchors[anchor] = (values - values_before, size - size_before)
        if len(opened) > limits.NESTING:
            raise ValueError(TOO_DEEP)
        if values > limits.DOCUMENT_VALUES:
            raise ValueError(_TOO_MANY_IN_YAML)
        if size > limits.WHOLE_DATASET_BYTES:
            raise ValueError(f"its aliases stand for over {limits.in_mib(limits.WHOLE_DATASET_BYTES)} of text")


def _refuse_crowded(text: str) -> None:
    """The C parser counts seven times as fast as Python. It cannot stop early, so it is given ever longer starts."""
    if len(text) <= limits.DOCUMENT_VALUES:
        return
    end = 0
    while end < len(text):
        end, closing = _end_of_start(text, least=2 * max(end, 3 * limits.DOCUMENT_VALUES))
        try:
            events = yaml.CSafeLoader(text[:end] + closing).raw_parse()
        except yaml.YAMLError:
            # The start may end inside a quoted text. A true error is reported by the full check.
            continue
        if events - _FRAME_EVENTS > limits.DOCUMENT_VALUES:
            raise ValueError(_TOO_MANY_IN_YAML)


def _end_of_start(text: str, least: int) -> tuple[int, str]:
    """Where to cut the text, and what to add so that its start is likely to be YAML by itself."""
    if line_end := text.find("\n", least, least + least // 8) + 1:
        return line_end, ""
    # So long a line is a list or a mapping in brackets. It is cut after a comma, and its open brackets are closed.
    if not (end := text.find(",", least) + 1):
        return len(text), ""
    brackets = text[:end].encode(errors="ignore").translate(None, _ALL_BUT_BRACKETS)
    for _ in range(limits.NESTING):
        brackets = brackets.replace(b"[]", b"").replace(b"{}", b"")
    return end, brackets[::-1].translate(bytes.maketrans(b"[{", b"]}")).decode()


def _refuse_lost_key(scalar: yaml.ScalarEvent) -> None:
    """Text copied from a web page may have a no-break space after a key, which makes key and value one text."""
    if ":\xa0" in scalar.value and not scalar.style and re.match(r"[\w-]+:\xa0", scalar.value):
        problem = "a no-break space follows the colon. Type a plain space, or put the text in quotes"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=cast(yaml.Mark, scalar.start_mark))
