"""Each trial gets a fresh headless Chromium. It runs beside the agent, so its port is never open to a network.

This module speaks as much of the Chrome DevTools Protocol as it takes to open a page and to read it.
"""

import json
import re
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any, cast
from urllib.parse import quote, urljoin

import websocket

from everdict.core import limits
from everdict.core.text import as_text, storable
from everdict.outbound.addresses import OutboundError
from everdict.schemas.environments import BrowserEnvironment
from everdict.schemas.results import BrowserSnapshot
from runners.environments.base import BROWSER_PORT, Fixture
from runners.failures import TrialError
from runners.job import AgentHost, Job
from runners.sandboxes.base import Connection
from runners.sandboxes.dialing import http_inside

_REPLY_SEC = 30
_READ_WAIT_SEC = 0.25
_MESSAGES = 200
_NO_BROWSER = "no browser"
# Chromium's own sandbox cannot start as root, nor inside a container. A relative TMPDIR keeps its socket's path short.
_START = f"""
for program in chromium chromium-browser google-chrome chromium-headless-shell headless-shell ""; do
    command -v "$program" >/dev/null && break
done
[ -n "$program" ] || {{ echo {_NO_BROWSER}; exit; }}
[ "$2" = host ] && [ "$(id -u)" != 0 ] || bare=--no-sandbox
folder=$PWD
mkdir -p "$1" && cd "$1" || exit
HOME=$1 TMPDIR=. "$program" --headless $bare --remote-debugging-port=0 --user-data-dir="$1" --window-size=1280,800 \\
    --no-first-run --disable-gpu --disable-dev-shm-usage --disable-background-networking --disable-component-update \\
    --disable-extensions --disable-sync --password-store=basic --use-mock-keychain about:blank >log 2>&1 </dev/null &
echo $! >pid
tries=0
until [ -s DevToolsActivePort ]; do
    kill -0 $! 2>/dev/null && [ $((tries += 1)) -lt 900 ] || {{ tail -c 2000 log; exit; }}
    sleep 0.05
done
echo "port $(head -n 1 DevToolsActivePort) in $folder"
"""
_STOP = 'kill -9 "$(cat "$1/pid")"; rm -rf "$1" || { sleep 1; rm -rf "$1"; }'
_CUT = f".slice(0, {limits.DOM_CHARS + 1})"
# innerText would count what is transparent, and every option of a closed list. This is the last use of the page.
_READ = f"""(() => {{
    const dom = document.documentElement.outerHTML{_CUT};
    const isUnseen = (element) => element.matches('select:not([size], [multiple]) option:not(:checked)')
        || getComputedStyle(element).opacity === '0';
    [...document.querySelectorAll('body *')].filter(isUnseen).forEach((element) => element.remove());
    return [location.href, dom, (document.body?.innerText ?? ''){_CUT}];
}})()"""
_OPEN_SEC = 30
_SETTLE_SEC = 5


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


class _InSandbox:
    def __init__(self, job: Job) -> None:
        self._sandbox = job.sandbox
        self.scratch = job.hand_over("browser.txt", "").rpartition("/")[0]

    def script(self, text: str, *arguments: str) -> str:
        ended = self._sandbox.run(["sh", "-c", text, "sh", *arguments], {}, 60)
        return ended.stdout + ended.stderr

    def dial(self, port: int) -> Connection:
        return self._sandbox.dial(port)


class BrowserFixture(Fixture):
    outlives_agent = True

    def __init__(self, env: BrowserEnvironment) -> None:
        self._start_url = env.start_url

    def mark(self, job: Job) -> dict[str, str]:
        host: AgentHost = job.services or _InSandbox(job)
        profile = f"{host.scratch}/browser-{job.run_id}"
        if job.services:
            job.at_end(partial(_stop, host, profile))
        printed = host.script(_START, profile, "container" if job.contained or job.services else "host")
        if printed.startswith(_NO_BROWSER):
            where = "the image" if job.contained or job.services else "PATH"
            raise TrialError("ENVIRONMENT_SETUP_FAILED", f"The case needs a browser, and {where} has no `chromium`.")
        if not (started := re.search(r"^port (\d+) in (.*)$", printed, re.MULTILINE)):
            raise TrialError("DRIVER_PROVISION_FAILED", "Chromium did not start.", printed)
        url = urljoin(f"file://{quote(started[2].rstrip('/'))}/", self._start_url)
        try:
            with closing(Page(host.dial, int(started[1]), job.check)) as page:
                if problem := page.call("Page.navigate", url=url).get("errorText"):
                    raise BrowserError(problem)
                page.await_load(_OPEN_SEC)
        except BrowserError as error:
            raise TrialError("DRIVER_PROVISION_FAILED", f"The browser cannot open {self._start_url}: {error}") from None
        return {BROWSER_PORT: started[1]}

    def snapshot(self, job: Job, mark: dict[str, str]) -> BrowserSnapshot:
        try:
            with closing(Page((job.services or job.sandbox).dial, int(mark[BROWSER_PORT]), job.check)) as page:
                page.await_load(_SETTLE_SEC)
                page.call("Page.bringToFront")
                screenshot = page.call("Page.captureScreenshot", format="png")["data"]
                console = console_of(page)
                url, dom, text = map(storable, page.value_of(_READ))
        except BrowserError as error:
            return BrowserSnapshot(kind="browser", problem=str(error))
        cut = f"The page is over the limit of {limits.DOM_CHARS:,} characters." if len(dom) > limits.DOM_CHARS else None
        return BrowserSnapshot(
            kind="browser", url=url, dom=dom, text=text, screenshot=screenshot, console=console, problem=cut
        )


def _stop(host: AgentHost, profile: str) -> None:
    with suppress(TrialError):
        host.script(_STOP, profile)
