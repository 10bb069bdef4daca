"""Finds a phrase in a sentence, and tells whether it is whole there. All texts are folded."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, permutations

from judges.graders.matching.units import NUMBER_WORDS
from judges.graders.matching.wording import bare, has_word_edges, whole_word_spans

# Signs that change a name, as in C++, .NET, -7 and 50%, belong to their word. Other punctuation only separates.
_WORD = re.compile(r"(?:(?<![\w.])[.$€£-](?=\w))?\w+(?:[.,:/]\d\w*)*(?:[+#%]+|\*(?![*\w])(?<!\*\*)(?<=\b\w\*))?|[<>=]+")
_SKIPPED = {"the", "a", "an", "and"}
_FUNCTION_WORD = re.compile(
    r"\b(?:the|an?|is|are|was|were|be|been|it|its|this|that|of|in|on|at|to|by|for|from|with|as|has|have|had|i|you"
    r"|your|we"
    r"|they|he|she|will|would|and|but|so|because|not|yes|sure|please|\w+ly|maybe|perhaps|el|la|le|les|es|est|ist"
    r"|der|die|das|é|è)\b"
)
_CHANGES_THE_NAME = re.compile(
    r"\b(?:new|north|south|east|west|northern|southern|step|half|great|ex|vice|anti|semi|partially) $"
)
_TWO_NAMES = re.compile(r"(?:[A-Z]\w+,? )+and(?: [A-Z]\w+)+\.?")
_UNSPACED = re.compile("[\u0900-\u0eff\u2e80-\u9fff\uac00-\ud7af]")
_ROMAN = {"ii": "2", "iii": "3", "iv": "4", "vi": "6", "vii": "7", "viii": "8"}
_MOST_SPANS = 20
_MOST_INSERTED = 4


@lru_cache(maxsize=64)
def _words(text: str) -> list[tuple[str, int, int]]:
    found = [(_stem(word[0]), *word.span()) for word in _WORD.finditer(text)]
    return [word for word in found if word[0] not in _SKIPPED] or found


def _stem(word: str) -> str:
    """The word without its accents, and as digits if it is a number."""
    if word.isascii():
        return _ROMAN.get(word) or str(NUMBER_WORDS.get(word, word))
    return re.sub("(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", word))


def phrase_spans(sentence: str, phrase: str, *, is_name: bool = False) -> Iterator[tuple[int, int]]:
    """Where the phrase's words stand in order. Articles, accents and the punctuation between them may differ.

    A long name may have a few more words inside it, such as a subtitle.
    """
    if _UNSPACED.search(phrase) or _UNSPACED.search(sentence):
        return islice(whole_word_spans(sentence, phrase), _MOST_SPANS)
    return islice(_spans(sentence, phrase, _MOST_INSERTED if is_name else 0), _MOST_SPANS)


def _spans(sentence: str, phrase: str, spare: int) -> Iterator[tuple[int, int]]:
    wanted, words = [word for word, _, _ in _words(phrase)], _words(sentence)
    for first, (word, start, _) in enumerate(words):
        if word not in wanted[:1]:
            continue
        end = _end_of(wanted, words[first : first + 2 * len(wanted) + spare], sentence, spare)
        follows_elision = re.search(r"\b[ld]'$", sentence[max(start - 3, 0) : start])
        if end and (has_word_edges(sentence, start, end) or follows_elision):
            yield start, end


def _end_of(wanted: list[str], words: list[tuple[str, int, int]], sentence: str, spare: int) -> int | None:
    matched = 0
    for word, _, end in words:
        is_initial = len(word) == 1 and word.isalpha() and sentence.startswith(".", end)
        if word == wanted[matched]:
            matched += 1
            if matched == len(wanted):
                return end
        elif not is_initial:
            spare -= 1
            if spare < 0 or word in ("not", "no", "or", "t"):
                return None
    return None


def is_part_of_more(written: str, sentence: str, start: int, end: int, task: str) -> bool:
    """Whether the words around a phrase make it another answer: "West Virginia", "dark red" or a longer list.

    `written` is the sentence with its letter case.
    """
    before, phrase, after = sentence[:start], sentence[start:end], sentence[end:]
    if _CHANGES_THE_NAME.search(before[-20:]) or re.match(r"[-/.@]\w", after) or re.search(r"\w[/.@]$", before[-2:]):
        return True
    if re.fullmatch(r"[\d\W]+", phrase) and (
        re.search(r"\d[, ]+$", before[-5:]) or re.match(r"[, ]+(?:and )?-?\d", after)
    ):
        return True
    if phrase.count(",") >= 2 and (
        re.search(r"\w, $", before[-3:])
        or re.match(r", (?!(?:which|who|with|as|but|so|in|the|respectively)\b)\w|,? and \w+\W*$", after)
    ):
        return True
    # In a sentence, the other words say something about the phrase. In a bare answer, they are a part of it.
    around = re.split(r"[:(—]| - ", before)[-1] + " " + re.split(r"[(—:]| - ", after)[0]
    if _TWO_NAMES.fullmatch(written) and " and " not in phrase:
        return True
    if "@" in phrase or "://" in phrase:
        # The words beside an address are never a part of it.
        return False
    others = [word for word in re.findall(r"\w+", around) if word not in task]
    if not others or after.startswith("'s") or _FUNCTION_WORD.search(around) or not around.isascii():
        return False
    capitalised = all(word[0].isupper() for word in re.findall(r"[^\W\d]+", written)) and not written.isupper()
    if capitalised:
        return sentence.count(",") >= 2
    return len(others) < 3 or len(phrase.split()) > 2 or "," in around


_REMARK = re.compile(r" \([a-z ]+\)$|, (?:who|which) .*")
_ASKS_FOR_ORDER = re.compile(r"order|sort|rank|sequence|respectively|first")
_MOST_ITEMS = 4


def variants(expected: str, task: str) -> list[str]:
    """The expected text, folded, and then the texts that say the same. `task` is folded."""
    wanted = bare(expected)
    found = [wanted]
    if remark := _REMARK.search(expected):
        found.append(bare(expected[: remark.start()]))
    if re.fullmatch(r"-?\d+(?:, ?-?\d+)+", wanted):
        found.append(re.sub(", ?", ", ", wanted))
        if not re.search(r", \d{3}", found[-1]):
            found.append(wanted.replace(" ", ""))
    if re.search(r"\d ?- ?\d+ [a-z]", wanted):
        found.append(re.sub(r"(?<=\d) ?- ?(?=\d)", " to ", wanted))
    if re.fullmatch(r"[a-z]+(?: [a-z]+){1,3}", wanted):
        found.append(wanted.replace(" ", "_"))
    items = re.split(r",? (?:and|&) |, ", wanted)
    # Commas alone may give a sequence, as sorted words do. A list with "and", or a list of names, is a set.
    is_set = len(items) > 2 and (" and " in wanted or expected.istitle())
    if is_set and len(items) <= _MOST_ITEMS and not _ASKS_FOR_ORDER.search(task):
        found += [", ".join(order) for order in permutations(items)]
    return [variant for variant in found if re.search(r"[^\W_]", variant)]


def other_number(phrase: str) -> str:
    """The plural of a singular, or the singular of a plural."""
    return phrase[:-1] if re.search(r"[a-z]{2}[^s]s$", phrase) else f"{phrase}s"
