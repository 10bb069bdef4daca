"""Replaces secrets in text, in each of their common spellings."""

import base64
import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

SHORTEST_FRAGMENT = 8
# Python, JavaScript and Java each leave other marks unescaped in a URL.
_UNESCAPED_MARKS = ("", "/", "*", "!'()*")
# `base64` and MIME break lines after a multiple of four characters, and JSON writes that break as two.
_LINE_BREAK = r"(?:\r?\n|\\n)?"
MASK = "***"


def patterns_of(secret: str) -> Iterator[tuple[int, str]]:
    """Yields the length and a regular expression of each way in which common programs write out the secret."""
    for spelling in {secret, *_in_strings(secret), *_in_urls(secret), *_lines(secret)}:
        yield len(spelling), re.escape(spelling)
    for bytes_before in range(3):
        groups = _base64_groups(secret.encode(), bytes_before)
        # A shorter run of Base64 turns up by chance in any image.
        if (length := sum(map(len, groups))) >= SHORTEST_FRAGMENT - 1:
            yield length, _LINE_BREAK.join(map(_in_any_alphabet, groups))


def _in_strings(secret: str) -> Iterator[str]:
    for ascii_only in (True, False):
        in_json = json.dumps(secret, ensure_ascii=ascii_only)[1:-1]
        yield from (in_json, in_json.replace("/", "\\/"))
    yield from (repr(secret)[1:-1], html.escape(secret), html.escape(secret, quote=False))


def _in_urls(secret: str) -> Iterator[str]:
    for marks in _UNESCAPED_MARKS:
        for encoded in (quote(secret, safe=marks), quote_plus(secret, safe=marks)):
            for spelling in (encoded, encoded.replace("~", "%7E")):
                yield spelling
                yield re.sub("%..", lambda escape: escape[0].lower(), spelling)


def _lines(secret: str) -> Iterator[str]:
    return (line.strip() for line in secret.splitlines() if len(line.strip()) >= SHORTEST_FRAGMENT)


def _base64_groups(secret: bytes, bytes_before: int) -> list[str]:
    """Returns, in fours, the characters that the secret alone decides inside a longer value such as `user:secret`.

    Base64 takes three bytes at a time, so they depend on how many bytes of its first three are not the secret's.
    """
    padded = bytes(bytes_before) + secret
    encoded = base64.b64encode(padded).decode()[: len(padded) * 8 // 6]
    groups = [encoded[start : start + 4] for start in range(0, len(encoded), 4)]
    if bytes_before:
        groups[0] = groups[0][bytes_before + 1 :]
    return groups


def _in_any_alphabet(group: str) -> str:
    """Two of Base64's characters are replaced in its URL-safe form, and escaped in a URL."""
    return group.replace("+", "(?:[-+]|%2[Bb])").replace("/", r"(?:[/_]|%2[Ff]|\\/)")


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): map_text(item, change) for key, item in value.items()}
    return [map_text(item, change) for item in value] if isinstance(value, list) else value


class SecretMask:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = [secret for secret in secrets if secret.strip()]
        longest_first = sorted({found for secret in self._secrets for found in patterns_of(secret)}, reverse=True)
        self._pattern = re.compile("|".join(pattern for _, pattern in longest_first)) if longest_first else None

    def mask(self, text: str) -> str:
        if self._pattern is None:
            return text
        text = self._pattern.sub(MASK, text)
        # Output that was cut to its end may begin in the middle of a secret.
        for secret in self._secrets:
            start = secret.find(text[:SHORTEST_FRAGMENT]) if len(text) >= SHORTEST_FRAGMENT else -1
            if start >= 0 and text.startswith(secret[start:]):
                text = MASK + text[len(secret) - start :]
        return text
