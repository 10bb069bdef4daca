"""Users' JSON Schemas. No reference is ever fetched, and their patterns run under a time limit."""

import json
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator

from everdict.core.text import one_line
from everdict.errors import suggest
from judges.graders.base import CannotMeasure
from judges.graders.patterns import last_match, valid_pattern

if TYPE_CHECKING:
    from jsonschema import FormatChecker
    from jsonschema.protocols import Validator

# These keywords check nothing by themselves, or only beside another.
_OTHER_KEYWORDS = """$schema $id id $anchor $dynamicAnchor $recursiveAnchor $comment $defs definitions title description
    default example examples deprecated readOnly writeOnly discriminator contentEncoding contentMediaType then else
    minContains maxContains exclusiveMinimum exclusiveMaximum"""
_FORMATS = {
    "uri": r"[A-Za-z][A-Za-z0-9+.-]*:\S+",
    "email": r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)+",
    # OpenAPI's formats say how a value is stored, and not what it looks like.
    **dict.fromkeys(("int32", "int64", "float", "double", "password", "binary"), "(?s).*"),
}


def _valid_schema(schema: Any) -> Any:
    if not isinstance(schema, dict) or not schema:
        raise ValueError("must be a JSON Schema that is not empty. An eval file may name a file that holds one")
    _validator(json.dumps(schema))
    return schema


JsonSchema = Annotated[Any, AfterValidator(_valid_schema)]


def schema_breach(schema: dict[str, Any], value: Any) -> str | None:
    """Says how the value breaks the schema, if it does."""
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    try:
        error = best_match(_validator(json.dumps(schema)).iter_errors(value))
    except Unresolvable as unresolved:
        raise CannotMeasure("grader_error", f"{unresolved.ref!r} is not in the schema, and is never fetched.") from None
    except RecursionError:
        raise CannotMeasure(
            "grader_error", "The schema refers to itself without end, or the JSON is too deep."
        ) from None
    return None if error is None else f"At {error.json_path}: {one_line(error.message, 300)}."


@lru_cache(maxsize=256)
def _validator(text: str) -> "Validator":
    """Raises ValueError for a schema that is wrong, or that has a part which would check nothing."""
    from jsonschema import SchemaError
    from referencing import Registry

    schema = json.loads(text)
    draft = _draft_of(schema)
    try:
        draft.check_schema(schema, format_checker=None)
    except SchemaError as error:
        raise ValueError(f"not a valid JSON Schema: at {error.json_path}, {one_line(error.message, 200)}") from None
    _require_sound(schema, draft)
    # The library would go back to its own class, with no time limit, wherever it met this key.
    schema.pop("$schema", None)
    # With a registry of its own, the library has no way to fetch a reference.
    validator: Validator = _with_timed_patterns(draft)(schema, registry=Registry(), format_checker=_format_checker())
    return validator


def _draft_of(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft7Validator, Draft202012Validator, validators

    if "$schema" not in schema:
        fits_the_newest = Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(schema)
        return Draft202012Validator if fits_the_newest else Draft7Validator
    unknown: Any = None
    draft = validators.validator_for({"$schema": str(schema["$schema"])}, default=unknown)
    if draft is None:
        raise ValueError(f"$schema {schema['$schema']!r} is not a known draft of JSON Schema")
    return draft


def _require_sound(schema: dict[str, Any], draft: Any) -> None:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import specification_with

    root = specification_with(draft.ID_OF(draft.META_SCHEMA)).create_resource(schema)
    waiting = [(root, Registry().resolver_with_root(root))]
    while waiting:
        resource, resolver = waiting.pop()
        waiting += [(part, resolver.in_subresource(part)) for part in resource.subresources()]
        if not isinstance(part := resource.contents, dict):
            continue
        _require_known_words(part, [*draft.VALIDATORS, *_OTHER_KEYWORDS.split()])
        for pattern in [part.get("pattern", ""), *part.get("patternProperties", ())]:
            valid_pattern(pattern)
        for reference in filter(None, (part.get("$ref"), part.get("$dynamicRef"))):
            try:
                resolver.lookup(reference)
            except (Unresolvable, ValueError, TypeError):
                raise ValueError(f"{reference!r} is not in the schema, and is never fetched. Put it in $defs") from None


def _require_known_words(part: dict[str, Any], keywords: list[str]) -> None:
    """JSON Schema ignores what it does not know, so a misspelt `required` would pass everything."""
    for key in part:
        if key not in keywords and not key.startswith("x-"):
            raise ValueError(f"{key!r} is no keyword of this draft of JSON Schema. {suggest(key, keywords)}")
    formats = _format_checker().checkers
    if "format" in part and part["format"] not in formats:
        raise ValueError(f"the format {part['format']!r} cannot be checked. {suggest(part['format'], formats)}")


@cache
def _format_checker() -> "FormatChecker":
    from jsonschema import FormatChecker

    # They are named, since the library's own list depends on which other packages are installed.
    checker = FormatChecker(("date", "date-time", "ipv4", "ipv6", "uuid"))
    for name, pattern in _FORMATS.items():
        checker.checks(name)(_matcher(pattern))
    return checker


def _matcher(pattern: str) -> Any:
    return lambda value: not isinstance(value, str) or re.fullmatch(pattern, value) is not None


def _is_found(pattern: str, text: str) -> bool:
    return last_match(pattern, text, by_line=False) is not None


@cache
def _with_timed_patterns(draft: Any) -> Any:
    from jsonschema import ValidationError, validators

    def pattern(validator: Any, wanted: str, value: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and not _is_found(wanted, value):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    def pattern_properties(validator: Any, by_pattern: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
        for wanted, part in by_pattern.items():
            for key in _keys_matching([wanted], value):
                yield from validator.descend(value[key], part, path=key)

    def additional_properties(validator: Any, allowed: Any, value: Any, schema: Any) -> Any:
        named = [*schema.get("properties", ()), *_keys_matching(schema.get("patternProperties", ()), value)]
        return draft.VALIDATORS["additionalProperties"](validator, allowed, value, {"properties": named})

    timed = {"pattern": pattern, "patternProperties": pattern_properties, "additionalProperties": additional_properties}
    return validators.extend(draft, timed)  # type: ignore[no-untyped-call]


def _keys_matching(patterns: Any, value: Any) -> list[str]:
    if not isinstance(value, dict):
        return []
    return [key for key in value if any(_is_found(pattern, key) for pattern in patterns)]
