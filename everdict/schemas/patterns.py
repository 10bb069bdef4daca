"""This module gives each pattern of a shape the words that stand for it in an error."""

from typing import Any

from pydantic import Field

_WORDS: dict[str, str] = {}


def matching(pattern: str, words: str, **field: Any) -> Any:
    """Returns a field whose text must match. `words` follow "should be" in the error."""
    _WORDS[pattern] = words
    return Field(pattern=pattern, **field)


def in_words(pattern: str) -> str:
    """A plug-in's shape may have a pattern that came with no words."""
    return _WORDS.get(pattern, f"text that matches {pattern}")
