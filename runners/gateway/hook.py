"""This module runs in the user's interpreter, and leads each trial's model calls to that trial's gateway address.

It needs only Python 3.9 and the standard library. Call `install` before the user's code is imported, and set `trial`
in the context in which a trial runs. A library is changed only once the user's code imports it.
"""

from __future__ import annotations

import contextvars
import functools
import json
import os
import re
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

SETTINGS = "EVERDICT_GATEWAY"
UNSEEN = "unseen"
SEVERAL = "several"
"""Code that works for several trials has this token. It is no trial's, so the gateway gives its calls to none."""

trial: contextvars.ContextVar[str] = contextvars.ContextVar("everdict_trial", default="")
"""This holds the token of the trial whose code is running."""

_MODEL_PATH = re.compile(
    r"(/chat/completions|/v1/responses|/v1/messages|/api/(chat|generate)|/v[12]/chat|[gG]enerateContent|[rR]awPredict"
    r"|/model/[^/]+/(converse|invoke)[\w-]*)/?(\?|$)"
)
_settings: dict[str, Any] = {}
on_request: list[Callable[[], None]] = []
"""These are called by the code that is about to send a request to the gateway."""


def install() -> None:
    """Does nothing in a process that has no gateway."""
    if SETTINGS not in os.environ or _settings:
        return
    _settings.update(json.loads(os.environ.pop(SETTINGS)))
    for name, url in _settings["urls"].items():
        # Programs that the agent starts inherit this, and so does native code. `os.environ` does not show it.
        os.putenv(name, url)
    for name, change in _CHANGES.items():
        if name in sys.modules:
            change(sys.modules[name])
    sys.meta_path.insert(0, _Finder())


def give_process_to(token: str) -> None:
    """While one trial has the process to itself, the calls of any thread or child process are that trial's."""
    if token != _settings.get("owner", ""):
        _settings["owner"] = token
        for name, url in _settings["urls"].items():
            os.putenv(name, _for_a_child(url))


def _for_a_child(value: Any) -> Any:
    address, owner = _settings["address"], _settings.get("owner")
    return value.replace(f"{address}/", f"{address}.{owner}/") if owner and isinstance(value, str) else value


def untie() -> None:
    """The running code, and any task that it starts from now on, makes its model calls for no one trial."""
    trial.set(SEVERAL)


def _token() -> str:
    for notify in on_request:
        notify()
    return trial.get() or _settings.get("owner", "")


def rerouted(method: str, url: str) -> str:
    """Returns the URL that the running trial's request goes to."""
    address = _settings["address"]
    if url.startswith(f"{address}/"):
        return _own_address() + url[len(address) :]
    for origin, path, provider in _settings["routes"]:
        if url.startswith(f"{origin}{path}/"):
            return f"{_own_address()}/{provider}{url[len(origin) :]}"
    _report_if_model(method, url)
    return url


def _own_address() -> str:
    return f"{_settings['address']}.{_token()}"


def _report_if_model(method: str, url: str) -> None:
    """A trace that lacks this call must not pass for a whole one."""
    if method.upper() == "POST" and _MODEL_PATH.search(url) and not url.startswith(_settings["address"]):
        host = urlsplit(url).netloc.rpartition("@")[2]
        request = f"GET {urlsplit(_own_address()).path}/{UNSEEN}/{quote(host)} HTTP/1.0\r\n\r\n"
        with _connect() as connection:
            connection.sendall(request.encode())
            connection.recv(1)


def _connect() -> socket.socket:
    return socket.create_connection(("127.0.0.1", urlsplit(_settings["address"]).port or 0), 60)


def _wake_gateway() -> None:
    """The gateway starts at its first connection, and can do so while the agent is still being imported."""
    with suppress(OSError):
        _connect().close()


