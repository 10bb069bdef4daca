"""This module holds all the tools: one for each route, and a few that only a model needs."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import Field

from everdict.client import Client
from everdict.client.api import path_of
from everdict.errors import BadRequest, Forbidden, NotFound, suggest
from everdict.mcp.listing import USUAL
from everdict.mcp.replies import fitted
from everdict.mcp.routes import RouteTool, can_be_a_tool
from everdict.mcp.search import ranked
from everdict.mcp.shapes import Schema, Shapes
from everdict.schemas.base import Name, Shape, parse
from everdict.schemas.scorecards import UNSETTLED

_FOUND_IN_FULL, _FOUND_BRIEFLY = 3, 12
_CALLERS = ("call_read_tool", "call_write_tool")


class _Wait(Shape):
    id: Name
    # Clients commonly give up on a call after a minute.
    seconds: float = Field(default=30, ge=0, le=50)


class _ShapeName(Shape):
    name: str


class _Search(Shape):
    query: str = Field(default="", max_length=1000, description="A few words or a tool's name. Omit it for all names.")


class _Call(Shape):
    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)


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
            OwnTool(
                "find_tools",
                "Find the tools that are not listed, with their arguments: for traces, judges, labels, trends, "
                "schedules, budgets, secrets, and registering datasets, harnesses, models and runtimes.",
                None,
                shapes.compact(_Search.model_json_schema()),
                self._find,
            ),
            # Most clients let a model call only what is listed. There are two, so that a user can allow reading alone.
            OwnTool(
                "call_read_tool",
                "Call a tool that find_tools gave and that only reads.",
                None,
                shapes.compact(_Call.model_json_schema()),
                partial(self._call_found, may_write=False),
            ),
            OwnTool(
                "call_write_tool",
                "Call a tool that find_tools gave and that may change or delete something, or spend money.",
                "scorecards:run",
                shapes.compact(_Call.model_json_schema()),
                partial(self._call_found, may_write=True),
                read_only=False,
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

    def listed(self, client: Client, everything: bool) -> list[Tool]:
        offered = {tool.name: tool for tool in self.offered(client)}
        if everything:
            return list(offered.values())
        return [offered[name] for name in USUAL if name in offered]

    def call(self, client: Client, name: str, arguments: dict[str, Any]) -> str:
        return self._named(name).call(client, arguments)

    def _named(self, name: str) -> Tool:
        if name not in self.tools:
            raise NotFound(f"There is no tool {name[:100]!r}. {suggest(name, self.tools)} Or use find_tools.")
        return self.tools[name]

    def _find(self, client: Client, arguments: dict[str, Any]) -> str:
        query = parse(_Search, arguments).query
        descriptions = {tool.name: tool.description for tool in self.offered(client)}
        names = [name for name in ranked(query, descriptions) if name not in _CALLERS]
        if not names:
            note = "These are all that your role may use. Ask for one by its name to see its arguments."
            return fitted({"tools": [], "note": note, "names": list(descriptions)})
        others = names[_FOUND_IN_FULL : _FOUND_IN_FULL + _FOUND_BRIEFLY]
        return fitted(
            {
                "tools": [_in_full(self.tools[name]) for name in names[:_FOUND_IN_FULL]],
                "others": {name: descriptions[name] for name in others},
            }
        )

    def _call_found(self, client: Client, arguments: dict[str, Any], *, may_write: bool) -> str:
        call = parse(_Call, arguments)
        tool = self._named(call.name)
        if tool.name in _CALLERS:
            raise BadRequest(f"name: should be the tool that you want, not {tool.name}.")
        if not tool.read_only and not may_write:
            raise BadRequest(f"{tool.name} does more than read. Call it with call_write_tool.")
        return tool.call(client, call.arguments)


def _in_full(tool: Tool) -> dict[str, Any]:
    caller = "call_read_tool" if tool.read_only else "call_write_tool"
    return {"name": tool.name, "description": tool.description, "inputSchema": tool.schema, "callWith": caller}


def _wait(client: Client, arguments: dict[str, Any]) -> str:
    wait, started = parse(_Wait, arguments), time.monotonic()
    while True:
        waited = time.monotonic() - started
        progress = client.request("GET", path_of(wait.id, "progress"), eta=waited >= wait.seconds)
        if progress["status"] not in UNSETTLED or progress["interrupted"] or waited >= wait.seconds:
            return fitted(progress)
        time.sleep(min(0.05 + waited / 10, 1))
