"""The checks of the grader `text-check`. They have promptfoo's names, so that its test files read as they are."""

from typing import Literal

TextCheckType = Literal[
    "equals",
    "contains",
    "icontains",
    "contains-any",
    "contains-all",
    "icontains-any",
    "icontains-all",
    "starts-with",
    "regex",
    "is-json",
]
