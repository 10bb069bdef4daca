"""This module opens a client, either to a server or to an embedded everdict."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import httpx2 as httpx

from everdict.client.api import Client
from everdict.errors import BadRequest


def connect(
    url: str | None = None, api_key: str | None = None, *, workers: bool = True
) -> AbstractContextManager[Client]:
    """Talks to the server at `url` or EVERDICT_URL. With neither, it starts everdict as a child process.

    The child gets the variables and the folder that the caller has at this moment. With `workers=False` it starts
    sooner, which is enough for reading.
    """
    url = url or os.environ.get("EVERDICT_URL")
    if url:
        return _server_client(url, api_key or os.environ.get("EVERDICT_API_KEY", ""))
    from everdict.client.embedded import embedded_client

    return embedded_client(workers=workers)


@contextmanager
def _server_client(url: str, api_key: str) -> Iterator[Client]:
    api_key = api_key.strip()
    if not (api_key and api_key.isascii() and api_key.isprintable()):
        raise BadRequest(
            "Set EVERDICT_API_KEY to a key for the server. An operator makes one with `everdict keys create`."
        )
    try:
        if httpx.URL(url).scheme not in ("http", "https"):
            raise httpx.InvalidURL("it must start with http:// or https://")
    except httpx.InvalidURL as error:
        raise BadRequest(f"EVERDICT_URL is not a URL: {error}.") from None
    timeout = httpx.Timeout(300, connect=10)
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {api_key}"}, timeout=timeout) as http:
        yield Client(http)
