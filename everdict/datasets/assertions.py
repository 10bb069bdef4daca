"""This module gives the grader for each of promptfoo's assertions that needs no model."""

import json
import math
import re
from typing import Any, get_args

from everdict.core.documents import parse_yaml
from everdict.core.text import one_line
from everdict.datasets.cells import cell_text, is_missing
from everdict.schemas.graders import TextCheckType

Assertion = dict[str, Any]
Grader = dict[str, Any]

SCRIPT_FILE = re.compile(r"file://(.+\.(?:py|[cm]?js))(?::(\w+))?")
LANGUAGES = {"javascript": "node", "python": "python"}
_MEASURES = {"rouge-n": ("rouge-1", 0.75), "rouge-l": ("rouge-l", 0.75), "bleu": ("bleu", 0.5)}
_KNOWN_KEYS = ("type", "value", "threshold", "metric", "transforms", "config")
_HINTS = {"tool": " See the graders tool-args and trace-check.", "function": " See the grader tool-args."}
# promptfoo adds types often, so whatever is shaped like one is taken for one, and refused if it is unknown.
_WITH_VALUE = re.compile(r"([a-z][a-z0-9-]+)(?:\(([\d.]+)\))?:(?!//)(.*)", re.DOTALL)
_ALONE = re.compile(
    r"((?:not-)?(?:(?:is|contains|context)-[a-z-]+|answer-relevance|moderation|guardrails|perplexity(?:-score)?))()"
    r"|([a-z][a-z0-9-]+)\(([\d.]+)\)"
)
_ALIASES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_PARSED = "JSON.parse(output)"
_FIELD = re.compile(r"JSON\.parse\(output\)\.?((?:\.?[A-Za-z_]\w*|\[\d+\])+)(?<!\.length)")
_AS_TEXT = "(typeof output === 'string' ? output : JSON.stringify(output))"
# After a transform, which only JavaScript can run, a check of text must be JavaScript too.
_IN_JAVASCRIPT = {
    "equals": "{text} === {value}",
    "contains": "{text}.includes({value})",
    "contains-any": "{value}.some((part) => {text}.includes(part))",
    "contains-all": "{value}.every((part) => {text}.includes(part))",
    "icontains": "{text}.toLowerCase().includes({value}.toLowerCase())",
    "starts-with": "{text}.startsWith({value})",
    "regex": "new RegExp({value}).test({text})",
}


class NoCounterpart(Exception):
    """Its text says why, as a sentence."""


def assertion_in_cell(text: str) -> Assertion | None:
    """Reads a cell such as `icontains:hallo` or `similar(0.8):Hello`. Returns None for a plain value."""
    if script := SCRIPT_FILE.fullmatch(text):
        return {"type": "python" if script[1].endswith(".py") else "javascript", "value": text}
    if text.startswith("file://"):
        return {"type": "equals", "value": text}
    if found := _WITH_VALUE.fullmatch(text):
        assertion, threshold = {"type": _ALIASES.get(found[1], found[1]), "value": found[3].strip()}, found[2]
    elif found := _ALONE.fullmatch(text):
        assertion, threshold = {"type": found[1] or found[3]}, found[4]
    else:
        return None
    # In a cell, these have other defaults than in a list.
    default = {"similar": 0.8, "levenshtein": 0.75, "latency": 0.75, "cost": 0.75}.get(base_type(assertion))
    return assertion | ({"threshold": threshold or default} if threshold or default else {})


def base_type(assertion: Assertion) -> str:
    return cell_text(assertion.get("type")).removeprefix("not-")


def threshold_of(assertion: Assertion, default: float | None = None) -> float | None:
    if assertion.get("threshold") is None:
        return default
    try:
        threshold = float(assertion["threshold"])
    except (TypeError, ValueError):
        threshold = math.nan
    if not math.isfinite(threshold):
        raise NoCounterpart("Its threshold is not a number.")
    return threshold


def field_in(transform: str) -> str | None:
    """Returns the path that a transform such as `JSON.parse(output).answer` takes."""
    found = _FIELD.fullmatch(transform.strip().rstrip(";"))
    return found[1] if found else None


def _field_after(transforms: list[str]) -> str | None:
    if len(transforms) == 2 and transforms[0] == _PARSED and re.match(r"output[.\[]", transforms[1]):
        return field_in(_PARSED + transforms[1].removeprefix("output"))
    return field_in(transforms[0]) if len(transforms) == 1 else None


