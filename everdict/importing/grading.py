"""This module gives each test its graders. An assertion that cannot be carried over leaves a `todo` in its place."""

import os
import re
from typing import Any

from everdict.client.local_files import read_text
from everdict.core.text import as_text, one_line
from everdict.datasets.assertions import (
    LANGUAGES,
    Assertion,
    Grader,
    NoCounterpart,
    base_type,
    grader_for,
    threshold_of,
)
from everdict.errors import BadRequest
from everdict.importing.judging import JudgeWriter, needs_a_model
from everdict.importing.models import Provider
from everdict.importing.patterns import as_javascript_reads
from everdict.importing.source import FILE, Source, as_list, is_code, mapping
from everdict.importing.suite import Test
from everdict.importing.templates import map_texts, plain_variables, render, with_placeholders
from everdict.plugins import GRADERS
from everdict.schemas.base import parse

_TAKE_COLUMNS = ("equals", "contains", "icontains", "starts-with", "levenshtein", "rouge-n", "rouge-l", "bleu")
_OTHER_CONTEXT = re.compile(
    r"""context(?:\??\.|\[['"]|\.get\(['"])(prompt|provider\w*|logProbs|metadata|trace|test\W+(?!vars)\w+)\b"""
)
_OUTPUT_AS_OBJECT = re.compile(r"""output(?:\[['"]|\.get\(|\??\.(?!length\b)[A-Za-z_]\w*\b(?!\())""")
_LIKE_A_PLACEHOLDER = re.compile(r"\{\{ *[A-Za-z_]")
_DIFFERENCES = {
    "is-refusal": "It looks for other phrases than promptfoo does, and an apology alone is no refusal.",
    "rouge-n": "It splits a few marks, such as quotes, in another way, which can move a score slightly.",
    "rouge-l": "It compares whole texts without punctuation, and promptfoo compares sentences.",
    "contains-json": "Only valid JSON counts, and promptfoo also takes some that is broken.",
}
_ANSWERED = {"id": "length-check", "config": {"id": "answered", "min": 1}}


