"""This module speaks as much of the Chrome DevTools Protocol as it takes to open a page and to read it."""

import json
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, cast

import websocket

from everdict.core import limits
from everdict.core.text import as_text, storable
from everdict.outbound.addresses import OutboundError
from runners.failures import TrialError
from runners.sandboxes.base import Connection
from runners.sandboxes.dialing import http_inside

_REPLY_SEC = 30
_READ_WAIT_SEC = 0.25
_MESSAGES = 200


class BrowserError(Exception):
    pass


class Page:
    """A page is the tab that was opened or brought to the front last. Methods raise BrowserError."""

    def __init__(self, dial: Callable[[int], Connection], port: int, check: Callable[[], None]) -> None:
        self._check = check
        self._calls = 0
        url = f"ws://127.0.0.1:{port}/devtools/page/{_last_tab(dial, port)}"
        try:
            connection = dial(port)
            connection.settimeout(_REPLY_SEC)
            # Chromium refuses a client that names an origin, and checking UTF-8 in Python is slow.
            self._socket = websocket.create_connection(
                url, socket=cast(Any, connection), suppress_origin=True, skip_utf8_validation=True
            )
        except (websocket.WebSocketException, OSError, TrialError) as error:
            raise BrowserError(f"The browser does not answer: {error}") from error

    def call(self, method: str, on_event: Callable[[Any], None] = lambda _: None, **params: Any) -> Any:
        self._calls += 1
        deadline = time.monotonic() + _REPLY_SEC
        try:
            self._socket.send(json.dumps({"id": self._calls, "method": method, "params": params}))
            while (message := self._receive()).get("id") != self._calls:
                on_event(message)
                if time.monotonic() > deadline:
                    raise BrowserError(f"The page did not answer {method} within {_REPLY_SEC} s.")
        except (websocket.WebSocketException, OSError, ValueError) as error:
            raise BrowserError(f"The connection to the browser broke: {error}") from error
        if "error" in message:
            raise BrowserError(f"The browser refused {method}: {message['error'].get('message')}")
        return message["result"]

    def _receive(self) -> Any:
        self._check()
        self._socket.settimeout(_READ_WAIT_SEC)
        try:
            return json.loads(self._socket.recv())
        except websocket.WebSocketTimeoutException:
            return {}

    def value_of(self, expression: str) -> Any:
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in result:
            raise BrowserError(f"The page cannot be read: {result['result'].get('description')}")
        return result["result"].get("value")

    def await_load(self, seconds: float) -> None:
        """A page that never finishes loading is taken as it is."""
        deadline = time.monotonic() + seconds
        while self.value_of("document.readyState") != "complete" and time.monotonic() < deadline:
            time.sleep(0.05)

    def close(self) -> None:
        self._socket.shutdown()


def _last_tab(dial: Callable[[int], Connection], port: int) -> str:
    try:
        with closing(http_inside(dial)) as http:
            targets = json.loads(http.request("GET", f"http://127.0.0.1:{port}/json/list").body)
    except (OutboundError, ValueError) as error:
        raise BrowserError("The browser is no longer running. An agent must leave it open.") from error
    # Chromium lists the most recently active first. An empty tab is one that a library opened and did not use.
    tabs = sorted((tab for tab in targets if tab["type"] == "page"), key=lambda tab: tab["url"] == "about:blank")
    if not tabs:
        raise BrowserError("The browser has no open tab. An agent must leave its page open.")
    return str(tabs[0]["id"])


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
