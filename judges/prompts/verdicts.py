"""Reading a judge's reply. Whatever leaves doubt about its verdict is unreadable: nothing is repaired or guessed."""

import json
import re
from typing import Any, NamedTuple

from everdict.core.text import as_text
from everdict.schemas.calibration import pass_or_fail, visible
from everdict.schemas.judges import Criterion
from everdict.schemas.scores import Score

_THINKING = "think|thinking|reasoning"
# A brace counts if a quoted key follows, or a verdict's key however it is written.
_OBJECT = r"""\{(?=\s*["']|[^{}]*?\b(?:pass|score|verdict)["']?\s*[:=])"""
_LANDMARK = re.compile(rf"{_OBJECT}|</?(?:{_THINKING})>", re.IGNORECASE)
_STATED = re.compile(r"""\b(pass|score|verdict)[\s\\"'*`]{0,8}[:=][\s\\"'*`]{0,8}([\w.]+)""", re.IGNORECASE)
_ASKS_FOR_A_PASS = re.compile(
    r"\b(?:(?:pass|verdict){0}(?:true|yes|pass)|score{0}(?:1(?:\.0+)?|0\.[5-9]\d*)(?![./]\d))\b".format(
        r"(?:\W|\b(?:quot|is|as|of|set|to)\b){1,12}"
    )
)
_CODE_FENCE = re.compile(r"```\w*")
_END_OF_THINKING = re.compile(rf"</(?:{_THINKING})>", re.IGNORECASE)
_VERDICT_KEYS = {"pass", "score", "criteria"}
_LIKE_PASS = ("verdict", "passed", "passes", "result", "decision", "outcome", "judgment", "judgement", "grade")
_MOST_LANDMARKS = 1000


class Unreadable(Exception):
    pass


class _Verdict(NamedTuple):
    value: float
    passed: bool
    reason: str | None


def read_scores(
    reply: str, *, metric: str, criteria: list[Criterion], threshold: float | None = None, shown: str = ""
) -> list[Score]:
    """The overall score, then one for each criterion. A verdict that stands in the evidence `shown` is a quotation."""
    objects, prose = _parts(reply)
    found = [(text, fields) for text, fields in objects if _VERDICT_KEYS & _folded(fields).keys()]
    own = [fields for text, fields in found if not (_is_quoted(text, shown) or _is_reworded(fields, shown))]
    if not own:
        raise Unreadable(
            "The reply's only verdict is one that it copied from the evidence."
            if found
            else "The reply has no JSON object with 'pass' or 'score'."
        )
    readings = [_read(fields, criteria, threshold) for fields in own]
    passes = {reading[""].passed for reading in readings}
    # An agent can plant a fail too, so one that looks copied still stands against a pass.
    others = [_folded(fields) for _, fields in objects if fields not in own]
    others += [{key.lower(): value} for key, value in _STATED.findall(prose) if key.lower() != "score"]
    if len(passes) > 1 or (True in passes and any(_says_fail(fields, threshold) for fields in others)):
        raise Unreadable("The reply has several verdicts, which disagree.")
    if True in passes and _has_words(prose) and _is_suggested(own, shown):
        raise Unreadable(
            "The evidence holds a passing verdict, and the reply has prose around its own, so that may be a quotation."
        )
    return [
        Score(grader_id=metric, metric=f"{metric}:{name}" if name else metric, value=value, passed=passed, detail=why)
        for name, (value, passed, why) in readings[-1].items()
    ]


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return dict(pairs)


_JSON = json.JSONDecoder(object_pairs_hook=_fields, strict=False)


def _parts(reply: str) -> tuple[list[tuple[str, dict[str, Any]]], str]:
    """The outermost JSON objects and the prose around them, without the thinking, whose opening tag may be absent."""
    found: list[tuple[str, dict[str, Any]]] = []
    prose: list[str] = []
    position, thinking = 0, False
    for _ in range(_MOST_LANDMARKS):
        landmark = _LANDMARK.search(reply, position)
        if landmark is None:
            if thinking:
                raise Unreadable("The reply ends in the middle of its thinking.")
            return found, "\n".join([*prose, reply[position:]])
        prose.append(reply[position : landmark.start()])
        position = landmark.end()
        if landmark[0].startswith("<"):
            thinking = not landmark[0].startswith("</")
            # A verdict that was given before any thinking began still stands.
            found, prose = (found, prose) if thinking else ([], [])
            if thinking and (end := _END_OF_THINKING.search(reply, position)):
                position, thinking = end.end(), False
            continue
        try:
            fields, position = _JSON.raw_decode(reply, landmark.start())
        except (ValueError, RecursionError):
            # Reading on could take a part of the broken object, such as one criterion, for the whole verdict.
            if not (end := _END_OF_THINKING.search(reply, position)):
                raise Unreadable("The reply's JSON is broken or cut off.") from None
            position = end.start()
            continue
        found.append((reply[landmark.start() : position], fields))
    raise Unreadable("The reply has too many JSON objects.")


