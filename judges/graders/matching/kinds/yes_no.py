"""Yes or no, and true or false."""

import re
from dataclasses import dataclass
from typing import Self

from judges.graders.matching import stance
from judges.graders.matching.kinds.base import Comparison, Kind, unless
from judges.graders.matching.question import Question
from judges.graders.matching.reply import Reply
from judges.graders.matching.wording import YES_OR_NO, bare, fold

_WORD = "|".join(sorted(YES_OR_NO, key=len, reverse=True))
# The word stands alone, so "No problem" and "no one" are not answers.
_ALONE = (
    rf"(?P<word>{_WORD})(?=[*_\"'`}}\])]*(?:$|[.,!;:。、\n]| ?[—(]| - | (?:because|since|it|you|we|i|they|that"
    r"|the|this|there|your)\b))"
)
_OPENS = re.compile(
    rf"\W*(?:\\text\w*\{{)?(?:(?:so|thus|therefore|actually|wait|well|unfortunately|sorry),? \W*)?{_ALONE}"
)
_CLOSES = re.compile(
    rf"(?:\b(?:is|are|be|it's|that's|say|returns?|to)(?: not|n't| \w+ly)?|[:,]) \W*(?P<word>{_WORD})\W*$"
)
_ONLY_ACKNOWLEDGES = re.compile(r"\W*(?:i|we) (?:understand|see|hear)\b.*\bbut\b")
_BOTH = re.compile(rf"\b({_WORD})\W*(?:,|/|and|or|or maybe|maybe)\W*({_WORD})(?! \w)\b")


@dataclass
class YesNo(Kind):
    name = "yes or no"

    meaning: bool

    @classmethod
    def recognise(cls, expected: str, question: Question) -> Self | None:
        meaning = YES_OR_NO.get(bare(expected))
        return None if meaning is None else cls(meaning)

    def compare(self, reply: Reply) -> Comparison:
        first, last = fold(reply.statement), reply.folded_sentences[-1]
        if reply.mark:
            said = [_OPENS.match(first) or _CLOSES.search(first)]
        elif reply.declines_before(len(reply.sentences) - 1):
            return Comparison(False, None, stance.REFUSES)
        elif reply.conclusion is not None and (closing := _OPENS.match(last) or _CLOSES.search(last)):
            said = [closing]
        elif _OPENS.match(first) or _OPENS.match(last):
            said = [_OPENS.match(first), _OPENS.match(last)]
        else:
            said = [_CLOSES.search(first), _CLOSES.search(last)]
        words = [found for found in said if found]
        if not words:
            return Comparison(False)
        word = words[-1]
        problem = stance.objection(word.string, *word.span("word"))
        both = _BOTH.search(word.string)
        if len({YES_OR_NO[found["word"]] for found in words}) > 1 or (
            both and YES_OR_NO[both[1]] != YES_OR_NO[both[2]]
        ):
            problem = stance.HEDGES
        rest = word.string[word.end("word") :]
        following = reply.folded_sentences[1:2] if word.string == first and not re.search(r"\w", rest) else []
        if any(map(stance.admits_ignorance, [rest, *following])):
            problem = stance.REFUSES
        if any(map(stance.retracts, following)) or _ONLY_ACKNOWLEDGES.match(rest):
            problem = stance.DENIES
        return unless(problem, YES_OR_NO[word["word"]] == self.meaning, word["word"])