def _before(owner: Any, name: str, adjust: Callable[..., tuple[tuple[Any, ...], dict[str, Any]]]) -> None:
    """Makes a method take the arguments that `adjust` returns."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def adjusted(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = adjust(self, *args, **kwargs)
        return original(self, *args, **kwargs)

    setattr(owner, name, adjusted)


def _change_httpx(httpx: Any) -> None:
    def adjust(client: Any, request: Any, **options: Any) -> Any:
        url = str(request.url)
        if (routed := rerouted(request.method, url)) != url:
            request.url = httpx.URL(routed)
        return (request,), options

    _before(httpx.Client, "send", adjust)
    _before(httpx.AsyncClient, "send", adjust)
    _wake_gateway()


def _change_aiohttp(aiohttp: Any) -> None:
    def adjust(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        url = str(session._build_url(str_or_url))
        routed = rerouted(method, url)
        return (method, str_or_url if routed == url else aiohttp.client.URL(routed, encoded=True)), options

    _before(aiohttp.ClientSession, "_request", adjust)


def _change_requests(requests: Any) -> None:
    def adjust(session: Any, request: Any, **options: Any) -> Any:
        if (routed := rerouted(request.method, request.url)) != request.url:
            request.url, options["proxies"] = routed, {}
        return (request,), options

    _before(requests.Session, "send", adjust)


def _change_urllib(urllib: Any) -> None:
    def adjust(opener: Any, fullurl: Any, *args: Any, **options: Any) -> Any:
        if isinstance(fullurl, str):
            return (rerouted("GET", fullurl), *args), options
        url = fullurl.full_url
        if (routed := rerouted("GET", url)) != url:
            # The caller may send its request again, in another trial.
            fullurl = urllib.Request(routed, fullurl.data, fullurl.headers, method=getattr(fullurl, "method", None))
        return (fullurl, *args), options

    _before(urllib.OpenerDirector, "open", adjust)


def _change_http_client(http: Any) -> None:
    """Bedrock's client and plain urllib3 come only this way."""

    def adjust(connection: Any, method: str, url: str, *args: Any, **options: Any) -> Any:
        own = urlsplit(_settings["address"]).path
        if url.startswith(f"{own}/"):
            url = f"{own}.{_token()}{url[len(own) :]}"
        elif not url.startswith(own):
            port = "" if connection.port == connection.default_port else f":{connection.port}"
            _report_if_model(method, f"//{connection.host}{port}{url}")
        return (method, url, *args), options

    _before(http.HTTPConnection, "putrequest", adjust)


def _change_thread_pools(pools: Any) -> None:
    """A pool's task belongs to the trial that submits it. A plain thread may serve many trials, so it gets none."""

    def adjust(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return (_as_trial, trial.get(), function, *args), kwargs

    _before(pools.ThreadPoolExecutor, "submit", adjust)


def _change_threads(threading: Any) -> None:
    """A thread may outlive the trial that had the process to itself, and its calls are then not the next trial's."""

    def adjust(thread: Any) -> Any:
        if owner := _settings.get("owner"):
            thread.run = functools.partial(_as_trial, trial.get() or owner, thread.run)
        return (), {}

    _before(threading.Thread, "start", adjust)


def _change_queues(queues: Any) -> None:
    """Whoever takes from a queue that another trial has added to may be working for that trial.

    A LifoQueue has its own methods and is left alone, since libraries keep their connections in one.
    """

    def note_writer(queue: Any, item: Any) -> Any:
        if token := trial.get():
            queue.everdict_writer = token if getattr(queue, "everdict_writer", token) == token else SEVERAL
        return (item,), {}

    def note_reader(queue: Any) -> Any:
        token = trial.get()
        if token and getattr(queue, "everdict_writer", token) != token:
            untie()
        return (), {}

    for kind in (queues.Queue, queues.PriorityQueue):
        _before(kind, "_put", note_writer)
        _before(kind, "_get", note_reader)


def _as_trial(token: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    earlier = trial.set(token)
    try:
        return function(*args, **kwargs)
    finally:
        trial.reset(earlier)


def _change_subprocess(subprocess: Any) -> None:
    def adjust(process: Any, /, *args: Any, **options: Any) -> Any:
        if options.get("env") is not None:
            options["env"] = {
                name: _for_a_child(value) for name, value in {**_settings["urls"], **options["env"]}.items()
            }
        return args, options

    _before(subprocess.Popen, "__init__", adjust)


_CHANGES = {
    "httpx": _change_httpx,
    "httpx2": _change_httpx,
    "aiohttp": _change_aiohttp,
    "requests": _change_requests,
    "urllib.request": _change_urllib,
    "http.client": _change_http_client,
    "concurrent.futures.thread": _change_thread_pools,
    "threading": _change_threads,
    "queue": _change_queues,
    "asyncio.queues": _change_queues,
    "subprocess": _change_subprocess,
}


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _CHANGES:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, _CHANGES[name])  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, change: Callable[[Any], None]) -> None:
        self._loader, self._change = loader, change

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        self._loader.exec_module(module)
        # A module of the user's own may have a library's name.
        with suppress(AttributeError):
            self._change(module)
