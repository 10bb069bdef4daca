"""This module reads promptfoo's tests, wherever they are written, and gives each its defaults."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from everdict.client.local_files import read_text
from everdict.core import limits
from everdict.core.text import as_text
from everdict.datasets.assertions import Assertion, NoCounterpart, assertion_in_cell
from everdict.errors import BadRequest, TooLarge
from everdict.importing.source import FILE, Source, as_list, content_of, mapping
from everdict.importing.templates import as_javascript_prints, render

_KEYS = ("description", "vars", "assert", "threshold", "options", "metadata")
_OPTIONS = """prefix suffix transform postprocess provider rubricPrompt disableDefaultAsserts disableVarExpansion
    runSerially"""
_ID_CHARS = 60
_OPENING_NAME = re.compile(r"\{\{-? *([A-Za-z_]\w*)")


@dataclass
class Test:
    """One case. Its `columns`, `tags` and `graders` grow as its prompts and assertions are carried over."""

    id: str
    vars: dict[str, Any]
    assertions: list[Any]
    options: dict[str, Any]
    threshold: Any = None
    tags: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    graders: list[dict[str, Any]] = field(default_factory=list)
    messages: list[Any] | None = None

    def hold_back(self, source: Source, what: str, why: str) -> None:
        """Without a part of the test, the case could pass where promptfoo fails it."""
        source.leave_out(what, why, self.id)
        self.graders.append({"id": "todo", "config": {"note": re.sub(r"\{+|\}+", " ", f"{what}. {why}")}})


def read_tests(source: Source) -> list[Test]:
    try:
        default = mapping(source.loaded(source.config.get("defaultTest")), "defaultTest")
    except NoCounterpart as cause:
        default = {"unread": f"Its defaultTest is missing. {cause}"}
    tests: list[Test] = []
    ids: Counter[str] = Counter()
    for number, written in enumerate(_written_tests(source), 1):
        merged = _merged(default, written, source)
        description = unicodedata.normalize("NFC", as_text(written.get("description") or ""))
        name = re.sub(r"\W+", "-", description.lower())[:_ID_CHARS].strip("-") or f"test-{number}"
        for values in _combinations(merged, source):
            test_id = name
            while test_id in ids:
                ids[name] += 1
                test_id = f"{name}-{ids[name]}"
            ids[test_id] = 1
            tests.append(_test(test_id, merged, values, source))
            if len(tests) > limits.CASES:
                raise TooLarge(f"{source.path} has more than {limits.CASES:,} tests.")
    return tests


def _written_tests(source: Source) -> list[dict[str, Any]]:
    tests = list(_tests_in(source.config.get("tests"), source))
    for scenario in _tests_in(source.config.get("scenarios"), source):
        inner = list(_tests_in(scenario.get("tests"), source)) or [{}]
        settings = _tests_in(scenario.get("config", scenario), source)
        tests += [_merged(setting, test, source) for setting in settings for test in inner]
    return tests or [{}]


def _tests_in(value: Any, source: Source) -> Iterator[dict[str, Any]]:
    for item in as_list(value):
        if isinstance(item, dict) and "path" not in item:
            yield item
            continue
        reference = item["path"] if isinstance(item, dict) else item
        if not isinstance(reference, str):
            raise BadRequest(f"{source.path}: a test must be a mapping, or the name of a file.")
        try:
            paths = source.paths(reference)
        except NoCounterpart as cause:
            yield {"description": "missing tests", "unread": f"These tests are missing. {cause}"}
            continue
        for path in paths:
            rows = _csv_tests(path) if path.suffix.lower() == ".csv" else as_list(content_of(path))
            tests = [_with_vars_beside(mapping(row, f"Each test in {path}"), path) for row in rows]
            if not tests:
                raise BadRequest(f"{path} has no tests.")
            yield from tests


def _with_vars_beside(test: dict[str, Any], path: Path) -> dict[str, Any]:
    """A file of vars is found beside the file of tests, and every other file beside the config."""
    if not isinstance(test.get("vars"), str | list):
        return test
    return test | {"vars": [str(path.parent / as_text(name).removeprefix(FILE)) for name in as_list(test["vars"])]}


def _csv_tests(path: Path) -> Iterator[dict[str, Any]]:
    text = read_text(path)
    csv.field_size_limit(max(csv.field_size_limit(), limits.BODY_BYTES))
    separator = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    rows = (cells for cells in reader if any(map(str.strip, cells)))
    try:
        header = [name.strip() for name in next(rows, [])]
        for name in header:
            if name and header.count(name) > 1:
                raise csv.Error(f"the header names the column {name!r} twice")
            # As a variable it would check nothing.
            if re.fullmatch(r"(?i)_+expected\d*", name) and not name.startswith("__expected"):
                raise csv.Error(f"the column {name!r} must start with __expected")
        for cells in rows:
            if len(cells) != len(header):
                raise csv.Error(f"this row has {len(cells)} cells, but the header has {len(header)}")
            yield _csv_test({name: cell for name, cell in zip(header, cells, strict=True) if name})
    except csv.Error as error:
        raise BadRequest(f"{path}, line {reader.line_num}: {error}.") from None


def _csv_test(row: dict[str, str]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "assert": [], "options": {}, "metadata": {}}
    for column, cell in row.items():
        if not column.startswith("__"):
            test["vars"][column] = cell
        elif not cell.strip() or column == "__metric":
            continue
        elif column.startswith("__expected"):
            test["assert"].append(_assertion_in(cell.strip()) | {"metric": row.get("__metric")})
        elif column in ("__prefix", "__suffix"):
            test["options"][column[2:]] = cell
        elif column.startswith("__metadata:"):
            name = column.removeprefix("__metadata:")
            test["metadata"][name.removesuffix("[]")] = cell.split(",") if name.endswith("[]") else cell
        else:
            test[column[2:]] = cell
    return test


def _assertion_in(cell: str) -> Assertion:
    return assertion_in_cell(cell) or {"type": "equals", "value": cell}


def _merged(default: dict[str, Any], test: dict[str, Any], source: Source) -> dict[str, Any]:
    merged = default | test
    for key in ("vars", "options", "metadata"):
        merged[key] = _mapping_at(default, key, source) | _mapping_at(test, key, source)
    inherited = [] if merged["options"].get("disableDefaultAsserts") else as_list(default.get("assert"))
    return merged | {"assert": inherited + as_list(test.get("assert"))}


def _mapping_at(test: dict[str, Any], key: str, source: Source) -> dict[str, Any]:
    """`vars` may name files that hold them."""
    merged: dict[str, Any] = {}
    for part in as_list(test.get(key)):
        try:
            content = source.loaded(FILE + part.removeprefix(FILE)) if isinstance(part, str) else part
        except NoCounterpart as cause:
            raise BadRequest(f"{source.path}: a test's {key}: {cause}") from None
        merged |= mapping(content, f"{source.path}: a test's {key}")
    return merged


def _combinations(test: dict[str, Any], source: Source) -> Iterator[dict[str, Any]]:
    """A list of texts, or a glob, makes one test for each of its items."""
    choices = []
    for value in test["vars"].values():
        is_texts = isinstance(value, list) and bool(value) and isinstance(value[0], str)
        items = value if is_texts and not test["options"].get("disableVarExpansion") else [value]
        if isinstance(value, str) and value.startswith(FILE):
            with suppress(NoCounterpart):
                items = [f"{FILE}{path}" for path in source.paths(value)]
        choices.append(items)
    return (dict(zip(test["vars"], chosen, strict=True)) for chosen in product(*choices))


def _test(test_id: str, merged: dict[str, Any], values: dict[str, Any], source: Source) -> Test:
    test = Test(test_id, {}, merged["assert"], merged["options"], merged.get("threshold"), _tags(merged["metadata"]))
    for name, value in values.items():
        try:
            test.vars[name] = _value_of(value, source)
        except NoCounterpart as cause:
            test.hold_back(source, f"The variable {name}", str(cause))
    for name, value in test.vars.items():
        # One variable may be a template of the others. If it names anything else, it is only text.
        if isinstance(value, str) and set(_OPENING_NAME.findall(value)) <= test.vars.keys():
            try:
                test.vars[name] = render(value, test.vars)
            except NoCounterpart:
                source.differs(f"The variable {name}", "Its braces could not be rendered, and stay as typed.")
    for name, value in test.vars.items():
        test.columns[name] = as_text(value) if isinstance(value, list | dict) else as_javascript_prints(value)
    if "unread" in merged:
        test.hold_back(source, "A file of tests", merged["unread"])
    unknown = [key for key in merged if key not in (*_KEYS, "unread")]
    unknown += [f"options.{key}" for key in test.options if key not in _OPTIONS.split()]
    for key in unknown:
        test.hold_back(source, f"A test's {key}", "It has no counterpart here.")
    return test


def _value_of(value: Any, source: Source) -> Any:
    if not isinstance(value, str):
        return value
    if not value.startswith(FILE):
        return value.removesuffix("\n")
    path = source.paths(value)[0]
    if path.suffix.lower() in (".yaml", ".yml"):
        return as_javascript_prints(content_of(path))
    return read_text(path).strip()


def _tags(metadata: dict[str, Any]) -> list[str]:
    tags = []
    for name, value in metadata.items():
        for item in as_list(value):
            text = as_javascript_prints(item).strip()
            tags.append(text if name == "tags" else f"{name}:{text}")
    return tags
