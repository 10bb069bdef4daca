"""This module makes the API's JSON Schemas small enough for a model to hold all the tools at once."""

import json
from collections import ChainMap
from collections.abc import Iterator
from typing import Any

from everdict.errors import NotFound, suggest

Schema = dict[str, Any]
FILE = "UploadedFile"

_TEXT_FILE: Schema = {
    "type": "object",
    "description": "A file, given by its text.",
    "properties": {
        "path": {"type": "string"},
        "text": {"type": "string"},
        "blob": {"type": "string", "description": "In place of text: one that is stored."},
        "executable": {"type": "boolean"},
    },
    "required": ["path"],
}
# The server checks these, and names the one that a call breaks.
_LEFT_TO_THE_SERVER = {"title", "discriminator", "pattern", "minLength", "maxLength", "maxItems", "propertyNames"}
_HUGE = 1_000_000
_INLINE_CHARS = 330


class Shapes:
    def __init__(self, definitions: dict[str, Schema]) -> None:
        self._definitions = definitions | {FILE: _TEXT_FILE}

    def resolve(self, schema: Schema) -> Schema:
        return self._definitions[name] if (name := name_of(schema)) else schema

    def choices(self, schema: Schema) -> Iterator[Schema]:
        """Yields the members of a union, however deep, or else the schema itself."""
        members = self.resolve(schema).get("anyOf") or self.resolve(schema).get("oneOf")
        if not members:
            yield schema
        for member in members or ():
            yield from self.choices(member)

    def as_one_object(self, schema: Schema) -> Schema:
        """A tool's arguments cannot be a union, so this has the keys of all members, and requires the shared ones."""
        members = [self.resolve(choice) for choice in self.choices(schema)]
        if not all("properties" in member for member in members):
            return self.resolve(schema)
        return {
            "properties": dict(ChainMap(*(member["properties"] for member in members))),
            "required": [
                key for key in members[0].get("required", ()) if all(key in m.get("required", ()) for m in members)
            ],
        }

    def describe(self, name: str) -> Schema:
        if name not in self._definitions:
            raise NotFound(f"There is no shape {name[:100]!r}. {suggest(name, self._definitions)}")
        return self.compact(self._definitions[name], (name,))

    def compact(self, schema: Schema, within: tuple[str, ...] = ()) -> Schema:
        """Inlines references, which some clients cannot follow. A large shape shows only its name and its keys."""
        if name := name_of(schema):
            beside = {key: value for key, value in schema.items() if key != "$ref"}
            return _merged(self._named(name, within), self.compact(beside))
        small: Schema = {}
        for key, value in schema.items():
            if key == "properties":
                small[key] = {field: self.compact(member, within) for field, member in value.items()}
            elif key == "patternProperties":
                small["additionalProperties"] = self.compact(next(iter(value.values())), within)
            elif key in ("items", "additionalProperties") and isinstance(value, dict):
                small[key] = self.compact(value, within)
            elif key in ("anyOf", "oneOf", "prefixItems"):
                optional = schema.get("default", ...) is None
                members = [self.compact(member, within) for member in value if not (optional and member == _NULL)]
                # Shapes that show only their keys can no longer exclude one another.
                small["prefixItems" if key == "prefixItems" else "anyOf"] = members
            elif not _says_little(key, value):
                small[key] = value
        return _merged(small.pop("anyOf")[0], small) if len(small.get("anyOf", ())) == 1 else small

    def _named(self, name: str, within: tuple[str, ...]) -> Schema:
        definition = self._definitions[name]
        if name not in within:
            whole = self.compact(definition, (*within, name))
            if name == FILE or "properties" not in whole or len(json.dumps(whole)) <= _INLINE_CHARS:
                return whole
        required = definition.get("required", ())
        keys = [key if key in required else f"{key}?" for key in definition.get("properties", ())]
        return {"type": "object", "description": f"Shape {name}: {', '.join(keys)}."}


_NULL = {"type": "null"}


def name_of(schema: Schema) -> str:
    return str(schema.get("$ref", "")).rpartition("/")[2]


def _merged(inner: Schema, outer: Schema) -> Schema:
    """A field's own description replaces its shape's, unless that is all there is to see of the shape."""
    if "description" in outer and inner.get("description", "").startswith("Shape "):
        return inner | outer | {"description": f"{outer['description']} {inner['description']}"}
    return inner | outer


def _says_little(key: str, value: Any) -> bool:
    if key == "default":
        return value is None or value is False or value in ([], {})
    return key in _LEFT_TO_THE_SERVER or key == "additionalProperties" or (key == "maximum" and value >= _HUGE)
