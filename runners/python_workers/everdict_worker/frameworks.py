"""This module calls the agent objects of common frameworks, so that an eval can name one and needs no function.

The user's interpreter may lack any framework, so an object is known by the names of its classes.
"""

from __future__ import annotations

import importlib
from typing import Any


def as_function(agent: Any) -> Any:
    """Returns a function that runs the agent on a task. Any other object is returned as it is."""

    async def ask_pydantic_ai(task: str, messages: list[Any]) -> Any:
        if len(messages) > 1:
            raise ValueError("This case is a conversation. Name a function that gives the agent its message_history.")
        return await agent.run(task)

    async def ask_openai_agents(task: str, messages: list[Any]) -> Any:
        return await importlib.import_module("agents").Runner.run(agent, messages if len(messages) > 1 else task)

    if _is_a(agent, "pydantic_ai", "AbstractAgent"):
        return ask_pydantic_ai
    if _is_a(agent, "agents", "Agent"):
        return ask_openai_agents
    return agent


def answer_in(returned: Any) -> Any:
    """The result of a framework's run also holds its whole history, which must not be graded as the answer."""
    if _is_a(returned, "pydantic_ai", "AgentRunResult"):
        return returned.output
    if _is_a(returned, "agents", "RunResult"):
        return returned.final_output
    return returned


def _is_a(value: Any, package: str, name: str) -> bool:
    return any(each.__name__ == name and each.__module__.partition(".")[0] == package for each in type(value).__mro__)