def grader_for(assertion: Assertion) -> Grader:
    """Raises NoCounterpart. `transforms` lists the JavaScript that the output goes through first."""
    kind = base_type(assertion)
    grader_id, config = _check(kind, assertion)
    if others := assertion.keys() - set(_KNOWN_KEYS):
        raise NoCounterpart(f"Its key {min(others)!r} has no counterpart here.")
    is_negated, transforms = kind != assertion["type"], assertion.get("transforms")
    if grader_id in ("latency", "cost"):
        if is_negated:
            raise NoCounterpart("A limit cannot be turned round.")
        return {"id": grader_id, "config": config}
    if transforms:
        grader_id, config = _transformed(grader_id, config, transforms)
    if is_negated:
        config["not"] = True
    return {"id": grader_id, "config": config}


def _check(kind: str, assertion: Assertion) -> tuple[str, dict[str, Any]]:
    value = assertion.get("value")
    if kind in LANGUAGES:
        return "assertion", _script(kind, assertion)
    if kind == "contains-json" or (kind == "is-json" and not is_missing(value)):
        return "json-check", _json_check(value, within=kind == "contains-json")
    if kind == "equals" and isinstance(value, dict | list):
        # With `equals`, the text "1" would also match the number 1.
        return "json-check", {"schema": {"const": value}}
    if kind in get_args(TextCheckType):
        return "text-check", _text_check(kind, value)
    if kind == "word-count":
        return "length-check", dict(value) if isinstance(value, dict) else {"min": value, "max": value}
    if kind == "levenshtein":
        return "similarity", {"measure": kind, "reference": value, "maxEdits": int(threshold_of(assertion, 5) or 0)}
    if kind in _MEASURES:
        measure, default = _MEASURES[kind]
        return "similarity", {"measure": measure, "reference": value, "threshold": threshold_of(assertion, default)}
    if kind in ("latency", "cost"):
        return kind, {} if threshold_of(assertion) is None else {"max": threshold_of(assertion)}
    hint = next((hint for word, hint in _HINTS.items() if word in kind), "")
    raise NoCounterpart(f"No grader does the work of {one_line(kind, 60)!r}.{hint}")


def _text_check(kind: str, value: Any) -> dict[str, Any]:
    if kind.endswith(("-any", "-all", "-none")):
        if isinstance(value, str):
            items = re.findall(r'\s*(?:"((?:[^"]|"")*)"\s*(?=,|$)|([^,]+))', value)
            value = [quoted.replace('""', '"') or bare.strip() for quoted, bare in items]
        return {"type": kind, "value": [cell_text(item) for item in value] if isinstance(value, list) else value}
    if kind == "equals" and isinstance(value, str):
        # The answer is compared without the spaces at its ends.
        return {"type": kind, "value": value.strip()} if value.strip() else {"type": "regex", "value": "^$"}
    return {"type": kind} if value in (None, "") else {"type": kind, "value": cell_text(value)}


def _json_check(schema: Any, *, within: bool) -> dict[str, Any]:
    config: dict[str, Any] = {"within": True} if within else {}
    if isinstance(schema, str) and schema.strip():
        schema = parse_yaml(schema, "The schema")
    return config | {"schema": schema} if schema else config


def _script(kind: str, assertion: Assertion) -> dict[str, Any]:
    code = cell_text(assertion.get("value"))
    config: dict[str, Any] = {"language": LANGUAGES[kind]}
    if file := SCRIPT_FILE.fullmatch(code):
        config |= {"entrypoint": file[1], "function": file[2]}
    elif code.startswith(("file://", "package:")) or not code:
        raise NoCounterpart("Its code is neither inline nor in a file of Python or JavaScript.")
    else:
        config["code"] = code
    config |= {"threshold": threshold_of(assertion), "settings": assertion.get("config")}
    return {key: value for key, value in config.items() if value is not None}


def _transformed(grader_id: str, config: dict[str, Any], transforms: list[str]) -> tuple[str, dict[str, Any]]:
    if any(transform.startswith(("file://", "package:")) for transform in transforms):
        raise NoCounterpart("Its transform is in a file. Do that work in the agent.")
    if config.get("language") == "node":
        return grader_id, config | {"transforms": transforms}
    if grader_id != "assertion" and (field := _field_after(transforms)):
        return grader_id, config | {"field": field}
    if transforms == [_PARSED] and (grader_id == "json-check" or config.get("type") == "is-json"):
        return "json-check", {key: value for key, value in config.items() if key != "type"}
    if grader_id == "text-check" and config["type"] in _IN_JAVASCRIPT:
        code = _IN_JAVASCRIPT[config["type"]].format(text=_AS_TEXT, value=json.dumps(config.get("value")))
        return "assertion", {"language": "node", "code": code, "transforms": transforms}
    raise NoCounterpart("Its transform cannot run before this check. Do that work in the agent.")
