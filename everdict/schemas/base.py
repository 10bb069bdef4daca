"""What every shape shares: camelCase on the wire, no unknown keys, and errors that name their cause.

Validation stops early, since pydantic otherwise keeps an error of 500 bytes for each wrong value.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any, ClassVar, Generic, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    ValidationError,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, ErrorDetails

from everdict.core import limits
from everdict.core.text import as_text
from everdict.errors import BadRequest, suggest
from everdict.schemas.patterns import in_words, matching

# No shape has a tenth as many keys, so a larger mapping is either free-form or wrong.
MOST_KEYS = 1000


def stop_at_first_wrong_item(schema: Any) -> None:
    """Changes the lists and mappings of a pydantic core schema. A shape inside it does that for itself."""
    if isinstance(schema, list | tuple):
        for part in schema:
            stop_at_first_wrong_item(part)
    elif isinstance(schema, dict) and schema.get("type") != "model":
        if schema.get("type") in ("list", "dict"):
            schema["fail_fast"] = True
        for key, part in schema.items():
            if key in ("schema", "items_schema", "values_schema"):
                stop_at_first_wrong_item(part)
            elif key in ("fields", "choices"):
                stop_at_first_wrong_item(list(part.values()) if isinstance(part, dict) else part)


def has_huge_mapping(data: Any) -> bool:
    waiting = [data]
    while waiting:
        value = waiting.pop()
        if type(value) is dict:
            if len(value) > MOST_KEYS:
                return True
            waiting.extend(value.values())
        elif type(value) is list:
            waiting.extend(value)
    return False


def with_first_keys(data: Any) -> Any:
    """Returns a copy in which each mapping is cut short. That is enough to show a shape's unknown keys."""
    if isinstance(data, dict):
        return {key: with_first_keys(value) for key, value in islice(data.items(), MOST_KEYS)}
    return [with_first_keys(item) for item in data] if isinstance(data, list) else data


class Shape(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
    )

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type[BaseModel], handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        own: Any = handler.resolve_ref_schema(schema)
        # The shape's validators are wrapped around it.
        while own["type"] != "model":
            own = own["schema"]
        stop_at_first_wrong_item(own["schema"])
        return schema

    def to_json(self) -> str:
        return self.model_dump_json(exclude_none=True)


ShapeT = TypeVar("ShapeT", bound=Shape)


def _scalar_as_text(value: Any) -> Any:
    return as_text(value) if isinstance(value, int | float) else value


def _fits_in_a_url(name: str) -> str:
    if "/" in name or name != name.strip() or not name.strip(".") or not name.isprintable():
        raise ValueError("must be printable text with no slash and no space at either end")
    return name


