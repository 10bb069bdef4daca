"""Any other text: a name, a label, a list of words or a short fact, alone or inside a sentence."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice, permutations
from typing import Self

from judges.graders.matching import stance
from judges.graders.matching.formulas import without_typesetting
from judges.graders.matching.kinds.base import Comparison, Kind
from judges.graders.matching.name_lists import is_one_of_many_names
from judges.graders.matching.pairs import is_one_of_two_labels, is_one_of_two_names
from judges.graders.matching.question import Question, rivals
from judges.graders.matching.reply import Reply
from judges.graders.matching.stance import is_in_a_remark, is_one_of_many, lies_ahead, repeats_task
from judges.graders.matching.units import NUMBER_WORDS
from judges.graders.matching.wording import bare, equals, has_word_edges, whole_word_spans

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
_BARE_LINE = re.compile(r"[^\W\d_]+(?: [^\W\d_]+)?")
_PROGRESS = re.compile(
    r"(?:think|search|load|look|check|work|call|fetch|start|reason|process|analy[sz])ing\b", re.IGNORECASE
)
_NAME = re.compile(r"\b(?:is|was|are|were) (?:the |in |called )?[*\"']*([A-Z]\w+)(?: [A-Z]\w+)*[*\"']*[.,]")
_WORKING = re.compile(r"\b(?:let's|let me|step|first|clue|must be|that leaves|we know|we have)\b")
_ASIDE = re.compile(r", (?:while|whereas|near|next to) ")
_LEADS_ON = re.compile(r",? (?:so|therefore|thus|which means) ")
_LONGEST = 300
_OPENING_SENTENCES = 3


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


@dataclass
class Text(Kind):
    name = "text"

    expected: str
    question: Question

    @classmethod
    def recognise(cls, expected: str, question: Question) -> Self:
        return cls(expected, question)

    def compare(self, reply: Reply) -> Comparison:
        if _is_list_of_lines(reply) and _BARE_LINE.fullmatch(self.expected):
            return Comparison(False, reply.text, stance.HEDGES)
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
        if wants_one and is_one_of_many_names(reply.sentences[position], sentence[start:end], task):
            return stance.HEDGES
        if is_one_of_two_names(reply.sentences[position], sentence[start:end], task, self.question.bare_acceptable):
            return stance.GIVES_TWO
        # The words before a marked answer, such as "Category:", are not in its sentence.
        with_its_mark = reply.whole if reply.mark else reply.sentences[position]
        if wants_one and is_one_of_two_labels(with_its_mark, sentence[start:end], task):
            return stance.GIVES_TWO
        is_in_lower_case = self.expected.islower() or f" {sentence[start:end]}" in reply.sentences[position]
        is_label = len(self.question.acceptable) == 1 and is_in_lower_case
        if is_label and stance.is_one_of_many_labels(sentence, start, end, task):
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


def _is_list_of_lines(reply: Reply) -> bool:
    """Says whether the reply ends in three different names, each on its own line. The last is then no conclusion."""
    lines = {line.strip() for line in reply.prose[-_LONGEST:].splitlines()[-3:]}
    if any(_PROGRESS.match(line) for line in lines):
        return False
    return reply.mark is None and len(lines) == 3 and all(_BARE_LINE.fullmatch(line) for line in lines)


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
