"""A date or a time of day, however it is written."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

from judges.graders.matching import stance
from judges.graders.matching.kinds.base import Comparison, Kind, unless
from judges.graders.matching.question import Question
from judges.graders.matching.reply import Reply
from judges.graders.matching.wording import bare

_MONTH_NAMES = (
    "january jan enero janvier januar janeiro gennaio января",
    "february feb febrero février februar fevereiro febbraio февраля",
    "march mar marzo mars märz março марта",
    "april apr abril avril aprile апреля",
    "may mayo mai maio maggio мая",
    "june jun junio juin juni junho giugno июня",
    "july jul julio juillet juli julho luglio июля",
    "august aug agosto août августа",
    "september sep sept septiembre septembre setembro settembre сентября",
    "october oct octubre octobre oktober outubro ottobre октября",
    "november nov noviembre novembre novembro ноября",
    "december dec diciembre décembre dezember dezembro dicembre декабря",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, start=1) for name in names.split()}
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_YEAR = r"(?:(?:,? |-| de )(?P<year>\d{4}))?(?!\d)"
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"(?<![\d/.-])(?P<year>\d{4})(?:[-/.年]|년 ?)(?P<month>\d\d?)(?:[-/.月]|월 ?)(?P<day>\d\d?)(?!\d)[日일]?",
        r"(?<![\d/.-])(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4})(?!\d)",
        rf"(?<!\d){_DAY}(?:\.? |-| of | de ){_MONTH}{_YEAR}",
        rf"\b{_MONTH} (?:the )?{_DAY}\b{_YEAR}",
    )
]
_TIME = re.compile(
    r"(?<![\d:.])(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::00)?(?![:.]?\d)|(?= ?[ap]\.?m\b))(?: ?(?P<half>[ap])\.?m\b\.?)?"
)
_ASKING_WORDS = {"what", "when", "which", "will", "does", "your", "time", "date", "this", "that", "have"}
_MOST_COMPARED = 4


class _Moment(NamedTuple):
    start: int
    end: int
    value: tuple[int | str, ...]
    year: int | None = None


@lru_cache(maxsize=256)
def _dates(text: str) -> list[_Moment]:
    found: list[_Moment] = []
    for pattern in _DATES:
        for date in pattern.finditer(text):
            if not any(other.start < date.end() and date.start() < other.end for other in found):
                found.append(_Moment(*date.span(), _month_and_day(date), int(date["year"] or 0) or None))
    return sorted(found, key=lambda moment: moment.start)


def _month_and_day(date: re.Match[str]) -> tuple[int | str, ...]:
    if "month" in date.groupdict():
        return _MONTHS.get(date["month"]) or int(date["month"]), int(date["day"])
    first, second = int(date["first"]), int(date["second"])
    if first > 12 or date["mark"] == ".":
        return second, first
    if second > 12 or first == second:
        return first, second
    # Countries read 03/04/2024 differently, so it equals only itself.
    return "in this order", first, second


@lru_cache(maxsize=256)
def _times(text: str) -> list[_Moment]:
    found = []
    for time in _TIME.finditer(text):
        hour = int(time["hour"])
        if time["half"]:
            hour = hour % 12 + (12 if time["half"] == "p" else 0)
        found.append(_Moment(*time.span(), (hour, int(time["minute"] or 0))))
    return found


@dataclass
class DateOrTime(Kind):
    name = "date or time"

    wanted: _Moment
    is_date: bool

    @classmethod
    def recognise(cls, expected: str, question: Question) -> Self | None:
        text = bare(expected) if len(expected) < 40 else ""
        if not re.search(r"\d", text):
            return None
        for is_date, found in ((True, _dates(text)), (False, _times(text))):
            if found and found[0].end - found[0].start == len(text):
                return cls(found[0], is_date)
        return None

    def compare(self, reply: Reply) -> Comparison:
        """Of several, one that the task did not give counts, but a marked answer begins with its own."""
        read = _dates if self.is_date else _times
        given = {moment.value for moment in read(reply.folded_task)}
        found = [
            (position, sentence, moment)
            for position, sentence in enumerate(reply.folded_sentences)
            for moment in read(sentence)
            if not stance.ends_in_negation(sentence[max(moment.start - 30, 0) : moment.start])
        ]
        if not found:
            return Comparison(False)
        if reply.mark and found[0][2].start <= 3:
            found = found[:1]
        found = [one for one in found if one[2].value not in given] or found
        position, sentence, moment = found[-1] if reply.conclusion is not None else _asked_for(found, reply)
        problem = stance.objection(sentence, moment.start, moment.end, task=reply.folded_task)
        if re.search(r"\b(?:between [^,]{1,30} and|before|after) $|\d ?(?:-|to) ?$", sentence[: moment.start]):
            problem = stance.HEDGES
        if _is_listed(moment, read(sentence), sentence):
            problem = stance.HEDGES
        problem = problem or reply.objection(position)
        same = moment.value == self.wanted.value and self.wanted.year in (None, moment.year)
        return unless(problem, same, sentence[moment.start : moment.end])


def _asked_for(found: list[tuple[int, str, _Moment]], reply: Reply) -> tuple[int, str, _Moment]:
    """The last of those whose own words take up the question, as "open" does in "We open at 9 AM and close at 5 PM"."""
    if len(found) > _MOST_COMPARED:
        return found[-1]
    question = re.split(r"[.!] ", reply.folded_task)[-1]
    asked = {word[:4] for word in re.findall(r"[a-z]{4,}", question) if word not in _ASKING_WORDS}
    fitting, previous = [], (-1, 0)
    for position, sentence, moment in found:
        start = previous[1] if previous[0] == position else 0
        if asked & {word[:4] for word in re.findall(r"[a-z]{4,}", sentence[start : moment.start])}:
            fitting.append((position, sentence, moment))
        previous = position, moment.end
    return (fitting or found)[-1]


def _is_listed(moment: _Moment, moments: list[_Moment], sentence: str) -> bool:
    """Whether the moment only ends a list of others."""
    return any(
        other.value != moment.value and sentence[other.end : moment.start].strip() in (",", "and", ", and", "/")
        for other in moments
        if other.end <= moment.start <= other.end + 10
    )
