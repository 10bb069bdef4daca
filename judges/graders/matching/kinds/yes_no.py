"""Yes or no, and true or false."""

import re
from dataclasses import dataclass
from typing import Self

from judges.graders.matching import stance
from judges.graders.matching.kinds.base import Comparison, Kind, unless
from judges.graders.matching.question import Question
from judges.graders.matching.reply import Reply
from judges.graders.matching.wording import bare, fold

_YES = "yes true yep yeah sí sì oui ja sim да evet vrai wahr verdadero 是 是的 对 はい 네 예"
_NO = "no false nope non nein não nee нет hayır faux falsch falso 否 不是 不 いいえ 아니요 아니오"
_MEANING = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_WORD = "|".join(sorted(_MEANING, key=len, reverse=True))
# The word stands alone, so "No problem" and "no one" are not answers.
_ALONE = (
    rf"(?P<word>{_WORD})(?=[*_\"'`}}\])]*(?:$|[.,!;:。、\n]| ?[—(]| - | (?:because|since|it|you|we|i|they|that)\b))"
)
_OPENS = re.compile(
    rf"\W*(?:\\text\w*\{{)?(?:(?:so|thus|therefore|actually|wait|well|unfortunately|sorry),? \W*)?{_ALONE}"
)
_CLOSES = re.compile(
    rf"(?:\b(?:is|are|be|it's|that's|say|returns?|to)(?: not|n't| \w+ly)?|[:,]) \W*(?P<word>{_WORD})\W*$"
)
_BOTH = re.compile(rf"\b({_WORD})\W*(?:,|/|and|or|or maybe|maybe)\W*({_WORD})(?! \w)\b")


@dataclass
class YesNo(Kind):
    name = "yes or no"

    meaning: bool

    @classmethod
    def recognise(cls, expected: str, question: Question) -> Self | None:
        meaning = _MEANING.get(bare(expected))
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
        if len({_MEANING[found["word"]] for found in words}) > 1 or (both and _MEANING[both[1]] != _MEANING[both[2]]):
            problem = stance.HEDGES
        if re.match(r"\W*i (?:do not|don't) know", word.string[word.end("word") :]):
            problem = stance.REFUSES
        return unless(problem, _MEANING[word["word"]] == self.meaning, word["word"])
