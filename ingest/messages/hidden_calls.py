"""Signs that a model called a tool in a way that everdict cannot read."""

import re
from collections.abc import Iterable

from ingest.messages.endings import stopped_for_tools
from ingest.messages.shapes import Turn

# This finds a tool call in a reply of no known shape, such as the `repr` of a client's object.
SIGN_OF_A_CALL = re.compile(
    r"""(tool|function)_?calls?["']?\s*[:=]\s*(\[\s*[^\s\]]|\{\s*[^\s}]|\w+\()|["'](tool_use|\w+_call)["']\s*[,})]""",
    re.IGNORECASE,
)
# Open models write their calls into the text, and a server may leave them there.
_MARKUP = re.compile(r"<tool_call>|<function=|<invoke name=|<tool_use>|<\|python_tag\|>|\[TOOL_CALLS\]")

STOPPED_FOR_A_CALL = "A model stopped to call a tool, and the trace does not say which."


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
