"""This module turns the assertions that need a model into the eval's judges."""

import json
import re
from collections import Counter
from typing import Any

from everdict.core.text import as_text
from everdict.datasets.assertions import Assertion, NoCounterpart, base_type, field_in, threshold_of
from everdict.importing.models import model_of, provider_of
from everdict.importing.source import Source, as_list
from everdict.importing.suite import Test

_IN_THE_CONTEXT = "Ignore the agent's answer, and judge this context.\n\nContext:\n{context}\n\n"
# Each has the judge's settings, the key that takes the assertion's value, and the default threshold.
_JUDGES: dict[str, tuple[dict[str, Any], str | None, float | None]] = {
    "llm-rubric": ({}, "rubric", None),
    "model-graded-closedqa": ({}, "rubric", None),
    "g-eval": ({}, "rubric", 0.7),
    "context-recall": ({}, "rubric", 0.5),
    "context-relevance": ({}, "rubric", 0.5),
    "factuality": ({"builtin": "correctness"}, "reference", None),
    "model-graded-factuality": ({"builtin": "correctness"}, "reference", None),
    "answer-relevance": ({"builtin": "relevance"}, None, 0.5),
    "context-faithfulness": ({"builtin": "faithfulness"}, None, 0.5),
    "similar": ({"builtin": "similarity"}, "reference", 0.75),
    "similar:cosine": ({"builtin": "similarity"}, "reference", 0.75),
}
_KEYS = ("type", "value", "threshold", "metric", "provider", "transforms", "contextTransform", "rubricPrompt")
_DEFAULT_MODELS = {
    "embedding": "openai:embedding:text-embedding-3-large",
    "openai": "openai:chat:gpt-4.1",
    "anthropic": "anthropic:messages:claude-sonnet-4-5",
}
_MOST_JUDGES = 20


def needs_a_model(assertion: Assertion) -> bool:
    return base_type(assertion) in _JUDGES


class JudgeWriter:
    """Assertions that differ only in their text share one judge, which reads that text from a column."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._texts: dict[tuple[str, int], dict[str, str]] = {}
        """For a judge's settings, and its place among a test's judges with those settings, each test's text."""

    def add(self, test: Test, assertion: Assertion) -> None:
        """Raises NoCounterpart."""
        kind = base_type(assertion)
        if others := assertion.keys() - set(_KEYS):
            raise NoCounterpart(f"Its key {min(others)!r} has no counterpart here.")
        if kind != assertion["type"]:
            raise NoCounterpart("A judge cannot be turned round. Write a rubric that asks for the opposite.")
        settings, text_key, default_threshold = _JUDGES[kind]
        judge = {"id": assertion.get("metric") or kind} | (settings or {"kind": "model", "required": True})
        judge["model"] = self._model(test, assertion, "embedding" if kind.startswith("similar") else "text")
        if (threshold := threshold_of(assertion, default_threshold)) is not None:
            if not 0 <= threshold <= 1:
                raise NoCounterpart("A judge's threshold lies from 0 to 1.")
            judge["passThreshold"] = threshold
        if kind == "context-faithfulness":
            judge["context"] = _context(test, assertion)
        elif assertion.get("transforms"):
            raise NoCounterpart("A judge reads the answer with no transform. Do that work in the agent.")
        self._note_differences(test, assertion)
        text = _text(kind, test, assertion) if text_key else ""
        shared = json.dumps([judge, text_key])
        place = sum(test.id in texts for (key, _), texts in self._texts.items() if key == shared)
        if (shared, place) not in self._texts and len(self._texts) == _MOST_JUDGES:
            raise NoCounterpart(f"An eval has at most {_MOST_JUDGES} judges.")
        self._texts.setdefault((shared, place), {})[test.id] = text

    def judged(self, test: Test) -> bool:
        return any(test.id in texts for texts in self._texts.values())

    def judges(self, tests: list[Test]) -> list[dict[str, Any]]:
        """Also gives the tests the tags and the columns that these judges read."""
        judges = []
        uses: Counter[str] = Counter()
        for (shared, _), texts in self._texts.items():
            judge, text_key = json.loads(shared)
            name = re.sub(r"[\W_]+", "-", as_text(judge["id"]))[:60].strip("-") or "judge"
            uses[name] += 1
            judge["id"] = name = name if uses[name] == 1 else f"{name}_{uses[name]}"
            own = [test for test in tests if test.id in texts]
            if text_key and len(set(texts.values())) == 1 and "{{" not in texts[own[0].id]:
                judge[text_key] = texts[own[0].id]
            elif text_key:
                judge[text_key] = f"{{{{vars.{name}:{text_key}}}}}"
                for test in own:
                    test.columns[f"{name}:{text_key}"] = texts[test.id]
            if len(own) < len(tests):
                judge["cases"] = {"tags": [name]}
                for test in own:
                    test.tags.append(name)
            judges.append(judge)
        return judges

    def _model(self, test: Test, assertion: Assertion, role: str) -> dict[str, Any]:
        written = self._source.loaded(assertion.get("provider") or test.options.get("provider"))
        if isinstance(written, dict) and written.keys() & {"text", "embedding"}:
            written = written.get(role)
        elif role == "embedding" and not assertion.get("provider") and "embed" not in as_text(written):
            written = None
        if not written:
            agents = as_text(self._source.config.get("providers"))
            vendor = "anthropic" if "anthropic:" in agents and "openai:" not in agents else "openai"
            written = _DEFAULT_MODELS[role if role == "embedding" else vendor]
            self._source.differs(f"The model of {assertion['type']}", f"The config names none, so it is {written}.")
        return model_of(provider_of(written), self._source).as_judge()

    def _note_differences(self, test: Test, assertion: Assertion) -> None:
        if not base_type(assertion).startswith("similar"):
            why = "The judge has everdict's own prompt, so a real model may score a close case differently."
            self._source.differs(f"The assertion {assertion['type']}", why)
        if assertion.get("rubricPrompt") or test.options.get("rubricPrompt"):
            raise NoCounterpart("Its rubricPrompt has no counterpart. Write it as a judge's promptTemplate.")


def _context(test: Test, assertion: Assertion) -> Any:
    if transform := assertion.get("contextTransform"):
        field = field_in(re.sub(r"^output\b", "JSON.parse(output)", as_text(transform)))
        if field is None:
            raise NoCounterpart("Its contextTransform is more than a path, such as output.context.")
        return {"field": field}
    if not test.columns.get("context"):
        raise NoCounterpart("The test has no variable called context.")
    return "{{vars.context}}"


def _text(kind: str, test: Test, assertion: Assertion) -> str:
    values = [as_text(value) for value in as_list(assertion.get("value"))]
    if kind.startswith("context-"):
        if assertion.get("contextTransform") or not test.columns.get("context"):
            raise NoCounterpart(
                "It needs a variable called context. For what an agent found, see the grader retrieval."
            )
        opening = _IN_THE_CONTEXT.format(context=test.columns["context"])
        if kind == "context-relevance":
            return f"{opening}The score is the share of its sentences that help to answer the task."
        return f"{opening}The score is the share of these statements that it supports:\n{' '.join(values)}"
    if not "".join(values).strip():
        raise NoCounterpart("It has no value.")
    if len(values) > 1 and kind.startswith("similar"):
        raise NoCounterpart("It has several values. List them in the case's expected, for the judge similarity.")
    return "\n".join(values)
