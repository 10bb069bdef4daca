"""Chat messages, as a case holds the conversation that comes before the agent's reply."""

from typing import Any, Literal

from pydantic import ConfigDict

from everdict.schemas.base import Shape, Text


class ChatMessage(Shape):
    """A message in the form of OpenAI's chat API. Its other keys, such as `tool_calls`, are kept as they are."""

    model_config = ConfigDict(extra="allow")

    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Text = ""


def transcript(messages: list[dict[str, Any]]) -> str:
    """The conversation as one text, in which each message follows its role."""
    return "\n\n".join(f"{message['role']}: {message['content']}" for message in messages)
