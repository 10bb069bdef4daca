"""This module finds two answers that stand in the place of one, as in "The capital is Lima and Paris"."""

import re

from judges.graders.matching.name_lists import DECORATION, NAME, TITLE, are_cities, plain_name
from judges.graders.matching.stance import OPENING_WORD
from judges.graders.matching.wording import fold, whole_word_spans

_LONGEST = 400
_OPENS_ONE_ANSWER = re.compile(
    r"(?:^|(?<!there )\b(?:is|was|it's|(?:would|must|should) be|comes to) )(?:both )?(?:the )?[*_\"']*$"
)
_OPENS_ONE_LABEL = re.compile(r"\b(?:category|department|intent|topic)(?: is|:) (?:both )?[*_\"']*$")
_TWO_NAMES = re.compile(
    rf"(?<![\w'.-])(?P<first>{NAME})(?P<between>(?:,? and| as well as| &|[,;]) )(?P<article>the )?(?P<second>{NAME})"
)
_TWO_WORDS = re.compile(r"\b([\w-]{1,40})[*_\"']* and [*_\"']*([\w-]{1,40})\W{0,4}$")
_ENDS_A_FIRM = {"co", "company", "sons", "partners", "associates"}


def stands_for_one_answer(before: str, after: str) -> bool:
    """Says whether the words between these two parts are all that a sentence gives, as in "The capital is ..."."""
    return _OPENS_ONE_ANSWER.search(before[-40:].lower()) is not None and re.search(r"\w", after) is None


def is_one_of_two_names(written: str, phrase: str, task: str, acceptable: list[str]) -> bool:
    """`written` is the sentence with its letter case, and the others are folded."""
    sentence = DECORATION.sub("", written[-_LONGEST:])
    for pair in _TWO_NAMES.finditer(sentence):
        names = {plain_name(pair["first"]), plain_name(pair["second"])}
        before, after = sentence[: pair.start()], sentence[pair.end() :]
        if plain_name(phrase) not in names or len(names) == 1 or not stands_for_one_answer(before, after):
            continue
        [other] = names - {plain_name(phrase)}
        is_given = any(any(whole_word_spans(text, other)) for text in (task, *acceptable))
        is_a_name = not TITLE.search(other) and not OPENING_WORD.fullmatch(other)
        if is_a_name and not is_given and not _is_one_name(pair, names):
            return True
    return False


def _is_one_name(pair: re.Match[str], names: set[str]) -> bool:
    """These are each one name: "Paris, France", "Tiffany & Co" and "Bob Marley and the Wailers"."""
    if pair["between"] in (", ", "; ", " & "):
        return not are_cities(names)
    first_has_article = pair.string[: pair.end("first")].lower().endswith(f"the {plain_name(pair['first'])}")
    return bool(pair["article"] and not first_has_article) or plain_name(pair["second"]) in _ENDS_A_FIRM


def is_one_of_two_labels(written: str, phrase: str, task: str) -> bool:
    """A reply gives two labels in "The category is billing and technical", but not in "Sunny and warm"."""
    sentence = fold(written[-_LONGEST:])
    pair = _TWO_WORDS.search(sentence, max(len(sentence) - 100, 0))
    if pair is None or phrase not in pair.groups() or pair[1] == pair[2]:
        return False
    if _OPENS_ONE_LABEL.search(sentence[: pair.start()][-40:]):
        return True
    # A classifier prints its labels as they are, with no capital letter and no full stop.
    is_bare = written == f"{pair[1]} and {pair[2]}"
    return is_bare or (pair.start() == 0 and all(any(whole_word_spans(task, label)) for label in pair.groups()))
