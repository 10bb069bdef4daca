"""This module words an error of the API for someone who has filled in a form, and has seen no key and no route."""

import re
from collections.abc import Mapping

Labels = Mapping[str, str]
"""This maps each key of a request to the label of the field that fills it."""

_STEPS = {
    r"Store it with PUT /secrets/\w+": "An admin can store it on the Secrets page",
    r'store it again with origins: \["(.*?)"\]': r"add \1 to its Origins on the Secrets page",
    r"store it again with sandbox: true": "let it enter sandboxes on the Secrets page",
    r"with fields: \{(task|expected): COLUMN\}": r"with dataset.fields.\1",
    r"\(fields\.(task|expected)\)": r"(dataset.fields.\1)",
    r"^In the address: ": "",
    r"This Idempotency-Key was already used for a different request \((\w+)\)": (
        r"This form has already started the scorecard \1. Reload the page to start another"
    ),
}


def for_a_form(message: str, labels: Labels | None = None) -> str:
    for pattern, step in _STEPS.items():
        message = re.sub(pattern, step, message)
    for key, label in (labels or {}).items():
        message = re.sub(_mentions_of(key), f"“{label}”", message)
    return message


def _mentions_of(key: str) -> str:
    """A key such as `model` is also a plain word, so it counts only in the places where an error puts a key."""
    name = re.escape(key)
    if not key.isalpha() or not key.islower():
        return rf"(?<![\w.'])('{name}'|{name}(\[\d+\])?(?![\w']|\.\w))"
    heading = rf"(^|(?<=[.:?] )){name}(\[\d+\])?(?=: )"
    return rf"{heading}|`{name}`|'{name}'(?= is required| or '|, ')|((?<=needs )|(?<=needs a )|(?<=' or ))'{name}'"
