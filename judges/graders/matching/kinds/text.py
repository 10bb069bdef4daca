"""Any other text: a name, a label, a list of words or a short fact, alone or inside a sentence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from judges.graders.matching import stance
from judges.graders.matching.formulas import without_typesetting
from judges.graders.matching.kinds.base import Comparison, Kind
from judges.graders.matching.phrases import is_part_of_more, other_number, phrase_spans, variants
from judges.graders.matching.question import Question, rivals
from judges.graders.matching.reply import Reply
from judges.graders.matching.stance import is_in_a_remark, is_one_of_many, lies_ahead, repeats_task
from judges.graders.matching.wording import bare, equals

_BARE_LINE = re.compile(r"[^\W\d_]+(?: [^\W\d_]+)?")
_NAME = re.compile(r"\b(?:is|was|are|were) (?:the |in |called )?[*\"']*([A-Z]\w+)(?: [A-Z]\w+)*[*\"']*[.,]")
_WORKING = re.compile(r"\b(?:let's|let me|step|first|clue|must be|that leaves|we know|we have)\b")
_ASIDE = re.compile(r", (?:while|whereas|near|next to) ")
_LEADS_ON = re.compile(r",? (?:so|therefore|thus|which means) ")
_LONGEST = 300
_OPENING_SENTENCES = 3


@dataclass
class Text(Kind):
    name = "text"

    expected: str
    question: Question

    @classmethod
    def recognise(cls, expected: str, question: Question) -> Self:
        return cls(expected, question)

    def compare(self, reply: Reply) -> Comparison:
        for form in reply.bare_forms:
            if equals(form, self.expected) or (
                len(form) < _LONGEST and equals(without_typesetting(form), self.expected)
            ):
                return Comparison(True, form.strip())
        if len(self.expected) > _LONGEST:
            return Comparison(False)
        phrases = variants(self.expected, reply.folded_task)
        refused = Comparison(False)
        for position in _answering_sentences(reply, self.expected):
            for start, end in self._mentions(phrases, reply, position):
                problem = self._problem(reply, position, start, end)
                if problem is None:
                    return Comparison(True, reply.sentences[position])
                refused = Comparison(False, reply.sentences[position], problem)
                if problem in (stance.HEDGES, stance.REFUSES):
                    return refused
        return refused

    def _mentions(self, phrases: list[str], reply: Reply, position: int) -> Iterator[tuple[int, int]]:
        sentence = reply.folded_sentences[position]
        for phrase in phrases:
            yield from phrase_spans(sentence, phrase, is_name=self._is_name)
        # Grammar decides between singular and plural in a sentence, but Adams is not Adam.
        for phrase in map(other_number, phrases[:1]):
            if len(phrase) > 4 and f" {phrase}" in reply.sentences[position]:
                yield from phrase_spans(sentence, phrase)

    @cached_property
    def _is_name(self) -> bool:
        capitalised = re.findall(r"\b[A-Z][a-z]", self.expected)
        return len(capitalised) >= 3

    @cached_property
    def _is_participle(self) -> bool:
        return re.fullmatch(r"[a-z]{3,}ed", self.expected) is not None

    def _problem(self, reply: Reply, position: int, start: int, end: int) -> str | None:
        sentence, task = reply.folded_sentences[position], reply.folded_task
        if problem := reply.objection(position):
            return problem
        if problem := stance.objection(sentence, start, end, task=task, is_same=self._is_acceptable):
            return problem
        if is_part_of_more(reply.sentences[position], sentence, start, end, task):
            return "The expected text is only a part of the answer."
        others = rivals(sentence[start:end], task)
        for other in others - set(self.question.bare_acceptable):
            if asserted_in(sentence, other, task):
                return stance.HEDGES
            if position and asserted_in(reply.folded_sentences[0], other, task) and reply.conclusion is None:
                return stance.HEDGES
        if _ASIDE.search(sentence, 0, start) or (sentence[start:end] in task and _LEADS_ON.search(sentence, end)):
            return stance.DENIES
        if is_in_a_remark(sentence, start, end, task):
            return stance.DENIES
        if self._is_participle and lies_ahead(sentence[:start], task):
            return "The reply says that this has not happened yet."
        # "Packed and shipped" tells of steps, and a list may be of several acceptable answers.
        wants_one = len(self.question.acceptable) == 1 and not self._is_participle
        if wants_one and is_one_of_many(sentence, start, end, task):
            return stance.HEDGES
        if repeats_task(sentence, start, end, task):
            return "The reply only repeats these words from the task."
        return None

    def _is_acceptable(self, words: str) -> bool:
        """Whether the words beyond an "or" are another acceptable answer."""
        return any(answer in words for answer in self.question.bare_acceptable if len(answer) > 2)


def asserted_in(sentence: str, phrase: str, task: str) -> bool:
    """Whether a folded sentence gives the phrase as an answer, or as one of several."""
    return any(
        stance.objection(sentence, start, end, task=task) in (None, stance.HEDGES)
        for start, end in phrase_spans(sentence, phrase)
    )


def _answering_sentences(reply: Reply, expected: str) -> list[int]:
    """A reply answers where it concludes, or else where it begins or ends. The middle of a long one is its working."""
    sentences, last = reply.sentences, len(reply.sentences) - 1
    if reply.mark or last == 0:
        return [0]
    if reply.conclusion is not None:
        return list(range(reply.conclusion, min(reply.conclusion + 1, last) + 1))
    if _BARE_LINE.fullmatch(sentences[last]):
        return [last]
    names = [name.lower() for name in _NAME.findall(sentences[0])]
    if reply.opens_with_answer and expected[:1].isupper() and any(name not in reply.folded_task for name in names):
        # The first sentence has named its answer, so a later name is only background.
        return [0]
    if last > 1 and bare(expected) in reply.folded_task and _WORKING.search(" ".join(reply.folded_sentences)):
        # Working goes through the names that the task gives.
        return [last]
    return sorted({*range(min(_OPENING_SENTENCES, last)), last})
