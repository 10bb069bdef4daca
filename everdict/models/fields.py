from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_args, overload

from django.db import models

from everdict.schemas.base import Shape

ValueT = TypeVar("ValueT", bound=Shape | None)


class ShapeField(models.Field[Any, Any], Generic[ValueT]):
    """Stores a pydantic shape as its JSON text, so that it reads back the same from both databases."""

    def __init__(self, shape: type[Shape], **options: Any) -> None:
        self.shape = shape
        super().__init__(**{**options, "editable": False})

    def get_internal_type(self) -> str:
        return "TextField"

    def deconstruct(self) -> tuple[str, str, list[Any], dict[str, Any]]:
        """Migrations see plain text, so that a shape can move or grow without one."""
        return self.name, "django.db.models.TextField", [], super().deconstruct()[3]

    def clone(self) -> Any:
        return models.TextField(**self.deconstruct()[3])

    def from_db_value(self, value: str | None, *_: object) -> Shape | None:
        return None if value is None else self.shape.model_validate_json(value)

    def get_prep_value(self, value: Any) -> str | None:
        return value.to_json() if isinstance(value, Shape) else value

    if TYPE_CHECKING:

        @overload  # type: ignore[override]
        def __get__(self, instance: None, owner: Any) -> Any: ...
        @overload
        def __get__(self, instance: models.Model, owner: Any) -> ValueT: ...
        def __get__(self, instance: Any, owner: Any) -> Any: ...


def choices_of(literal: Any) -> list[tuple[str, str]]:
    return [(value, value) for value in get_args(literal)]
