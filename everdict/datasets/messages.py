"""A task that is a list of chat messages."""

from typing import Any

from everdict.core.documents import with_numbers
from everdict.datasets.cells import cell_text, spelled_structure
from everdict.errors import BadRequest

Message = dict[str, Any]

# The keys of the speaker and of the text, as OpenAI, ShareGPT and LangChain write them.
_FORMS = (("role", "content"), ("from", "value"), ("type", "content"))
_ROLES = {role: role for role in ("system", "developer", "user", "assistant", "tool", "function")}
_ROLES |= {"human": "user", "ai": "assistant", "gpt": "assistant"}
# A chat API refuses other keys, such as the `id` and `source` that tools add for themselves.
_KEPT_KEYS = ("name", "tool_calls", "tool_call_id", "function_call")


def chat_messages(value: Any) -> list[Message]:
    """The messages that a value holds or spells. It is empty if the value is no conversation."""
    if isinstance(value, str):
        if "{" not in value[:20]:
            return []
        value = spelled_structure(value)
    if isinstance(value, dict) and value.keys() == {"messages"}:
        value = value["messages"]
    if not (isinstance(value, list) and any(map(_form, value))):
        return []
    return [_message(item, number) for number, item in enumerate(value, 1)]


def leading_to(task: str, messages: list[Message]) -> list[Message]:
    """For a row with both. Its messages either hold the task, perhaps with a reply after it, or come before it."""
    for end in range(len(messages), 0, -1):
        if messages[end - 1]["content"] == task and messages[end - 1]["role"] != "assistant":
            return messages[:end]
    return [*messages, {"role": "user", "content": task}]


def _form(item: Any) -> tuple[str, str] | None:
    if not isinstance(item, dict):
        return None
    for speaker, text in _FORMS:
        if cell_text(item.get(speaker)).lower() in _ROLES and (text in item or "tool_calls" in item):
            return speaker, text
    return None


def _message(item: Any, number: int) -> Message:
    form = _form(item)
    if form is None:
        raise BadRequest(f"message {number} needs a 'content', and a 'role' of system, user, assistant or tool.")
    speaker, text = form
    kept = {key: with_numbers(item[key]) for key in _KEPT_KEYS if item.get(key)}
    return {"role": _ROLES[item[speaker].lower()], "content": _text(item.get(text), number)} | kept


def _text(content: Any, number: int) -> str:
    if not isinstance(content, list):
        return cell_text(content)
    parts = [part.get("text") if isinstance(part, dict) else part for part in content]
    if not all(isinstance(part, str) for part in parts):
        raise BadRequest(f"message {number} has a part that is not text, such as an image. A task is text only.")
    return "\n".join(map(str, parts))
