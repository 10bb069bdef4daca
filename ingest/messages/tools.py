"""This module reads tool calls and results as each provider spells them, and finds signs of calls that it cannot."""

import re
from collections.abc import Iterable
from typing import Any

from ingest.messages.endings import stopped_for_tools
from ingest.messages.shapes import Call, Result, Turn
from ingest.values import Json, decoded, first, mapping_in

UNNAMED = "unnamed tool"
_GENERAL_TYPES = ("function", "custom", "mcp", "tool-call", "mcp_approval_request")
_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
# A part may have an `id` of its own beside that of its call.
_IDS_OF_CALLS = frozenset(_IDS[:-1])
_NESTING_KEYS = frozenset(("function", "custom", "server_tool_call"))
_ARGUMENTS = ("arguments", "input", "args", "action", "operation", "queries", "code")
# In OpenAI's Responses API, a built-in tool has no name, and its items have the type NAME_call.
_HOSTED_TOOLS = ("web_search", "file_search", "code_interpreter", "image_generation", "tool_search")
_LOCAL_TOOLS = ("computer", "local_shell", "shell", "apply_patch")
_BUILT_IN_NAMES = {f"{name}_call": name for name in (*_HOSTED_TOOLS, *_LOCAL_TOOLS)}
_HOSTED_TYPES = {"server_tool_use", "mcp_tool_use", "server_tool_call", "mcp_call"}
_HOSTED_TYPES |= {f"{name}_call" for name in _HOSTED_TOOLS}
_LISTS_OF_CALLS = (
    *("tool_calls", "tool_call", "toolCalls", "toolCall", "toolInvocations", "invalid_tool_calls", "tool_call_chunks"),
    *("function_call", "function_calls", "functionCall", "functionCalls"),
)
KEYS_OF_CALLS = frozenset((*_LISTS_OF_CALLS, "additional_kwargs", "executed_tools"))
# This finds a tool call in a reply of no known shape, such as the `repr` of a client's object.
# An answer may well hold a word such as "schedule_call", so only the types that providers use count.
_TYPES_OF_CALLS = "|".join(sorted({*_BUILT_IN_NAMES, *_HOSTED_TYPES, "tool_use", "function_call", r"\w*tool_call"}))
SIGN_OF_A_CALL = re.compile(
    r"""(tool|function)_?calls?["']?\s*[:=]\s*(\[\s*[^\s\]]|\{\s*[^\s}]|\w+\()"""
    rf"""|["']({_TYPES_OF_CALLS})["']\s*[,}})]""",
    re.IGNORECASE,
)
# Open models write their calls into the text, and a server may leave them there.
_MARKUP = re.compile(r"<tool_call>|<function=|<invoke name=|<tool_use>|<\|python_tag\|>|\[TOOL_CALLS\]")
STOPPED_FOR_A_CALL = "A model stopped to call a tool, and the trace does not say which."


def tool_name(name: str) -> str:
    """Some tracers name a built-in tool after the type of its item, such as `web_search_call`."""
    return _BUILT_IN_NAMES.get(name, name)


def call_of(part: Json) -> Call:
    wrapped = part.get("tool_call")
    call = wrapped if type(wrapped) is dict else part
    body, kind = call, call.get("type")
    if not _NESTING_KEYS.isdisjoint(call) and type(inner := first(call, *_NESTING_KEYS)) is dict:
        body = inner
    name = str(body.get("name") or _other_name(body))
    hosted = kind in _HOSTED_TYPES or name in _HOSTED_TYPES or call.get("providerExecuted") is True
    args = body.get("arguments") or first(body, *_ARGUMENTS)
    return Call(_id_of(call), _BUILT_IN_NAMES.get(name, name), decoded(args), hosted)


def _other_name(call: Json) -> Any:
    if name := first(call, "toolName", "function"):
        return name
    # A built-in tool is known by its type, but these types say only that some tool was called.
    kind = str(call.get("type", "tool")).removesuffix("_call")
    return UNNAMED if kind in _GENERAL_TYPES or kind.endswith(("tool", "tool_use")) else kind


def _id_of(part: Json) -> Any:
    return part.get("id") if _IDS_OF_CALLS.isdisjoint(part) else first(part, *_IDS)


def calls_in(listed: Any) -> list[Call]:
    """Takes a list of calls or a single one, either of which may be JSON inside text."""
    calls = decoded(listed)
    if not calls:
        return []
    return [call_of(call) for call in (calls if type(calls) is list else [calls])]


def listed_calls(message: Json) -> list[list[Call]]:
    """Returns each list of calls that a message has beside its content. The lists may overlap."""
    lists = [calls_in(message[key]) for key in _LISTS_OF_CALLS if key in message]
    if already_run := message.get("executed_tools") or message.get("tool_outputs"):
        lists.append([call._replace(hosted=True) for call in calls_in(already_run)])
    if "additional_kwargs" in message:
        # LangChain keeps the provider's own fields there.
        lists += listed_calls(mapping_in(message["additional_kwargs"]))
    return lists


def result_of(part: Json) -> Result:
    error = part.get("error") or part.get("errorText")
    failed = part.get("is_error") or error or part.get("status") == "error"
    output = first(part, "response", "result", "output", "content")
    if type(output) is list and output and all(type(each) is dict and each.get("type") == "text" for each in output):
        output = "\n".join(str(first(each, "content", "text") or "") for each in output)
    if output in (None, "") and error:
        output = error
    return Result(first(part, *_IDS), not failed, output)


def hidden_call(turns: Iterable[Turn]) -> str | None:
    """Says why one of a model's turns may hold a call that it does not list."""
    for turn in turns:
        if turn.role != "assistant" or turn.calls:
            continue
        if _MARKUP.search(turn.text) or (turn.text.startswith(("[", "{")) and SIGN_OF_A_CALL.search(turn.text)):
            return "A model wrote a tool call into the text of its reply."
    return None


def stopped_for_no_call(reply: list[Turn], stop: str | None) -> bool:
    return stopped_for_tools(stop) and not any(turn.calls for turn in reply)