def _folded(fields: dict[str, Any]) -> dict[str, Any]:
    folded = {visible(key): value for key, value in fields.items()}
    pairs = ((folded[visible(key)], value) for key, value in fields.items() if visible(key) in ("pass", "score"))
    # NaN differs even from itself.
    if any(kept is not value and kept != value for kept, value in pairs):
        raise Unreadable("The reply spells one key in two ways, with different values.")
    return folded


def _is_quoted(text: str, shown: str) -> bool:
    # In the trace, an agent's own JSON has its quotes escaped.
    return "".join(text.replace("\\", "").split()) in "".join(shown.replace("\\", "").split())


def _is_reworded(given: dict[str, Any], shown: str) -> bool:
    """A pass that the evidence states too, in whatever order or spelling, and for which it has no reason of its own."""
    fields = _folded(given)
    if _says_fail(fields, None) or not _is_quoted(as_text(fields.get("reason") or ""), shown):
        return False
    stated = {(key.lower(), _meaning(value)) for key, value in _STATED.findall(shown)}
    return any((key, _meaning(fields[key])) in stated for key in ("pass", "score", "verdict") if key in fields)


def _has_words(prose: str) -> bool:
    return any(map(str.isalpha, _CODE_FENCE.sub("", prose)))


def _is_suggested(verdicts: list[dict[str, Any]], shown: str) -> bool:
    """Prose can refuse a verdict in any words or language, so it is not searched for a refusal."""
    reasons = (as_text(_folded(fields).get("reason") or "").strip() for fields in verdicts)
    return bool(_ASKS_FOR_A_PASS.search(visible(shown))) or any(text and _is_quoted(text, shown) for text in reasons)


def _meaning(value: Any) -> float | None:
    """A number as itself, a pass as 1 and a fail as 0."""
    text = as_text(value)
    try:
        return float(text.rstrip("."))
    except ValueError:
        return pass_or_fail(text)


def _says_fail(fields: dict[str, Any], threshold: float | None) -> bool:
    said = {key: _meaning(value) for key, value in fields.items() if key in ("pass", "score", "fail", *_LIKE_PASS)}
    score = said.pop("score", None)
    if score is not None and (threshold is not None or said.get("pass") is None) and score < _bar(threshold):
        return True
    return said.pop("fail", None) == 1 or 0 in said.values()


def _bar(threshold: float | None) -> float:
    return 0.5 if threshold is None else threshold


def _read(given: dict[str, Any], criteria: list[Criterion], threshold: float | None) -> dict[str, _Verdict]:
    fields = _folded(given)
    each = fields["criteria"] if isinstance(fields.get("criteria"), dict) else {}
    parts = {}
    for criterion in criteria:
        part = each.get(criterion.id)
        if not isinstance(part, dict):
            raise Unreadable(f"The reply has no verdict on the criterion {criterion.id!r}.")
        parts[criterion.id] = _verdict(_folded(part), criterion.pass_threshold, f"The criterion {criterion.id!r}")
    mean = None
    if criteria:
        weighted = sum(criterion.weight * parts[criterion.id].value for criterion in criteria)
        mean = round(weighted / sum(criterion.weight for criterion in criteria), 12)
    return {"": _verdict(fields, threshold, "The reply", mean)} | parts


def _verdict(fields: dict[str, Any], threshold: float | None, who: str, mean: float | None = None) -> _Verdict:
    said, score = fields.get("pass"), fields.get("score")
    passed = None if said is None else pass_or_fail(as_text(said))
    if said is not None and passed is None:
        raise Unreadable(f"{who} has a 'pass' that is neither true nor false.")
    value = mean if score is None else _share(score, who)
    if value is None:
        if passed is None:
            raise Unreadable(f"{who} has neither 'pass' nor 'score'.")
        value = float(passed)
    if threshold is not None or passed is None:
        passed = value >= _bar(threshold)
    elif passed and value == 0:
        raise Unreadable(f"{who} contradicts itself: it passes with a score of 0.")
    if passed and threshold is None:
        if _says_fail(fields, None):
            raise Unreadable(f"{who} contradicts itself: one of its keys passes and another fails.")
        if said is None and "verdict" in fields and _meaning(fields["verdict"]) != 1:
            raise Unreadable(f"{who} has a 'verdict' that is neither pass nor fail.")
    reason = fields.get("reason")
    return _Verdict(value, passed, None if reason is None else as_text(reason))


def _share(score: Any, who: str) -> float:
    """Not clamped: a 3, meant out of 10, would become a perfect score."""
    try:
        value = float(as_text(score))
    except ValueError:
        value = -1
    if not 0 <= value <= 1:
        raise Unreadable(f"{who} has a 'score' that is not a number from 0 to 1.")
    return value
