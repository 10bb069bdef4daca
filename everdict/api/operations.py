"""This module defines the table of API operations, from which URLs, the OpenAPI document and MCP tools are derived."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, get_args

from everdict.schemas.base import Shape

Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
HandlerT = TypeVar("HandlerT", bound=Callable[..., Any])


@dataclass(frozen=True)
class Operation:
    """A handler asks for what it needs by parameter name.

    `caller`, then any of: the parameters of the path, `body` and `query` (shapes), `upload` (the raw body in chunks)
    and `idempotency_key`. It returns a shape, a Django response, or None.
    """

    method: Method
    path: str
    name: str
    needs: str | None
    status: int
    handler: Callable[..., Any]
    types: dict[str, Any]
    no_tool: str | None = None
    media_type: str = "application/json"
    other_bodies: dict[str, type[Shape]] = field(default_factory=dict)
    """A body that has one of these keys takes that key's shape."""

    @property
    def description(self) -> str:
        return inspect.getdoc(self.handler) or ""

    @property
    def bodies(self) -> list[type[Shape]]:
        return [self.types["body"], *self.other_bodies.values()] if "body" in self.types else []

    @property
    def replies(self) -> list[type[Shape]]:
        returned = get_args(self.types["return"]) or [self.types["return"]]
        return [shape for shape in returned if isinstance(shape, type) and issubclass(shape, Shape)]

    def shape_of(self, body: object) -> type[Shape]:
        chosen = (shape for key, shape in self.other_bodies.items() if isinstance(body, dict) and key in body)
        return next(chosen, self.bodies[0])


class Routes(list[Operation]):
    def add(
        self,
        method: Method,
        path: str,
        *,
        needs: str | None,
        status: int = 200,
        name: str | None = None,
        body: type[Shape] | None = None,
        returns: type[Shape] | None = None,
        no_tool: str | None = None,
        media_type: str | None = None,
    ) -> Callable[[HandlerT], HandlerT]:
        """`needs` is the permission. `name` and `body` serve handlers that several kinds of thing share.
        `returns` is the shape of the JSON that a handler writes itself.

        A route is also an MCP tool of the same name, unless `no_tool` says why not. One that takes an `upload`
        cannot be, nor can one that returns a Django response whose `media_type` is not declared to be JSON.
        """

        def remember(handler: HandlerT) -> HandlerT:
            types = handler.__annotations__ | ({"body": body} if body else {})
            types |= {"return": returns} if returns else {}
            returned = types["return"]
            raw = isinstance(returned, type) and not issubclass(returned, Shape)
            sent = media_type or ("*/*" if raw else "application/json")
            self.append(Operation(method, path, name or handler.__name__, needs, status, handler, types, no_tool, sent))
            return handler

        return remember
