"""This module reads the messages of OpenAI, Anthropic, Gemini, Bedrock, LangChain, Vercel, Inspect and OTel GenAI.

A part of no known kind is reported, since it may be a tool call.
"""

from typing import Any

from everdict.core.text import as_text
from ingest.messages.endings import BROKEN_STREAM, KEYS_OF_STOP, stop_in
from ingest.messages.shapes import Call, Turn
from ingest.messages.streams import Stream, events_in, is_stream_event
from ingest.messages.tools import KEYS_OF_CALLS, call_of, listed_calls, result_of
from ingest.values import Json, first, mapping_in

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
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool", "developer": "system"}
_ROLES |= {"aimessagechunk": "assistant"}
_KNOWN_ROLES = {"user", "assistant", "system", "tool", "context"}
_LANGCHAIN_TYPES = {"human", "ai", "system", "tool", "function", "AIMessageChunk"}
# These hold alternatives for one reply, of which an agent uses the first.
_CHOICES = ("choices", "candidates", "generations")
_WRAPPERS = ("messages", "message", "contents", "output", "input", "kwargs")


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


def turns_in(value: Any, role: str) -> list[Turn]:
    """Returns the messages of a request, a reply, a stream or a list. `role` is for those that name none."""
    if type(value) is list:
        return _turns_in_list(value, role)
    if type(value) is not dict:
        return []
    if is_message(value):
        return [turn_of(value, role)]
    turns = _turns_in_body(value, role)
    if turns and (stop := stop_in(value)):
        turns[-1].stop = stop
    return turns


def after_last_reply(turns: list[Turn]) -> list[Turn]:
    """Returns the turns after the model's last one, which an earlier request cannot have held."""
    start = max((index + 1 for index, turn in enumerate(turns) if turn.role == "assistant"), default=0)
    return turns[start:]


def unstreamed(reply: Any) -> Any:
    """Returns a saved stream, which is a list of events or their text, as one reply. Anything else is unchanged."""
    events = events_in(reply) if type(reply) is str and reply.lstrip().startswith(("data:", "event:", ":")) else reply
    if type(events) is not list or not events or not is_stream_event(events[0]):
        return reply
    stream = Stream()
    for event in events:
        stream.add(event)
    whole = stream.reply() or {"role": "assistant"}
    return whole if stream.ended else whole | {"finish_reason": BROKEN_STREAM}


def is_message(value: Json) -> bool:
    if "role" in value or "parts" in value or "tool_calls" in value or "additional_kwargs" in value:
        return True
    return is_part(value) or (str(value.get("type")) in _LANGCHAIN_TYPES and _langchain_fields(value) is not None)


def turn_of(message: Json, role: str) -> Turn:
    if "role" not in message and (kind := message.get("type")):
        if str(kind) not in _LANGCHAIN_TYPES or is_part(message):
            # An item of OpenAI's Responses API is a part with no message around it.
            return add_parts(Turn(_role_of_part(str(kind), role)), [message])
        role, message = str(kind), _langchain_fields(message) or message
    role = str(message.get("role") or role).lower()
    turn = Turn(_ROLES.get(role, role))
    if turn.role not in _KNOWN_ROLES:
        turn.unknown = (f"the role {role}",)
    content = message.get("parts") or message.get("content")
    if content is None:
        content = first(message, "parts", "contents", "text", "refusal", "blocks", "items")
    elif type(content) is dict and "parts" in content:
        content = content["parts"]
    if type(content) is str:
        turn.text = content
    elif type(content) is list:
        add_parts(turn, content)
    elif type(content) is dict and is_part(content):
        add_parts(turn, [content])
    elif content is not None:
        turn.text = as_text(content)
    if turn.role == "tool" and not turn.results:
        return Turn("tool", results=[result_of({**message, "content": turn.text or content})])
    if not KEYS_OF_CALLS.isdisjoint(message):
        _add_listed_calls(turn, message)
    if not KEYS_OF_STOP.isdisjoint(message):
        turn.stop = stop_in(message)
    return turn


def _role_of_part(kind: str, usual: str) -> str:
    if kind.endswith(("_call_output", "tool_result")):
        return "tool"
    return usual if kind in ("text", "input_text") else "assistant"


def _add_listed_calls(turn: Turn, message: Json) -> None:
    among_parts, turn.calls = turn.calls, []
    for calls in listed_calls(message):
        turn.add_calls(calls)
    # The lists come first because a part that repeats one of their calls may lack its arguments.
    if among_parts:
        turn.add_calls(among_parts)


def _langchain_fields(message: Json) -> Json | None:
    """LangChain's `messages_to_dict` puts a message's fields under `data`."""
    fields = message.get("data", message)
    return fields if type(fields) is dict and "content" in fields else None


def _turns_in_list(items: list[Any], role: str) -> list[Turn]:
    if len(items) == 1 and type(items[0]) is dict and "role" in items[0]:
        return [turn_of(items[0], role)]
    if (whole := unstreamed(items)) is not items:
        return turns_in(whole, role)
    turns, any_known = [], False
    for item in items:
        if found := turns_in(item, role):
            turns += found
            any_known = True
        elif type(item) is dict and "type" in item:
            # Among messages, this is an item of a rare or unknown kind.
            turns.append(turn_of(item, role))
    return turns if any_known else []


def _turns_in_body(body: Json, role: str) -> list[Turn]:
    if body.get("object") == "response" and role == "assistant":
        return [turn_of(item, role) for item in body.get("output") or ()] or [Turn(role)]
    for key in _CHOICES:
        if (choices := body.get(key)) and type(choices) is list:
            return _turns_in_choice(choices[0][0] if choices[0] and type(choices[0]) is list else choices[0], role)
    if mapping_in(body.get("promptFeedback")).get("blockReason"):
        return [Turn(role, stop="content_filter")]
    if role == "user" and "model" in body and type(body.get("input")) is str:
        return [Turn(role, body["input"])]
    for key in _WRAPPERS:
        if key in body and (found := turns_in(body[key], role)):
            return found
    return []


def _turns_in_choice(choice: Any, role: str) -> list[Turn]:
    if type(choice) is not dict:
        return turns_in(choice, role)
    message = choice.get("message") or choice.get("delta")
    turns = turns_in(message, role) or turns_in(choice, role) or [turn_of(mapping_in(message) or choice, role)]
    turns[-1].stop = stop_in(choice) or turns[-1].stop
    grounding = mapping_in(first(choice, "groundingMetadata", "grounding_metadata"))
    if queries := first(grounding, "webSearchQueries", "web_search_queries"):
        # Gemini's search leaves no part, only this record of it.
        turns[-1].calls.append(Call(None, "google_search", queries, hosted=True))
    return turns
