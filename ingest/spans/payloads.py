"""The inputs and outputs that tracers put in a span's attributes, without the wrapping that they add."""

from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from ingest.values import Json

_PAYLOAD_KEYS = ("output", "input", "question", "query", "task", "prompt", "answer", "result", "response", "text")


def from_mlflow(value: Any) -> Any:
    """MLflow's exporter writes every value as JSON."""
    with suppress(ValueError, TypeError):
        return from_json(value)
    return value


def without_signature(value: Any) -> Any:
    """Decorators record a call as `args` and `kwargs`."""
    if type(value) is not dict or len(value) != 2 or "kwargs" not in value or type(value.get("args")) is not list:
        return value
    args, kwargs = value["args"], value["kwargs"]
    return value if args and kwargs else kwargs if not args else args[0] if len(args) == 1 else args


def payload_in(value: Any, *, whole: bool) -> Any:
    """The one value inside the wrapping that tracers add. JSON that a model wrote is its answer, and stays whole."""
    value = value if whole else without_signature(value)
    if not whole and type(value) is dict and len(value) == 1 and next(iter(value)) in _PAYLOAD_KEYS:
        [value] = value.values()
    return value


def numbered(attributes: Json, prefix: str) -> Any:
    """The list that keys such as `prefix.0.role` spell out."""
    tree: Json = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            *path, last = key[len(prefix) :].split(".")
            branch = tree
            for name in path:
                branch = branch.setdefault(name, {})
            branch[last] = value
    return _with_lists({key: value for key, value in tree.items() if key.isdecimal()})


def _with_lists(tree: Json) -> Any:
    for key, value in tree.items():
        if type(value) is dict:
            tree[key] = _with_lists(value)
    return [tree[key] for key in sorted(tree, key=int)] if tree and "".join(tree).isdecimal() else tree
