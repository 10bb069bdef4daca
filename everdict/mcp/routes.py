"""This module makes a tool of one route, whose path, query and body become one flat set of arguments."""

from typing import Any
from urllib.parse import quote

from pydantic.alias_generators import to_camel

from everdict.client import Client
from everdict.errors import BadRequest, suggest
from everdict.mcp.advice import rewrite_gate_advice
from everdict.mcp.replies import fitted, items_that_fit, part_of
from everdict.mcp.shapes import FILE, Schema, Shapes, name_of

# The routes' own defaults suit a program, which reads everything.
_SMALLER_DEFAULTS = {"limit": 20, "inline": 0}
_WITH_GATE_ADVICE = ("gate_scorecards", "get_scorecard")
_KEY, _PART, _BODY = "idempotencyKey", "part", "body"


def can_be_a_tool(operation: dict[str, Any]) -> bool:
    messages = [operation.get("requestBody", {}), *operation["responses"].values()]
    only_json = all(set(message.get("content", ())) <= {"application/json"} for message in messages)
    return only_json and "x-no-tool" not in operation


class RouteTool:
    def __init__(self, method: str, path: str, operation: dict[str, Any], shapes: Shapes) -> None:
        self.name: str = operation["operationId"]
        self.description: str = operation["summary"]
        self.needs: str | None = operation.get("x-needs")
        self.read_only = method == "GET" or (method == "POST" and str(self.needs).endswith(":read"))
        self._method, self._path, self._shapes = method, path, shapes
        parameters = operation["parameters"]
        self._in_path = {to_camel(given["name"]): given["name"] for given in parameters if given["in"] == "path"}
        self._in_query = {given["name"]: given for given in parameters if given["in"] == "query"}
        self._takes_key = any(given["in"] == "header" for given in parameters)
        content = operation.get("requestBody", {}).get("content")
        self._body: Schema | None = content["application/json"]["schema"] if content else None
        body = shapes.as_one_object(self._body) if self._body else {}
        taken = {*self._in_path, *self._in_query, _KEY, _PART}
        self._body_is_apart = bool(body) and ("properties" not in body or not taken.isdisjoint(body["properties"]))
        self._defaults = {
            name: value
            for name, value in _SMALLER_DEFAULTS.items()
            if (self._in_query.get(name, {}).get("schema", {}).get("default") or 0) > value
        }
        self.schema = self._input_schema(body)

    def _input_schema(self, body: Schema) -> Schema:
        if self._body_is_apart:
            body = {"properties": {_BODY: body}, "required": [_BODY]}
        fields: dict[str, Schema] = {name: {"type": "string"} for name in self._in_path}
        fields |= {name: given["schema"] for name, given in self._in_query.items()} | body.get("properties", {})
        fields |= {name: fields[name] | {"default": value} for name, value in self._defaults.items()}
        if self._takes_key:
            fields[_KEY] = {"type": "string"}
        if self.read_only:
            fields[_PART] = {"type": "string"}
        required = [*self._in_path, *(name for name, given in self._in_query.items() if given["required"])]
        required += body.get("required", ())
        return self._shapes.compact(
            {"type": "object", "properties": fields} | ({"required": required} if required else {})
        )

    def call(self, client: Client, given: dict[str, Any]) -> str:
        arguments = dict(given)
        path = self._path.format(
            **{slot: _segment(name, arguments.pop(name, None)) for name, slot in self._in_path.items()}
        )
        query = {name: value for name in self._in_query if (value := arguments.pop(name, None)) is not None}
        key = arguments.pop(_KEY, None) if self._takes_key else None
        part = str(arguments.pop(_PART, None) or "") if self.read_only else ""
        headers = {"Idempotency-Key": quote(str(key))} if key else {}
        body = self._body_of(client, arguments)
        query = self._defaults | query
        reply = client.call(self._method, path, body, query, headers)
        paged = self._method == "GET" and "cursor" in self._in_query
        if paged and (fitting := items_that_fit(reply["items"])) < len(reply["items"]):
            # Only the route knows the cursor that follows a shorter page.
            reply = client.call("GET", path, None, query | {"limit": fitting}, {})
        if self.name in _WITH_GATE_ADVICE:
            rewrite_gate_advice(reply)
        if part:
            return fitted(part_of(reply, part), part)
        return fitted({"ok": True} if reply is None else reply)

    def _body_of(self, client: Client, rest: dict[str, Any]) -> Any:
        body = rest.pop(_BODY, {}) if self._body_is_apart else rest
        if rest and (self._body is None or self._body_is_apart):
            unknown = next(iter(rest))
            raise BadRequest(f"Unknown argument {unknown[:100]!r}. {suggest(unknown, self.schema['properties'])}")
        return with_files_uploaded(client, self._shapes, body, [self._body]) if self._body else None


def _segment(name: str, value: Any) -> str:
    """A slash or a dot segment would lead to another route than the one that the caller chose."""
    if value is None:
        raise BadRequest(f"{name!r} is required.")
    if not isinstance(value, str | int) or "/" in str(value) or not str(value).strip(".") or len(str(value)) > 1000:
        raise BadRequest(f"{name}: should be a name or an id, with no slash in it.")
    return quote(str(value), safe="", errors="replace")


def with_files_uploaded(client: Client, shapes: Shapes, value: Any, schemas: list[Schema]) -> Any:
    """Uploads the files that a model wrote into a call as {path, text}.

    It follows the schema, so that a case whose columns happen to be `path` and `text` is left alone.
    """
    if not schemas or not isinstance(value, dict | list):
        return value
    choices = [choice for schema in schemas for choice in shapes.choices(schema)]
    resolved = [shapes.resolve(choice) for choice in choices]
    if isinstance(value, list):
        items = [schema["items"] for schema in resolved if "items" in schema]
        return [_file_or_inside(client, shapes, item, items) for item in value]
    fields = [schema.get("properties", {}) for schema in resolved]
    of_any_key = [other for schema in resolved if isinstance(other := schema.get("additionalProperties"), dict)]
    return {
        key: _file_or_inside(client, shapes, member, [known[key] for known in fields if key in known] or of_any_key)
        for key, member in value.items()
    }


def _file_or_inside(client: Client, shapes: Shapes, value: Any, schemas: list[Schema]) -> Any:
    if not any(name_of(choice) == FILE for schema in schemas for choice in shapes.choices(schema)):
        return with_files_uploaded(client, shapes, value, schemas)
    if value is None or (isinstance(value, dict) and "blob" in value and "text" not in value):
        return value
    if not isinstance(value, dict) or not isinstance(value.get("text"), str) or "blob" in value:
        raise BadRequest('Give a file as {"path": NAME, "text": CONTENT}. A tool never opens a path.')
    blob = client.upload_bytes(value["text"].encode(errors="replace"))
    return {key: member for key, member in value.items() if key != "text"} | {"blob": blob}
