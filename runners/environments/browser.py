"""Each trial gets a fresh headless Chromium. It runs beside the agent, so its port is never open to a network."""

import re
from contextlib import closing, suppress
from functools import partial
from urllib.parse import quote, urljoin

from everdict.core import limits
from everdict.core.text import storable
from everdict.schemas.environments import BrowserEnvironment
from everdict.schemas.results import BrowserSnapshot
from runners.environments.base import BROWSER_PORT, Fixture
from runners.environments.devtools import BrowserError, Page, console_of
from runners.failures import TrialError
from runners.job import AgentHost, Job
from runners.sandboxes.base import Connection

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
