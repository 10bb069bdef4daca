"""This module reads JSON and YAML as people write them: values stay as typed, and a key given twice is an error."""

import json
import math
import re
from collections import Counter
from collections.abc import Hashable
from typing import Any, cast

import yaml

from everdict.core import limits
from everdict.core.text import storable
from everdict.errors import BadRequest

_COLLECTIONS = (dict, list, tuple, set)
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_STRINGS_AND_MARKS = re.compile(rf'(?:{_STRING.pattern}|[^"]{{1,1000}}+[]}}]?){{1,1000}}+')
_YAML_HINTS = (
    ("```", " Remove the lines of the Markdown fence."),
    ("\t", " Indent with spaces, not tabs."),
    ("{{", " Put quotes around a value that has {{ }} or ': ' in it."),
)
TOO_DEEP = f"values are nested more than {limits.NESTING} deep"
TOO_MANY = f"it holds more than {limits.DOCUMENT_VALUES:,} values"
_TOO_MANY_IN_YAML = f"{TOO_MANY}, counting keys, the ends of lists and mappings, and what aliases stand for"
# The stream and its document each have a start and an end, which are no values.
_FRAME_EVENTS = 4
_ALL_BUT_BRACKETS = bytes(byte for byte in range(256) if byte not in b"[]{}")


class SpelledNumber(str):
    """Holds a JSON number such as `1.10`, whose spelling a float would lose."""


def _number(text: str) -> float | SpelledNumber:
    value = float(text)
    return value if math.isfinite(value) and repr(value) == text else SpelledNumber(text)


def _mapping(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is given twice")
    return mapping


_JSON = json.JSONDecoder(parse_float=_number, parse_constant=SpelledNumber, object_pairs_hook=_mapping)


class _Loader(yaml.CSafeLoader):
    """YAML would read `007` as 7, `NO` as false and `1:30` as 90. Here a scalar is text unless nothing is lost."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        try:
            _mapping([(key.value, None) for key, _ in pairs if isinstance(key, yaml.ScalarNode)])
        except ValueError as error:
            raise yaml.MarkedYAMLError(problem=str(error), problem_mark=node.start_mark) from error
        return super().construct_mapping(node, deep)

    def as_typed(self, node: Any) -> Any:
        text = self.construct_scalar(node)
        if text in ("true", "false"):
            return text == "true"
        if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
            return int(text)
        return _number(text) if re.fullmatch(r"-?(0|[1-9][0-9]*)\.[0-9]+", text) else text


for _tag in ("bool", "int", "float", "timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.as_typed)


def parse_json(text: str, source: str, first_line: int = 1) -> Any:
    try:
        refuse_crowded_json(text)
        return tidy(_JSON.decode(text))
    except json.JSONDecodeError as error:
        if not text.strip():
            raise BadRequest(f"{source} is empty.") from error
        line = first_line + error.lineno - 1
        near = text[max(error.pos - 20, 0) : error.pos + 20]
        raise BadRequest(f"{source}, line {line}: not valid JSON ({error.msg}) near {near!r}.") from error
    except (ValueError, RecursionError) as error:
        where = source if "\n" in text else f"{source}, line {first_line}"
        raise BadRequest(f"{where}: {TOO_DEEP if isinstance(error, RecursionError) else error}.") from error


def refuse_crowded_json(text: str) -> None:
    """Raises ValueError for too many values. It precedes parsing, as values take twenty times their text's memory."""
    if len(text) > limits.DOCUMENT_VALUES and _marks_of_values(text) > limits.DOCUMENT_VALUES:
        # A piece at a time, to stop as soon as the answer is known.
        count = 0
        for piece in _STRINGS_AND_MARKS.finditer(text):
            count += _marks_of_values(_STRING.sub("0", piece[0]))
            if count > limits.DOCUMENT_VALUES:
                raise ValueError(TOO_MANY)


def _marks_of_values(text: str) -> int:
    return sum(map(text.count, ",[{")) - text.count("[]") - text.count("{}")


def parse_yaml(text: str, source: str) -> Any:
    try:
        refuse_large_yaml(text)
        return tidy(yaml.load(text, _Loader))
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        line = "".join(text.split("\n", number + 1)[number : number + 1])
        hint = next((hint for sign, hint in _YAML_HINTS if sign in line), "")
        raise BadRequest(f"{source}, line {number + 1}: not valid YAML ({error.problem}).{hint}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BadRequest(f"{source}: {TOO_DEEP if isinstance(error, RecursionError) else error}.") from error


def tidy(document: Any) -> Any:
    """Returns a copy that any database can store, with text keys. Raises ValueError past the limits on shape."""
    remaining = limits.DOCUMENT_VALUES

    def copy(value: Any, depth: int) -> Any:
        nonlocal remaining
        if type(value) is str:
            return storable(value)
        if not isinstance(value, _COLLECTIONS):
            return value
        remaining -= len(value)
        if depth >= limits.NESTING or remaining < 0:
            raise ValueError(TOO_DEEP if remaining >= 0 else TOO_MANY)
        if isinstance(value, dict):
            return {storable(str(key)): copy(item, depth + 1) for key, item in value.items()}
        return [copy(item, depth + 1) for item in value]

    return copy(document, 0)


def with_numbers(value: Any) -> Any:
    """Turns each SpelledNumber into a float, for values whose types matter more than their spelling."""
    if isinstance(value, dict):
        return {key: with_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_numbers(item) for item in value]
    return float(value) if isinstance(value, SpelledNumber) else value


def parse_records(text: str, source: str) -> Any:
    """Reads a JSON list, or one value on each line."""
    if text.lstrip().startswith("["):
        return with_numbers(parse_json(text, source))
    lines = enumerate(text.split("\n"), 1)
    return with_numbers([parse_json(line, source, number) for number, line in lines if line.strip()])


def refuse_large_yaml(text: str) -> None:
    """Raises ValueError past a limit, and YAMLError for text that is not YAML.

    It runs before loading, since the C loader recurses without a check, and an alias costs what it stands for.
    """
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
    """Returns where to cut the text, and what to add so that its start is likely to be YAML by itself."""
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