def _stays_inside(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if not parts or path.startswith("/") or ".." in parts:
        raise ValueError(f"{path!r} must be a relative path with no '..' in it")
    return "/".join(parts)


def _names_a_function(target: str) -> str:
    module, _, function = target.partition(":")
    if module.endswith(".py") or not all(part.isidentifier() for part in (*module.split("."), *function.split("."))):
        example = f"{module.removesuffix('.py').strip('./').replace('/', '.') or 'agent'}:{function or 'answer'}"
        raise ValueError(f"should be MODULE:FUNCTION, such as {example if example != target else 'agent:answer'}")
    return target


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


Text = Annotated[str, BeforeValidator(_scalar_as_text)]
Name = Annotated[Text, Field(min_length=1, max_length=200), AfterValidator(_fits_in_a_url)]
Command = Annotated[Text, Field(min_length=1, max_length=limits.COMMAND_CHARS)]
VariableName = Annotated[
    str,
    matching(r"^[A-Za-z_][A-Za-z0-9_]*$", "a name of letters, digits and underscores, such as MY_KEY", max_length=200),
]
RelativePath = Annotated[Text, Field(max_length=1000), AfterValidator(_stays_inside)]
PythonFunction = Annotated[Text, Field(max_length=200), AfterValidator(_names_a_function)]
Count = Annotated[int, Field(ge=0, le=2**31 - 1), BeforeValidator(_not_a_flag)]
Positive = Annotated[int, Field(ge=1, le=2**31 - 1), BeforeValidator(_not_a_flag)]
Seconds = Annotated[float, Field(gt=0, le=limits.TIMEOUT_SEC), BeforeValidator(_not_a_flag)]
KindConfig = Annotated[dict[str, Any] | None, Field(description="The settings of a kind that a plug-in adds.")]


class Configurable:
    """The class of a harness, runtime, source or sink. Its `Config` is the model of the `config` that users write."""

    Config: ClassVar[type[Shape]] = Shape

    @classmethod
    def read_config(cls, spec: Any) -> Any:
        return parse(cls.Config, spec.config or {}, f"In the config of {spec.kind}")


class Page(Shape, Generic[ShapeT]):
    items: list[ShapeT]
    next_cursor: str | None = None

    def to_json(self) -> str:
        text = super().to_json()
        return text if self.next_cursor else text[:-1] + ',"nextCursor":null}'


class PageQuery(Shape):
    limit: int = Field(default=100, ge=1, le=limits.PAGE_ITEMS)
    cursor: str | None = Field(default=None, max_length=200, description="`nextCursor` of the previous page.")


class ErrorBody(Shape):
    code: str
    message: str
    data: dict[str, Any] = {}


def parse(shape: type[ShapeT], data: Any, where: str = "") -> ShapeT:
    """Validates users' input. `where` starts the message of the error."""
    if has_huge_mapping(data):
        _refuse_unknown_keys(shape, with_first_keys(data), where)
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        # A misspelt key also reads as a missing one, and the misspelling is the cause.
        details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        raise _refusal(shape, details, where) from None


def _refuse_unknown_keys(shape: type[Shape], data: Any, where: str) -> None:
    try:
        shape.model_validate(data)
    except ValidationError as error:
        if unknown := [detail for detail in error.errors() if detail["type"] == "extra_forbidden"]:
            raise _refusal(shape, unknown, where) from None


def _refusal(shape: type[Shape], details: list[ErrorDetails], where: str) -> BadRequest:
    problems = [_explain(shape, detail) for detail in details[:5]]
    message = " ".join(problems)
    return BadRequest(f"{where}: {message}" if where else message, {"problems": problems})


def _explain(root: type[Shape], detail: ErrorDetails) -> str:
    steps = [step for step in detail["loc"] if not _is_tag(step)]
    if detail["type"] == "extra_forbidden":
        # The unknown key is the user's own, so it stays even if it looks like a tag.
        parents = [step for step in detail["loc"][:-1] if not _is_tag(step)]
        key = detail["loc"][-1]
        return f"Unknown key {_path([*parents, key])!r}. {suggest(str(key), _keys_at(root, parents))}"
    if detail["type"] == "missing":
        return f"{_path(steps)!r} is required."
    if detail["type"] == "union_tag_not_found":
        return f"{_path([*steps, _tag_key(detail)])!r} is required."
    if detail["type"] == "union_tag_invalid":
        choices = detail["ctx"]["expected_tags"].replace("'", "").split(", ")
        tag = detail["ctx"]["tag"][:60]
        return f"{_path([*steps, _tag_key(detail)])}: there is no {_tag_key(detail)} {tag!r}. {suggest(tag, choices)}"
    message = detail["msg"].removeprefix("Value error, ").replace("Input should", "should").rstrip(".")
    if detail["type"] == "string_pattern_mismatch":
        message = f"should be {in_words(detail['ctx']['pattern'])}"
    if detail["type"] == "too_long" and isinstance(detail["input"], str):
        message = f"should have at most {detail['ctx']['max_length']:,} characters"
    if detail["type"] in ("model_type", "model_attributes_type", "dict_type"):
        message = "should be a mapping of keys to values"
    sentence = message if message.endswith("?") else f"{message}."
    return f"{_path(steps)}: {sentence}" if steps else sentence


def _is_tag(step: int | str) -> bool:
    """Union members are tagged "<like this>", so that they can be left out of a path."""
    return str(step).startswith(("<", "["))


def _tag_key(detail: ErrorDetails) -> str:
    """Returns the key that tells a union's members apart, such as `kind`. Pydantic lists its alias last."""
    return str(detail["ctx"]["discriminator"]).split(" | ")[-1].strip("'")


def _path(steps: list[int | str]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step[:100]}" for step in steps).lstrip(".")


def _keys_at(root: type[Shape], steps: list[int | str]) -> list[str]:
    shapes = [root]
    for step in steps:
        fields = [field for shape in shapes for field in shape.model_fields.values() if field.alias == step]
        shapes = [shape for field in fields for shape in _shapes_in(field.annotation)] or shapes
    return [field.alias or name for shape in shapes for name, field in shape.model_fields.items()]


def _shapes_in(annotation: Any) -> Iterator[type[Shape]]:
    if isinstance(annotation, type) and issubclass(annotation, Shape):
        yield annotation
    for argument in get_args(annotation):
        yield from _shapes_in(argument)
