"""JSON and YAML as people write them: values stay as typed, and a key given twice is an error."""

import json
import math
import re
from collections import Counter
from collections.abc import Hashable
from typing import Any, cast

import yaml

from everdict import limits
from everdict.errors import BadRequest
from everdict.text import storable

_TOO_DEEP = f"values are nested more than {limits.NESTING} deep"
_TOO_MANY = f"it holds more than {limits.DOCUMENT_VALUES:,} values"
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_STRINGS_AND_MARKS = re.compile(rf'(?:{_STRING.pattern}|[^"]{{1,1000}}+[]}}]?){{1,1000}}+')
_YAML_HINTS = (
    ("```", " Remove the lines of the Markdown fence."),
    ("\t", " Indent with spaces, not tabs."),
    ("{{", " Put quotes around a value that has {{ }} or ': ' in it."),
)


class SpelledNumber(str):
    """A JSON number such as `1.10`, whose spelling a float would lose."""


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
        raise BadRequest(f"{where}: {_TOO_DEEP if isinstance(error, RecursionError) else error}.") from error


def refuse_crowded_json(text: str) -> None:
    """Before parsing, as values take twenty times the memory of their text. Raises ValueError."""
    if len(text) > limits.DOCUMENT_VALUES and _marks_of_values(text) > limits.DOCUMENT_VALUES:
        # A piece at a time, to stop as soon as the answer is known.
        count = 0
        for piece in _STRINGS_AND_MARKS.finditer(text):
            count += _marks_of_values(_STRING.sub("0", piece[0]))
            if count > limits.DOCUMENT_VALUES:
                raise ValueError(_TOO_MANY)


def _marks_of_values(text: str) -> int:
    return sum(map(text.count, ",[{")) - text.count("[]") - text.count("{}")


def parse_yaml(text: str, source: str) -> Any:
    try:
        _refuse_large_yaml(text)
        return tidy(yaml.load(text, _Loader))
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        line = "".join(text.split("\n", number + 1)[number : number + 1])
        hint = next((hint for sign, hint in _YAML_HINTS if sign in line), "")
        raise BadRequest(f"{source}, line {number + 1}: not valid YAML ({error.problem}).{hint}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BadRequest(f"{source}: {_TOO_DEEP if isinstance(error, RecursionError) else error}.") from error


def _refuse_large_yaml(text: str) -> None:
    """Before loading, as the C loader recurses without a check, and an alias costs as much as what it stands for."""
    values = size = 0
    opened: list[tuple[str | None, int, int]] = []
    anchors: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.ScalarEvent | yaml.AliasEvent):
            if isinstance(event, yaml.ScalarEvent):
                anchors[event.anchor] = (1, len(event.value))
                _refuse_lost_key(event)
            more_values, more_size = anchors.get(event.anchor, (1, 0))
            values, size = values + more_values, size + more_size
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, size))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, size_before = opened.pop()
            anchors[anchor] = (values - values_before, size - size_before)
        if len(opened) > limits.NESTING:
            raise ValueError(_TOO_DEEP)
        if values > limits.DOCUMENT_VALUES:
            raise ValueError(f"{_TOO_MANY}, counting keys and what aliases stand for")
        if size > limits.WHOLE_DATASET_BYTES:
            raise ValueError(f"its aliases stand for over {limits.in_mib(limits.WHOLE_DATASET_BYTES)} of text")


def _refuse_lost_key(scalar: yaml.ScalarEvent) -> None:
    """Text copied from a web page may have a no-break space after a key, which makes key and value one text."""
    if ":\xa0" in scalar.value and not scalar.style and re.match(r"[\w-]+:\xa0", scalar.value):
        problem = "a no-break space follows the colon. Type a plain space, or put the text in quotes"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=cast(yaml.Mark, scalar.start_mark))


def tidy(document: Any) -> Any:
    """A copy that any database can store, with text keys. Raises ValueError past the limits on shape."""
    remaining = limits.DOCUMENT_VALUES

    def visit(value: Any, depth: int) -> Any:
        nonlocal remaining
        if type(value) is str:
            return storable(value)
        if not isinstance(value, dict | list | tuple | set):
            return value
        remaining -= len(value)
        if depth >= limits.NESTING or remaining < 0:
            raise ValueError(_TOO_DEEP if remaining >= 0 else _TOO_MANY)
        if isinstance(value, dict):
            return {storable(str(key)): visit(item, depth + 1) for key, item in value.items()}
        return [visit(item, depth + 1) for item in value]

    return visit(document, 0)


def with_numbers(value: Any) -> Any:
    """For values that stay structured, where a number's type matters more than its spelling."""
    if isinstance(value, dict):
        return {key: with_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_numbers(item) for item in value]
    return float(value) if isinstance(value, SpelledNumber) else value


def parse_records(text: str, source: str) -> Any:
    """A JSON list, or one value on each line."""
    if text.lstrip().startswith("["):
        return with_numbers(parse_json(text, source))
    lines = enumerate(text.split("\n"), 1)
    return with_numbers([parse_json(line, source, number) for number, line in lines if line.strip()])
