"""This module tells a list of names, which gives every answer at once, from the address of one place."""

import re
from functools import cache
from importlib.resources import files

from judges.graders.matching.stance import OPENING_WORD, follows_an_opening_phrase
from judges.graders.matching.wording import fold, whole_word_spans

NAME = r"[A-ZÀ-Þ][\w'.-]{0,40}(?: (?!I\b)[A-ZÀ-Þ][\w'.-]{0,40}){0,3}"
DECORATION = re.compile(r"""[*`"\[\]]|(?<!\w)'|'(?!\w)| \((?:[\d.]{1,6} ?%|[a-z ]{1,20})\)""")
_AND = r",? (?:and|&) (?:the )?"
_SEPARATOR = re.compile(rf"{_AND}|(?:[,;] ?| ?[/|•] ?| - )(?:the )?")
_LIST = re.compile(rf"(?<![\w'.-]){NAME}(?:(?:{_SEPARATOR.pattern}){NAME}){{2,}}+")
_CLAUSE_GOES_ON = re.compile(r" (?!(?:are|were|or)\b)[a-z]")
_BEFORE_A_MENU_PATH = re.compile(r"\b(?:(?:go|navigate) to|open|click|tap) $", re.IGNORECASE)
TITLE = re.compile(
    r"\b(?:md|phd|jr|sr|inc|ltd|llc|c[eft]o|vp|head|lead|chief|manager|director|officer|president|professor|engineer)\b"
)
_BEFORE_A_STREET = re.compile(r"(?:^|: |\b(?:at|to|is) )\d+[a-zA-Z]? $")
_USUAL_NAMES_OF_COUNTRIES = {"usa", "us", "uk", "united kingdom", "england", "scotland", "wales", "south korea"}


def is_one_of_many_names(written: str, phrase: str, task: str) -> bool:
    """Says whether a sentence lists three or more names, one of which is the phrase.

    `written` is the sentence with its letter case, and the other two are folded.
    """
    sentence = DECORATION.sub("", written)
    if not any(_lists_as_an_answer(found, plain_name(phrase), task) for found in _LIST.finditer(sentence)):
        return False
    # The list is only background if the sentence also gives the name by itself.
    return not any(whole_word_spans(fold(_LIST.sub("", sentence)), phrase))


def _lists_as_an_answer(found: re.Match[str], phrase: str, task: str) -> bool:
    names = [plain_name(name) for name in _SEPARATOR.split(found[0])]
    answers = {name for name in names if name not in task and not TITLE.search(name)}
    if OPENING_WORD.fullmatch(names[0]) and names[0] not in _countries():
        answers.discard(names[0])
    if phrase not in answers or len(answers) < 3:
        return False
    sentence = found.string
    up_to_last_name = sentence[: found.start() + found[0].rfind(", ") + 2]
    if phrase == names[-1] and follows_an_opening_phrase(up_to_last_name.lower(), sentence[found.end() :]):
        return False
    if phrase == names[-1] and _last_name_starts_a_clause(found):
        return False
    before = sentence[max(found.start() - 20, 0) : found.start()]
    if "/" in found[0]:
        return not (names[0] == "settings" or _BEFORE_A_MENU_PATH.search(before))
    return " and " in found[0] or not _is_address(before, names)


def _last_name_starts_a_clause(found: re.Match[str]) -> bool:
    """In "Compared to Chrome and Firefox, Safari is slow", the list has ended before the last name."""
    *_, second_last, last = _SEPARATOR.findall(found[0])
    follows_the_list = re.fullmatch(_AND, second_last) is not None and last in (", ", ", the ")
    return follows_the_list and _CLAUSE_GOES_ON.match(found.string, found.end()) is not None


def plain_name(name: str) -> str:
    return fold(name).replace(".", "").removeprefix("the ")


def are_cities(names: set[str]) -> bool:
    """A city that is also a country, as Singapore is, may stand last in an address."""
    return names <= _cities() and names.isdisjoint(_countries())


def _is_address(before: str, names: list[str]) -> bool:
    """An address names ever larger places, as "Austin, Texas, USA" and "Hyde Park, Chicago, Illinois" do."""
    cities = {name for name in names[:-1] if name in _cities()}
    if len(names) > 4 or len(cities) > 1 or names[0] in _countries():
        return False
    if _BEFORE_A_STREET.search(before):
        return True
    if len(names) == 4:
        return names[-1] in _USUAL_NAMES_OF_COUNTRIES or names[-1] == "united states"
    if names[-1] in _countries():
        return True
    has_two_cities = len(_cities().intersection(names)) > 1
    return before.endswith((" in ", " at ", " on ", " near ")) and not has_two_cities


@cache
def _countries() -> set[str]:
    return {fold(row[1]) for row in _rows("iso3166.tab")} | _USUAL_NAMES_OF_COUNTRIES


@cache
def _cities() -> set[str]:
    """Time zones are named after large cities, so their table is a list of such cities."""
    return {fold(row[2].rpartition("/")[2].replace("_", " ")) for row in _rows("zone.tab")}


def _rows(table: str) -> list[list[str]]:
    lines = files("tzdata.zoneinfo").joinpath(table).read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]
