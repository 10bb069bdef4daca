"""Finds the answer in a reply that is, or holds, a JSON object."""

import re
from collections import deque

from judges.graders.matching.values import read_value, whole_value
from judges.graders.matching.wording import without_fences

_ANSWER_KEYS = ("finalanswer", "answer", "respuesta", "réponse", "antwort", "resposta", "ответ", "答案", "回答", "정답")
_RESULT_KEYS = ("label", "prediction", "verdict", "choice", "category", "result", "output", "value", "response")
_SIDE_KEY = re.compile(
    r"reason|rationale|expla|thought|think|analysis|justif|steps|confidence|evidence|sources"
    r"|secondary|alternat|runner.?up|^next$|^previous"
)
_ANSWER_FIELD = re.compile(r"""[{,]\s{0,80}(["'])(?:final[_ ]?)?answer\1\s{0,80}:\s*""", re.IGNORECASE)


def answer_field(reply: str, own_keys: frozenset[str] | None) -> str | None:
    if own_keys is not None and any(_plain_key(key) in _ANSWER_KEYS for key in own_keys):
        return None
    body = without_fences(reply).strip()
    if body.startswith("{") and (whole := whole_value(body)) and isinstance(whole[0], dict):
        fields = {_plain_key(str(key)): value for key, value in whole[0].items()}
        key = _answer_key(list(fields), expects_object=own_keys is not None)
        return None if key is None else _as_text(fields[key])
    # The object stands in other text, or its reasoning has broken the JSON.
    for field in deque(_ANSWER_FIELD.finditer(reply), maxlen=1):
        if found := read_value(reply, field.end()):
            return _as_text(found[0])
    return None


def _plain_key(key: str) -> str:
    return re.sub("[ _-]", "", key.lower())


def _answer_key(keys: list[str], *, expects_object: bool) -> str | None:
    for key in _ANSWER_KEYS if expects_object else _ANSWER_KEYS + _RESULT_KEYS:
        if key in keys:
            return key
    others = [key for key in keys if not _SIDE_KEY.search(key)]
    if len(others) == 1 and not expects_object and others != ["error"]:
        return others[0]
    return None


def is_side_key(key: object) -> bool:
    """Whether a field is about the answer, as reasoning is, and so is not graded."""
    return _SIDE_KEY.search(str(key).lower()) is not None


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    try:
        return re.sub(r"Decimal\('([^']*)'\)", r"\1", repr(value))
    except RecursionError:
        return ""
