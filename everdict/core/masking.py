"""Replaces secrets in text, in each of their common spellings."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from everdict.core.spellings import SHORTEST_FRAGMENT, patterns_of

MASK = "***"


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
