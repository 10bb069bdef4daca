"""What a page has written to its console."""

from typing import Any

from everdict.core import limits
from everdict.core.text import as_text, storable
from runners.environments.devtools import Page

_MESSAGES = 200


def console_of(page: Page) -> list[str]:
    """Chromium keeps the messages of the present document, and tells them to each client that asks."""
    events: list[Any] = []
    page.call("Runtime.enable", on_event=events.append)
    page.call("Runtime.disable")
    return [line for event in events if (line := _line(event))][-_MESSAGES:]


def _line(event: Any) -> str | None:
    if event.get("method") == "Runtime.consoleAPICalled":
        level, values = event["params"]["type"], event["params"]["args"]
    elif event.get("method") == "Runtime.exceptionThrown":
        thrown = event["params"]["exceptionDetails"]
        level, values = "uncaught", [thrown.get("exception") or {"value": thrown["text"]}]
    else:
        return None
    text = " ".join(as_text(value.get("value", value.get("description", value.get("type")))) for value in values)
    # Secrets are masked later, and half of one would not be recognised.
    return f"{level}: " + (storable(text) if len(text) <= limits.DETAIL_CHARS else f"[{len(text):,} characters]")
