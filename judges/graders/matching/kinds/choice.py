"""One or several lettered choices."""

import re
from dataclasses import dataclass
from typing import Self

from judges.graders.matching import stance
from judges.graders.matching.formulas import without_typesetting
from judges.graders.matching.kinds.base import Comparison, Kind
from judges.graders.matching.kinds.quantity import Quantity
from judges.graders.matching.kinds.text import asserted_in
from judges.graders.matching.question import Question
from judges.graders.matching.reply import Reply, without_reason
from judges.graders.matching.wording import bare, equals, fold

_LETTERS = re.compile(r"[(\[]?[A-Z][)\].]?(?:(?:, ?| and |, and | ?[&;] ?| )[(\[]?[A-Z][)\]]?)*")
_LETTER = re.compile(
    r"(?<![A-Za-z\d'/^_\\°-])[(\[]?([A-Za-z])(?![A-Za-z\d'+#*^_(=-]|\.[A-Za-z]| [=+<>])[)\]]?|(?<=[A-Z]/)([A-Z])\b"
)
_EMPHASIS = re.compile(r"\*\*|__|[`$\"{}]|(?<!\w)[*']|[*'](?!\w)(?<!\b[A-Z]\*)")
_NAMED = re.compile(r"\b(?:option|choice|letter|answer|opci[oó]n|opção)s? $|选项?$")
_CHOSEN = re.compile(
    r"(?:\b(?:is|be|are|it's|choose|pick|select|with|say|guess|think|either|both|not|es|est|ist|so|therefore"
    r"|thus),?|[:,是为は]) ?$"
)
_JOINED = re.compile(r"(?:[ ,&/;、和或]|\b(?:and|or|maybe|perhaps|possibly|y|et|und)\b)+")
# "A" and "I" are also words, unless the next word could not follow them as such.
_AS_A_WORD = re.compile(r" (?!(?:and|or|is|because|since|seems|looks|as)\b)\w")
_STARTS_WITH_LETTER = re.compile(r"[-* ]*(?:Option )?(?:[(\[][A-Za-z][)\]]|[A-Z](?:[).:]|$))")
_BULLET = re.compile(r" *(?:[-*•]|\d+\.) .*\([A-Z]\)")
_MOST_MENTIONS = 60


