"""This module holds all the tools: one for each route, and two that only a model needs."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from everdict.client import Client
from everdict.client.api import path_of
from everdict.errors import Forbidden, NotFound, suggest
from everdict.mcp.replies import fitted
from everdict.mcp.routes import RouteTool, can_be_a_tool
from everdict.mcp.shapes import Schema, Shapes
from everdict.schemas.base import Name, Shape, parse
from everdict.schemas.scorecards import UNSETTLED


class _Wait(Shape):
    id: Name
    # Clients commonly give up on a call after a minute.
    seconds: float = Field(default=30, ge=0, le=50)


class _ShapeName(Shape):
    name: str


@dataclass
class OwnTool:
    name: str
    description: str
    needs: str | None
    schema: Schema
    call: Callable[[Client, dict[str, Any]], str]
    read_only: bool = True


Tool = RouteTool | OwnTool


class Toolbox:
    def __init__(self, openapi: dict[str, Any]) -> None:
        shapes = Shapes(openapi["components"]["schemas"])
        tools: list[Tool] = [
            RouteTool(method.upper(), path, operation, shapes)
            for path, operations in openapi["paths"].items()
            for method, operation in operations.items()
            if can_be_a_tool(operation)
        ]
        tools += [
            OwnTool(
                "wait_for_scorecard",
                "Wait until a scorecard or a matrix has ended or `seconds` have passed, and return its progress.",
                "scorecards:read",
                shapes.compact(_Wait.model_json_schema()),
                _wait,
            ),
            OwnTool(
                "describe_shape",
                "The JSON Schema of an argument that a tool shows only as 'Shape NAME'.",
                None,
                shapes.compact(_ShapeName.model_json_schema()),
                lambda client, arguments: fitted(shapes.describe(parse(_ShapeName, arguments).name)),
            ),
        ]
        self.tools = {tool.name: tool for tool in tools}

    def offered(self, client: Client) -> list[Tool]:
        """Returns the tools that the caller's role allows. That only saves context: each route checks for itself."""
        try:
            actions = {None, *client.request("GET", "/me")["actions"]}
        except Forbidden:
            # A token for one purpose may not ask who it is.
            return list(self.tools.values())
        return [tool for tool in self.tools.values() if tool.needs in actions]

    def call(self, client: Client, name: str, arguments: dict[str, Any]) -> str:
        if name not in self.tools:
            raise NotFound(f"There is no tool {name[:100]!r}. {suggest(name, self.tools)}")
        return self.tools[name].call(client, arguments)


def _wait(client: Client, arguments: dict[str, Any]) -> str:
    wait, started = parse(_Wait, arguments), time.monotonic()
    while True:
        waited = time.monotonic() - started
        progress = client.request("GET", path_of(wait.id, "progress"), eta=waited >= wait.seconds)
        if progress["status"] not in UNSETTLED or progress["interrupted"] or waited >= wait.seconds:
            return fitted(progress)
        time.sleep(min(0.05 + waited / 10, 1))
