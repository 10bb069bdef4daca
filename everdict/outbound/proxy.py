"""A tunnel through the operator's HTTP proxy."""

import base64
import re
from urllib.parse import unquote, urlsplit

import httpcore2

_LONGEST_REPLY = 65536


def open_tunnel(stream: httpcore2.NetworkStream, proxy_url: str, target: str, port: int) -> None:
    """After this, `stream` leads to the target instead of the proxy.

    The library's own proxy support would send the URL's host, and not the address that was checked.
    """
    authority = f"[{target}]:{port}" if ":" in target else f"{target}:{port}"
    lines = [f"CONNECT {authority} HTTP/1.1", f"Host: {authority}"]
    if (proxy := urlsplit(proxy_url)).username:
        login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
    stream.write("\r\n".join([*lines, "", ""]).encode())
    reply = b""
    while b"\r\n\r\n" not in reply:
        more = stream.read(_LONGEST_REPLY)
        if not more or len(reply) > _LONGEST_REPLY:
            raise httpcore2.ConnectError("the proxy gave no whole reply")
        reply += more
    status = re.match(rb"HTTP/1\.\d (\d{3})", reply)
    if status is None:
        raise httpcore2.ConnectError("the proxy does not speak HTTP")
    if not status[1].startswith(b"2"):
        raise httpcore2.ConnectError(f"the proxy answered {status[1].decode()} to CONNECT {authority}")