class GraderWriter:
    def __init__(self, source: Source, judges: JudgeWriter, providers: list[Provider]) -> None:
        self._source, self._judges, self._providers = source, judges, providers
        self._provider_transforms = {as_text(provider.others.get("transform") or "") for provider in providers}

    def add_graders(self, test: Test) -> None:
        if len(self._provider_transforms) > 1:
            why = "They differ, and every variant has the same graders."
            test.hold_back(self._source, "The providers' transforms", why)
            return
        self._add({"type": "assert-set", "assert": test.assertions, "threshold": test.threshold}, test)
        if all("authority" in grader for grader in test.graders) and not self._judges.judged(test):
            self._source.differs("A test with no assertion", "It passes on any answer that is not empty.")
            test.graders.append(_ANSWERED)

    def _add(self, written: Any, test: Test) -> None:
        try:
            for assertion in self._listed(written):
                self._add_one(assertion, test)
        except NoCounterpart as cause:
            test.hold_back(self._source, _described(written), str(cause))

    def _listed(self, written: Any) -> list[Assertion]:
        assertions = as_list(self._source.loaded(written))
        if not all(isinstance(assertion, dict) and isinstance(assertion.get("type"), str) for assertion in assertions):
            raise NoCounterpart("It has no type.")
        return assertions

    def _add_one(self, assertion: Assertion, test: Test) -> None:
        is_only_reported = assertion.get("weight") == 0
        if assertion["type"] == "assert-set" and assertion.get("threshold") is None:
            for part in as_list(assertion.get("assert")):
                self._add(part | {"weight": 0} if is_only_reported and isinstance(part, dict) else part, test)
        elif needs_a_model(assertion) and is_only_reported:
            self._source.leave_out(_described(assertion), "Its weight is 0, so it never decided a test.")
        elif needs_a_model(assertion):
            self._judges.add(test, self._prepared(assertion, test))
        else:
            grader = self._grader(assertion, test)
            name = re.sub(r"[\W_]+", "-", as_text(assertion.get("metric") or ""))[:60].strip("-")
            if is_only_reported:
                name, grader["authority"] = f"{name or assertion['type']}-unweighted", "observational"
            if name and (is_only_reported or grader["id"] not in ("latency", "cost")):
                grader["config"] = {"id": name} | grader["config"]
            _require_valid(grader)
            test.graders.append(grader)

    def _grader(self, assertion: Assertion, test: Test) -> Grader:
        if assertion["type"] == "assert-set":
            return self._weighted(assertion, test)
        if assertion["type"] == "is-valid-openai-tools-call":
            return {"id": "tool-args", "config": {"schemas": self._tool_schemas()}}
        if needs_a_model(assertion):
            raise NoCounterpart(f"{assertion['type']} needs a judge, which cannot be part of a weighted mean.")
        try:
            grader = grader_for(self._prepared(assertion, test))
        except BadRequest as error:
            raise NoCounterpart(error.message) from None
        if grader["id"] == "assertion":
            self._complete_script(grader["config"], test)
        config = grader["config"]
        if config.get("type") == "regex" and "value" in config:
            config["value"] = as_javascript_reads(config["value"])
        if why := _DIFFERENCES.get(base_type(assertion)):
            self._source.differs(f"The assertion {base_type(assertion)}", why)
        return grader

    def _weighted(self, group: Assertion, test: Test) -> Grader:
        checks = []
        for part in (one for written in as_list(group.get("assert")) for one in self._listed(written)):
            if part.get("weight") == 0:
                self._add(part, test)
            else:
                checks.append(self._grader(part, test) | ({"weight": part["weight"]} if "weight" in part else {}))
        if not checks:
            return dict(_ANSWERED)
        kind = "weighted-code" if any(check["id"] in ("assertion", "weighted-code") for check in checks) else "weighted"
        return {"id": kind, "config": {"threshold": threshold_of(group, 0), "checks": checks}}

    def _tool_schemas(self) -> dict[str, Any]:
        offered = [map_texts(provider.config.get("tools"), self._source.loaded) for provider in self._providers]
        if not offered or any(tools != offered[0] for tools in offered):
            raise NoCounterpart("The providers do not all have the same tools.")
        functions = [mapping(mapping(tool, "A tool").get("function"), "A function") for tool in as_list(offered[0])]
        return {as_text(one["name"]): one.get("parameters") or {"type": "object"} for one in functions if "name" in one}

    def _prepared(self, assertion: Assertion, test: Test) -> Assertion:
        """Returns it with its value read and rendered, and with every transform that comes before it."""
        of_the_test = test.options.get("transform") or test.options.get("postprocess")
        transforms = [
            as_text(one) for one in (*self._provider_transforms, of_the_test, assertion.get("transform")) if one
        ]
        # Every answer is read without the spaces at its ends.
        if transforms and transforms[0].strip() == "output.trim()":
            del transforms[0]
        prepared = {key: value for key, value in assertion.items() if key not in ("weight", "transform")}
        prepared["transforms"] = transforms
        value, kind = assertion.get("value"), base_type(assertion)
        if kind in _TAKE_COLUMNS and not transforms and _is_of_columns(value, test):
            prepared["value"] = with_placeholders(as_text(value))
        elif isinstance(value, list):
            prepared["value"] = [self._value(item, assertion, test) for item in value]
        elif not (kind in LANGUAGES and as_text(value).startswith(FILE)):
            prepared["value"] = self._value(value, assertion, test)
        return prepared

    def _value(self, value: Any, assertion: Assertion, test: Test) -> Any:
        if not isinstance(value, str):
            return value
        value = self._source.loaded(value) if value.startswith(FILE) else render(value, test.vars)
        is_literal = needs_a_model(assertion) or base_type(assertion) in LANGUAGES
        if not is_literal and _LIKE_A_PLACEHOLDER.search(as_text(value)):
            raise NoCounterpart("Its value has double braces, which would be read as a placeholder.")
        return value

    def _complete_script(self, config: dict[str, Any], test: Test) -> None:
        code = " ".join([config.get("code", ""), *config.get("transforms", ())])
        if path := config.get("entrypoint"):
            config["entrypoint"] = path = os.path.normpath(path)
            if os.path.isabs(path) or path.startswith("..") or not os.path.isfile(self._source.folder / path):
                raise NoCounterpart(f"{path} is not a file in the config's folder.")
            code += read_text(self._source.folder / path)
            self._source.differs(
                f"The assertion in {path}", "It runs in a fresh folder. List what it imports in files."
            )
        if found := _OTHER_CONTEXT.search(code):
            raise NoCounterpart(f"It reads context.{found[1]}, and only context.vars and context.config are given.")
        # promptfoo hands code a model's tool calls, or its structured output, as a value and not as text.
        is_structured = any("tools" in one.config or "json_schema" in as_text(one.config) for one in self._providers)
        # So it does with whatever a provider in Python or JavaScript returns.
        may_be = any(is_code(one.id) for one in self._providers) and _OUTPUT_AS_OBJECT.search(code)
        if is_structured or (may_be and "JSON.parse(output)" not in code):
            config["jsonAnswer"] = True
        typed = [name for name, value in test.vars.items() if not isinstance(value, str | None)]
        if typed and "vars" in code:
            config["jsonVars"] = typed


def _is_of_columns(value: Any, test: Test) -> bool:
    """Such a value can keep its placeholders, so that one grader serves every case."""
    names = plain_variables(value) if isinstance(value, str) and value == value.strip() else None
    if not names or any(isinstance(test.vars.get(name), list | dict) for name in names):
        return False
    texts = [test.columns.get(name, "") for name in names]
    return all(text and text == text.strip() for text in texts)


def _require_valid(grader: Grader) -> None:
    try:
        parse(GRADERS.find(grader["id"]), grader["config"])
    except BadRequest as error:
        raise NoCounterpart(error.message) from None


def _described(assertion: Any) -> str:
    if not isinstance(assertion, dict) or "type" not in assertion:
        return f"The assertion {one_line(as_text(assertion), 80)}"
    if assertion["type"] == "assert-set":
        kinds = [
            as_text(part.get("type") if isinstance(part, dict) else part) for part in as_list(assertion.get("assert"))
        ]
        return f"The weighted assertions {', '.join(kinds)}"
    value = "" if assertion.get("value") is None else f": {one_line(as_text(assertion['value']), 80)}"
    return f"The assertion {assertion['type']}{value}"
