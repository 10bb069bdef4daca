"""This module tells a list of names, which gives every answer at once, from the address of one place."""

import re
from functools import cache
from importlib.resources import files

from judges.graders.matching.stance import OPENING_WORD
from judges.graders.matching.wording import fold

_NAME = r"[A-ZÀ-Þ][\w'-]{0,40}(?: [A-ZÀ-Þ][\w'-]{0,40}){0,3}"
_DECORATION = re.compile(r"""[*`"\[\]]|(?<!\w)'|'(?!\w)""")
_SEPARATOR = re.compile(r",? (?:and|&) |[,;] | ?[/|] ?")
_LIST = re.compile(rf"(?<![\w'-]){_NAME}(?:(?:{_SEPARATOR.pattern}){_NAME}){{2,}}+")
_OTHER_NAMES_OF_COUNTRIES = {"usa", "us", "uk", "united kingdom", "england", "scotland", "wales", "south korea"}
_LONGEST_ADDRESS = 4


def is_one_of_many_names(written: str, phrase: str, task: str) -> bool:
    """Says whether a sentence ends in three or more names, one of which is the phrase. The other two are folded."""
    sentence = _DECORATION.sub("", written)
    for found in _LIST.finditer(sentence):
        # Where the sentence runs on, the names are its subject or a title, and not its answer.
        if re.match(r" \w", sentence[found.end() : found.end() + 2]):
            continue
        names = [fold(name) for name in _SEPARATOR.split(found[0])]
        answers = {name for name in names if name not in task and not OPENING_WORD.fullmatch(name)}
        if phrase in answers and len(answers) > 2 and not _is_address(sentence[: found.start()], names):
            return True
    return False


def _is_address(before: str, names: list[str]) -> bool:
    """An address ends in its country, as "Austin, Texas, USA" does, or says where something is."""
    if len(names) > _LONGEST_ADDRESS or names[0] in _countries():
        return False
    return names[-1] in _countries() or (len(names) == 3 and before.endswith((" in ", " at ", " near ")))


@cache
def _countries() -> set[str]:
    table = files("tzdata.zoneinfo").joinpath("iso3166.tab").read_text(encoding="utf-8")
    rows = [line.split("\t") for line in table.splitlines() if not line.startswith("#")]
    return {fold(name) for _, name in rows} | _OTHER_NAMES_OF_COUNTRIES