@dataclass
class Choice(Kind):
    name = "choice"

    letters: frozenset[str]
    question: Question

    @classmethod
    def recognise(cls, expected: str, question: Question) -> Self | None:
        text = expected.strip()
        if re.fullmatch(r"\([a-z]\)", text) or (len(text) == 1 and text.upper() in question.options):
            text = text.upper()
        if _LETTERS.fullmatch(text):
            letters = re.findall("[A-Z]", text)
            # Without options, several letters may be a sequence whose order matters.
            in_order = letters == sorted(set(letters)) and max(letters) <= "J"
            if len(letters) == 1 or (in_order and (question.options or "," in text)):
                return cls(frozenset(letters), question)
            return None
        if len(text) > 1 and list(text) == sorted(set(text)) and set(text) <= question.options.keys():
            return cls(frozenset(text), question)
        for letter, option in question.options.items():
            if re.fullmatch(rf"\(?{letter}[).:] +{re.escape(option)}", text):
                return cls(frozenset(letter), question)
        return None

    def compare(self, reply: Reply) -> Comparison:
        return self.by_letter(reply) or self._by_text(reply)

    def by_letter(self, reply: Reply) -> Comparison | None:
        for passage in _passages(reply):
            mentions = self._mentions(_EMPHASIS.sub("", without_typesetting(passage)).strip(), reply)
            chosen = {letter for letter, problem in mentions if problem in (None, stance.HEDGES)}
            problem = next((problem for letter, problem in mentions if problem and letter in self.letters), None)
            if mentions:
                passed = chosen == self.letters and problem is None
                if self.letters < chosen:
                    problem = stance.HEDGES
                return Comparison(passed, ", ".join(sorted(chosen)) or passage, problem)
        return None

    def _mentions(self, text: str, reply: Reply) -> list[tuple[str, str | None]]:
        """Each letter that stands for a choice, and why it is not the answer."""
        if len(self.letters) > 1 and re.fullmatch(r"[A-Z]{2,10}\.?", text):
            return [(letter, None) for letter in text.rstrip(".")]
        mentions: list[tuple[str, str | None]] = []
        end = 0
        for found in _LETTER.finditer(text):
            letter = (found[1] or found[2]).upper()
            joined = bool(mentions) and _JOINED.fullmatch(text, end, found.start()) is not None
            if found.start() < end or not self._stands_for_choice(found, joined=joined):
                continue
            end, named = self._option_after(text, found.end(), letter)
            line_start = text.rfind("\n", 0, found.start()) + 1
            line = text[line_start:].partition("\n")[0].lower()
            problem = stance.objection(line, found.start() - line_start, end - line_start, task=reply.folded_task)
            if named not in (None, letter):
                problem = f"The reply gives the letter {letter} with the text of {named}."
            mentions.append((letter, problem))
            if len(mentions) > _MOST_MENTIONS:
                return [(letter, stance.HEDGES) for letter, _ in mentions]
        return mentions

    def _stands_for_choice(self, found: re.Match[str], *, joined: bool) -> bool:
        letter, text = found[1] or found[2], found.string
        before = text[max(found.start() - 20, 0) : found.start()].lower().rpartition("\n")[2]
        if self.question.options and letter.upper() not in self.question.options:
            return False
        at_start = not before.strip("-#> ")
        if _NAMED.search(before) or (len(found[0]) == 3 and (at_start or letter.isupper())):
            return True
        if letter.islower():
            return ((at_start or joined) and not text[found.end() :].strip(". ")) or (at_start and found[0][-1] == ")")
        if found[0] in ("A", "I") and _AS_A_WORD.match(text, found.end()):
            return False
        if not self.question.options and text[found.end() :] == ".":
            # Without options, the letter may be a fact, as in "It is written in C."
            return True
        return at_start or joined or found[0][-1] == ")" or _CHOSEN.search(before) is not None

    def _option_after(self, text: str, end: int, letter: str) -> tuple[int, str | None]:
        """Where the text of an option ends that follows a letter, and whose text it is."""
        rest = text[end:].lstrip(" .:-")
        start = len(text) - len(rest)
        own = self.question.options.get(letter, "").strip()
        if own and rest.lower().startswith(own.lower()):
            return start + len(own), letter
        line = rest.partition("\n")[0]
        if line and not equals(line, own):
            for other, option in self.question.options.items():
                if equals(line, option):
                    return start + len(line), other
        return end, None

    def _by_text(self, reply: Reply) -> Comparison:
        options = {letter: text for letter, text in self.question.options.items() if fold(text)}
        chosen = {letter for letter, text in options.items() if equals(reply.prose, text)}
        if not chosen and (reply.mark or len(reply.sentences) <= 2):
            named = {letter: bare(text) for letter, text in options.items() if self._is_named(text, reply)}
            # "New York City" also names an option "York".
            chosen = {
                letter for letter, text in named.items() if not any(text in o and text != o for o in named.values())
            }
        return Comparison(chosen == self.letters, ", ".join(sorted(chosen)) or None)

    def _is_named(self, option: str, reply: Reply) -> bool:
        if quantity := Quantity.recognise(option, self.question):
            return quantity.compare(reply).passed
        return any(asserted_in(sentence, bare(option), reply.folded_task) for sentence in reply.folded_sentences[:2])


def _passages(reply: Reply) -> list[str]:
    """The parts of the reply in which to look for letters. The first that has any decides."""
    if reply.mark:
        listed = [line for line in reply.mark.block.splitlines()[:26] if _STARTS_WITH_LETTER.match(line)]
        is_list = len(listed) > 1 and listed[0] == reply.mark.text
        return ["\n".join(listed) if is_list else reply.statement]
    sentences = reply.sentences
    if reply.declines_before(len(sentences) - 1):
        return []
    listed = [line for line in reply.prose.splitlines() if _STARTS_WITH_LETTER.match(line) or _BULLET.match(line)]
    if len(listed) > 1 and reply.prose.endswith(listed[-1]):
        # The reply goes through the options, and has chosen only if it rules out the others.
        return ["\n".join(listed)]
    first, last = without_reason(sentences[0]), without_reason(sentences[-1])
    if reply.conclusion is not None:
        return [without_reason(sentences[reply.conclusion]), last, first]
    if len(listed) > 1:
        return [last]
    if len(sentences) == 1:
        return [first]
    return [first, last] if _STARTS_WITH_LETTER.match(first) else [f"{first}\n{last}"]
