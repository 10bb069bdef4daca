"""Reads a value that is written as JSON or as a Python literal. It reads data only, and runs nothing."""

import json
import re
from collections import deque
from decimal import Decimal
from typing import Any

from judges.graders.matching.wording import without_fences

_JSON = json.JSONDecoder(strict=False, parse_float=Decimal)
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"\s*(b?(?:{_STRING})|-?\d+(?:\.\d*)?(?:e[-+]?\d{{1,3}})?|[A-Za-z]+|[\[\](){{}}:,])", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_CONSTANTS = {"True": True, "true": True, "False": False, "false": False, "None": None, "null": None}
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_LONGEST_LITERAL = 20_000
_DEEPEST = 50


def read_value(text: str, start: int = 0) -> tuple[Any, int] | None:
    """The value that begins at `start`, and where it ends."""
    try:
        return _JSON.raw_decode(text, start)
    except (ValueError, RecursionError, ArithmeticError):
        pass
    try:
        value, length = _literal(text[start : start + _LONGEST_LITERAL], 0, 0)
    except (ValueError, TypeError, ArithmeticError):
        return None
    return value, start + length


def whole_value(text: str) -> tuple[Any] | None:
    """The value that is all of the text. It comes in a tuple, because None is a value too."""
    text = text.strip()
    found = read_value(text)
    return (found[0],) if found and found[1] == len(text) else None


def _token(text: str, position: int) -> tuple[str, int]:
    found = _TOKEN.match(text, position)
    if found is None:
        raise ValueError("This is not a literal.")
    return found[1], found.end()


def _literal(text: str, position: int, depth: int) -> tuple[Any, int]:
    token, position = _token(text, position)
    if token in _CLOSERS and depth < _DEEPEST:
        return _collection(token, text, position, depth + 1)
    if token in _CONSTANTS:
        return _CONSTANTS[token], position
    if token[-1] in "'\"":
        string = _ESCAPE.sub(_unescaped, token.removeprefix("b")[1:-1])
        return (string.encode() if token[0] == "b" else string), position
    if token[0].isalpha():
        raise ValueError("A name is not a literal.")
    return Decimal(token), position


def _unescaped(escape: re.Match[str]) -> str:
    if code := escape[1] or escape[2]:
        return chr(int(code, 16))
    return _ESCAPED.get(escape[3], escape[0])


def _collection(opener: str, text: str, position: int, depth: int) -> tuple[Any, int]:
    items, pairs = [], {}
    token, after = _token(text, position)
    while token != _CLOSERS[opener]:
        item, position = _literal(text, position, depth)
        token, after = _token(text, position)
        if token == ":" and opener == "{":
            pairs[item], position = _literal(text, after, depth)
            token, after = _token(text, position)
        else:
            items.append(item)
        if token == ",":
            position = after
            token, after = _token(text, position)
        elif token != _CLOSERS[opener]:
            raise ValueError("A comma is missing.")
    if pairs and items:
        raise ValueError("A key has no value.")
    if opener == "{":
        return (set(items) if items else pairs), after
    return (items if opener == "[" else tuple(items)), after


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
    wanted = _ANSWER_KEYS if expects_object else _ANSWER_KEYS + _RESULT_KEYS
    for key in wanted:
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
