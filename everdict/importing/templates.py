"""promptfoo's templates are Nunjucks. Plain variables become placeholders, and Jinja renders all the rest."""

import io
import json
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from everdict.core import limits
from everdict.core.text import one_line
from everdict.datasets.assertions import NoCounterpart

if TYPE_CHECKING:
    from jinja2 import Environment, Template

VARIABLE = re.compile(r"\{\{ *([A-Za-z_]\w*) *\}\}")
_SYNTAX = re.compile(r"\{[{%#]")
_NOT_AT_IMPORT = re.compile(r"\{[{%][^}]{0,200}?(?<![\w.])(env\.\w+|_conversation)")
_SHARED_FILTERS = """abs batch capitalize d default dictsort e escape first float indent int join last length list lower
    reject rejectattr replace reverse round safe select selectattr slice sort string striptags sum title trim truncate
    upper urlencode wordcount"""


def plain_variables(template: str) -> list[str] | None:
    """Returns None if the template has anything else, such as a filter or a loop."""
    return None if _SYNTAX.search(VARIABLE.sub("", template)) else VARIABLE.findall(template)


def with_placeholders(template: str) -> str:
    return VARIABLE.sub(r"{{vars.\1}}", template)


def render(template: str, values: dict[str, Any]) -> str:
    """Raises NoCounterpart."""
    if not _SYNTAX.search(template):
        return template
    if found := _NOT_AT_IMPORT.search(template):
        raise NoCounterpart(f"Its template uses {found[1]}, which has a value only while promptfoo runs.")
    try:
        return _joined(_compiled(template).generate(values))
    except Exception as error:
        # A template can raise whatever its operators do.
        raise NoCounterpart(f"Its template cannot be rendered: {one_line(str(error), 100).rstrip('.')}.") from None


def _joined(pieces: Iterator[str]) -> str:
    text = io.StringIO()
    for piece in pieces:
        text.write(piece)
        if text.tell() > limits.BODY_BYTES:
            raise ValueError(f"it makes more than {limits.BODY_BYTES:,} characters")
    return text.getvalue()


def map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def as_javascript_prints(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(as_javascript_prints, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool | dict):
        return _dump(value)
    return "" if value is None else str(value)


def _dump(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, separators=(",", ": " if indent else ":"))


@lru_cache(maxsize=256)
def _compiled(template: str) -> "Template":
    return _environment().from_string(template)


@cache
def _environment() -> "Environment":
    from jinja2 import ChainableUndefined
    from jinja2.exceptions import SecurityError
    from jinja2.runtime import LoopContext
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Nunjucks(ImmutableSandboxedEnvironment):
        intercepted_binops = frozenset({"*", "**", "%"})

        def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
            """As in JavaScript, these work on floats, so none can repeat a text or build a huge number."""
            return super().call_binop(context, operator, float(left), float(right))

        def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
            """A template reads data and calls no method of Python's, but for the one that JavaScript has too."""
            is_split = isinstance(obj, str) and attr == "split"
            if is_split or (isinstance(obj, LoopContext) and not attr.startswith("_")):
                return True
            raise SecurityError(f"it uses {attr!r}, which is not data")

        def getattr(self, value: Any, name: str) -> Any:
            """As in JavaScript, `order.items` is a key and never a method, and a list has a `length`."""
            if isinstance(value, dict):
                return value.get(name, self.undefined(name=name))
            if name == "length" and isinstance(value, list | str):
                return len(value)
            return super().getattr(value, name)

    environment = Nunjucks(undefined=ChainableUndefined, finalize=as_javascript_prints, keep_trailing_newline=True)
    environment.filters = {name: environment.filters[name] for name in _SHARED_FILTERS.split()}
    environment.filters |= {"dump": _dump, "load": json.loads}
    environment.globals = {"range": environment.globals["range"]}
    return environment
