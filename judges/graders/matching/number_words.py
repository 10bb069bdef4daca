"""Numbers that are written out in English."""

import re

from judges.graders.matching.units import MAGNITUDES, NUMBER_WORDS

_WORD = "|".join(sorted(NUMBER_WORDS, key=len, reverse=True))
_SCALE = "hundred|thousand|million|billion"
_PHRASE = re.compile(
    rf"\b(?:minus |negative )?(?:{_WORD})(?:[ -](?:{_WORD})|(?: (?:{_SCALE}))(?: and(?= (?:{_WORD})\b))?){{0,20}}\b"
)
_PRONOUN_BEFORE = re.compile(r"\b(?:the|this|that|which|no|any|each|every|another|a \w+) $")
_NOT_A_COUNT_AFTER = re.compile(
    r" (?:of|can|could|might|must|may|should|moment)\b|[ -](?:half|halves|third|quarter|fifth)"
)


def with_digits(folded: str) -> str:
    return _PHRASE.sub(_as_digits, folded)


def _as_digits(phrase: re.Match[str]) -> str:
    text, start = phrase.string, phrase.start()
    if _NOT_A_COUNT_AFTER.match(text, phrase.end()):
        return phrase[0]
    if phrase[0] == "one" and _PRONOUN_BEFORE.search(text, max(start - 20, 0), start):
        return phrase[0]
    total = group = 0
    for word in re.split("[ -]", phrase[0]):
        if word == "hundred":
            group *= 100
        elif word in MAGNITUDES:
            total, group = total + group * MAGNITUDES[word], 0
        elif word in NUMBER_WORDS:
            if group % 10 or (group % 100 and NUMBER_WORDS[word] >= 10):
                # Words such as "nineteen eighty" and "one two" do not add up.
                return phrase[0]
            group += NUMBER_WORDS[word]
    sign = "-" if phrase[0].startswith(("minus", "negative")) else ""
    return f"{sign}{total + group}"
