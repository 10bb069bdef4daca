"""The line on which each item of a document's list starts."""

import json
import re
from collections.abc import Iterator

import yaml

_BETWEEN_VALUES = re.compile(r"[\s,:]*+")
_DECODER = json.JSONDecoder()


def json_item_lines(text: str, key: str | None) -> Iterator[int]:
    """`key` is the top-level key of the list, or None if the document is the list. The text must be valid JSON."""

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
    """It gives no lines for a list that the key reaches through an alias."""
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
