"""This module reads the parts of a message. A part of no known kind is reported, since it may be a tool call."""

from typing import Any

from everdict.core.text import as_text
from ingest.messages.shapes import Call, Turn
from ingest.messages.tools import call_of, result_of
from ingest.values import Json, first

_TEXTS = {"text", "output_text", "input_text", "refusal"}
_CALLS = {"tool-call", "tool_use", "server_tool_use", "mcp_tool_use", "function", "mcp_approval_request"}
_RESULTS = {"tool_call_response", "server_tool_call_response", "tool-result", "tool-error", "tool_search_output"}
_REASONING = {"reasoning", "thinking", "redacted_thinking", "redacted-reasoning", "reasoning_text", "summary_text"}
_MEDIA = """image image_url input_image output_image audio input_audio output_audio video file input_file document blob
    uri data source source-url source-document citation search_result container_upload"""
_BOOKKEEPING = """step-start compaction compaction_summary fallback ghost_snapshot item_reference mcp_list_tools
    mcp_tool_listing mcp_approval_response additional_tools configuration_update current_time_reminder
    reasoning_deadline tool-approval-request tool-approval-response"""
_NEITHER_TEXT_NOR_TOOL = {*_REASONING, *_MEDIA.split(), *_BOOKKEEPING.split()}

# The parts of Gemini and Bedrock have no type, and are known by their key.
_CALL_KEYS = ("functionCall", "function_call", "toolUse", "tool_call")
_RESULT_KEYS = ("functionResponse", "function_response", "toolResult", "codeExecutionResult", "code_execution_result")
_OTHER_KEYS = {
    *("thought", "thoughtSignature", "thought_signature", "reasoningContent", "cachePoint", "guardContent"),
    *("inlineData", "inline_data", "fileData", "file_data", "image", "document", "video"),
}


def is_part(value: Json) -> bool:
    """Says whether a value with no message around it is surely a part, and not merely JSON that has a `type`."""
    kind = value.get("type")
    if type(kind) is not str:
        return "toolUse" in value or "functionCall" in value
    if kind == "function":
        return "id" in value and "function" in value
    if kind in _TEXTS:
        return "text" in value
    return kind in _REASONING or _is_call(kind) or _is_result(kind)


def add_parts(turn: Turn, parts: list[Any]) -> Turn:
    texts: list[str] = []
    # This many of the texts came before the last tool that has already run.
    before_tool = 0
    for part in parts:
        if type(part) is not dict:
            texts.append(as_text(part))
            continue
        if "message_content" in part:
            # OpenInference nests a part's fields.
            part = part | part["message_content"]
        kind = part.get("type")
        if kind in _TEXTS or kind is None:
            text = first(part, "content", "text", "refusal")
            if text is not None and not part.get("thought"):
                texts.append(as_text(text))
            if kind is None:
                _add_untyped(turn, part, has_text=text is not None)
        else:
            _add_typed(turn, part, str(kind))
        if turn.results or (turn.calls and turn.calls[-1].hosted):
            is_text = kind in _TEXTS or (kind is None and part.get("text"))
            if not is_text and kind not in _NEITHER_TEXT_NOR_TOOL:
                before_tool = len(texts)
    if before_tool and any(texts[before_tool:]) and turn.role == "assistant":
        turn.preamble, texts = "\n".join(texts[:before_tool]), texts[before_tool:]
    turn.text = "\n".join(texts)
    return turn


def _is_call(kind: str) -> bool:
    return kind in _CALLS or kind.endswith("_call")


def _is_result(kind: str) -> bool:
    return kind in _RESULTS or kind.endswith(("tool_result", "_call_output"))


def _add_typed(turn: Turn, part: Json, kind: str) -> None:
    if _is_call(kind):
        turn.calls.append(call_of(part))
    elif _is_result(kind):
        turn.results.append(result_of(part))
    elif kind in _NEITHER_TEXT_NOR_TOOL or kind.startswith("data-"):
        return
    elif kind == "dynamic-tool" or kind.startswith("tool-"):
        # A part of Vercel's UI messages holds both a call and its result, and its type may hold the tool's name.
        use = {"toolName": kind.removeprefix("tool-"), **part.get("toolInvocation", part)}
        turn.calls.append(call_of(use))
        if use.keys() & {"output", "result", "errorText"}:
            turn.results.append(result_of(use))
    else:
        turn.unknown += (kind,)


def _add_untyped(turn: Turn, part: Json, *, has_text: bool) -> None:
    if call := first(part, *_CALL_KEYS):
        turn.calls.append(call_of(call))
    elif code := first(part, "executableCode", "executable_code"):
        turn.calls.append(Call(None, "code_execution", code, hosted=True))
    elif result := first(part, *_RESULT_KEYS):
        turn.results.append(result_of(result))
    elif not has_text:
        turn.unknown += tuple(key for key, value in part.items() if value is not None and key not in _OTHER_KEYS)
