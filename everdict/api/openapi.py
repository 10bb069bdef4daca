import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Any

from django.http import HttpRequest, JsonResponse
from pydantic.json_schema import models_json_schema

from everdict.api.operations import Operation
from everdict.schemas.base import ErrorBody, Shape


def openapi_view(operations: list[Operation]) -> Callable[[HttpRequest], JsonResponse]:
    document = cache(lambda: openapi_document(operations))
    return lambda request: JsonResponse(document())


def openapi_document(operations: list[Operation]) -> dict[str, Any]:
    used: list[type[Shape]] = [ErrorBody]
    used += [shape for operation in operations for shape in (*operation.bodies, *operation.replies)]
    references, definitions = models_json_schema(
        [(shape, "validation") for shape in dict.fromkeys(used)], ref_template="#/components/schemas/{model}"
    )
    content = {shape: {"application/json": {"schema": schema}} for (shape, _), schema in references.items()}
    paths: dict[str, dict[str, Any]] = defaultdict(dict)
    for operation in operations:
        paths[operation.path][operation.method.lower()] = _describe(operation, content)
    return {
        "openapi": "3.1.0",
        "info": {"title": "everdict", "version": version("everdict")},
        "security": [{"apiKey": []}],
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"apiKey": {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe(operation: Operation, content: dict[Any, Any]) -> dict[str, Any]:
    success: dict[str, Any] = {"description": "Done."}
    if operation.replies:
        success["content"] = _any_of(operation.replies, content)
    elif operation.types["return"]:
        success["content"] = {operation.media_type: {}}
    described: dict[str, Any] = {
        "operationId": operation.name,
        "summary": operation.description,
        "description": f"Needs `{operation.needs}`." if operation.needs else "Needs only a key.",
        "tags": [operation.path.split("/")[1]],
        "parameters": _parameters(operation),
        "responses": {operation.status: success, "default": {"description": "Refused.", "content": content[ErrorBody]}},
    }
    if operation.needs:
        described["x-needs"] = operation.needs
    if operation.no_tool:
        described["x-no-tool"] = operation.no_tool
    if "body" in operation.types:
        described["requestBody"] = {"required": True, "content": _any_of(operation.bodies, content)}
    if "upload" in operation.types:
        described["requestBody"] = {"required": True, "content": {"application/octet-stream": {}}}
    return described


def _any_of(shapes: list[type[Shape]], content: dict[Any, Any]) -> dict[str, Any]:
    schemas = [content[shape]["application/json"]["schema"] for shape in shapes]
    return {"application/json": {"schema": {"anyOf": schemas} if len(schemas) > 1 else schemas[0]}}


def _parameters(operation: Operation) -> list[dict[str, Any]]:
    text = {"type": "string"}
    names = re.findall(r"\{(\w+)\}", operation.path)
    parameters = [{"name": name, "in": "path", "required": True, "schema": text} for name in names]
    if "query" in operation.types:
        query = operation.types["query"].model_json_schema()
        parameters += [
            {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
            for name, schema in query["properties"].items()
        ]
    if "idempotency_key" in operation.types:
        parameters.append({"name": "Idempotency-Key", "in": "header", "schema": text})
    return parameters
