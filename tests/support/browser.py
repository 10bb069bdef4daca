"""The dashboard of an embedded server, in Chromium, and its report in Firefox."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess

import httpx2 as httpx
from playwright.sync_api import sync_playwright

from everdict.client import Client
from tests.support.services import free_port, until

# Debian has only the first, and GitHub's runners only the second.
FIREFOX = "firefox-esr" if shutil.which("firefox-esr") else "firefox"
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-quic"]


class Served:
    """`everdict serve` in a shell, with the link that it printed and a client for its default workspace."""

    def __init__(self, shell):
        self.shell, port = shell, free_port()
        self.key = shell.run("keys", "create", "--role", "admin", "--label", "ci").stdout.strip()
        self.process = shell.start("serve", "--port", port)
        self.link = until(lambda: re.search(r"http\S+token=\w+", self.process.log.read_text()), 120)[0]
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {self.key}"}, timeout=300)
        self.client = Client(self.http)

    def finished(self, path, body):
        card = self.client.request("POST", path, body)["id"]
        self.client.wait(card, lambda progress: None)
        return card


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_OFFLINE)
        with contextlib.closing(browser):
            yield browser


def firefox_evaluates(url, script, profile):
    """Runs the body of an async function on a page. Playwright cannot drive Debian's Firefox, but Marionette can."""
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);\nuser_pref("network.dns.disabled", true);\n')
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--offline", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}, start_new_session=True, **quiet) as firefox:
        try:
            port_file = profile / "MarionetteActivePort"
            port = int(until(lambda: port_file.exists() and port_file.read_text(), 120))
            with socket.create_connection(("127.0.0.1", port), 120) as link, link.makefile("rwb") as stream:
                _read_message(stream)
                _command(stream, "WebDriver:NewSession")
                _command(stream, "WebDriver:Navigate", url=url)
                return _command(stream, "WebDriver:ExecuteScript", script=f"return (async () => {{{script}}})()")[
                    "value"
                ]
        finally:
            os.killpg(firefox.pid, signal.SIGKILL)


def _command(stream, name, **parameters):
    message = json.dumps([0, 1, name, parameters]).encode()
    stream.write(b"%d:%s" % (len(message), message))
    stream.flush()
    _, _, error, result = _read_message(stream)
    assert error is None, error
    return result


def _read_message(stream):
    """A message is its length, a colon and JSON."""
    length = b""
    while (digit := stream.read(1)).isdigit():
        length += digit
    return json.loads(stream.read(int(length)))


def watched(page):
    """A list that gets whatever the page's console complains of."""
    complaints = []
    page.on("console", lambda line: line.type in ("error", "warning") and complaints.append(f"{page.url} {line.text}"))
    page.on("pageerror", lambda error: complaints.append(f"{page.url} {error}"))
    return complaints


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
