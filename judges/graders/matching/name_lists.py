"""This module tells a list of names, which gives every answer at once, from the address of one place."""

import re
from functools import cache
from importlib.resources import files

from judges.graders.matching.stance import OPENING_WORD
from judges.graders.matching.wording import fold

_NAME = r"[A-ZÀ-Þ][\w'.-]{0,40}(?: (?!I\b)[A-ZÀ-Þ][\w'.-]{0,40}){0,3}"
_DECORATION = re.compile(r"""[*`"\[\]]|(?<!\w)'|'(?!\w)""")
_SEPARATOR = re.compile(r",? (?:and|&) |[,;] ?| ?[/|] ?")
_NAMES = rf"{_NAME}(?:(?:{_SEPARATOR.pattern}){_NAME}){{2,}}+"
# Only a list that stands where the answer would counts. Elsewhere it may be an address, a path or a subject.
_LIST = re.compile(rf"(?:\b(?:is|are|was|were|be|includes?)|:|'s) ({_NAMES})|^({_NAMES})(?! \w)")
_USUAL_NAMES_OF_COUNTRIES = {"usa", "us", "uk", "united kingdom", "england", "scotland", "wales", "south korea"}


def is_one_of_many_names(written: str, phrase: str, task: str) -> bool:
    """Says whether a sentence answers with three or more names, one of which is the phrase.

    `written` is the sentence with its letter case, and the other two are folded.
    """
    for found in _LIST.finditer(_DECORATION.sub("", written)):
        names = [_plain(name) for name in _SEPARATOR.split(found[1] or found[2])]
        answers = {name for name in names if name not in task and not OPENING_WORD.fullmatch(name)}
        if _plain(phrase) in answers and len(answers) > 2 and not _is_address(names):
            return True
    return False


def _plain(name: str) -> str:
    return fold(name).replace(".", "").removeprefix("the ")


def _is_address(names: list[str]) -> bool:
    """An address ends in its country, as "Austin, Texas, USA" does."""
    if names[0] in _countries():
        return False
    if len(names) == 4:
        return names[-1] in _USUAL_NAMES_OF_COUNTRIES
    return len(names) == 3 and names[-1] in _countries()


@cache
def _countries() -> set[str]:
    table = files("tzdata.zoneinfo").joinpath("iso3166.tab").read_text(encoding="utf-8")
    rows = [line.split("\t") for line in table.splitlines() if not line.startswith("#")]
    return {fold(name) for _, name in rows} | _USUAL_NAMES_OF_COUNTRIES
