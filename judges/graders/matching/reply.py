"""A reply as the kinds see it: the marked answer if there is one, else its prose."""

import re
from dataclasses import dataclass
from functools import cached_property

from judges.graders.matching import stance
from judges.graders.matching.marks import Mark
from judges.graders.matching.values import is_side_key, whole_value
from judges.graders.matching.wording import fold, plain, without_fences

# This begins with a line break, which is far faster to search for than the start of a line.
_LOG_LINE = re.compile(
    r"\n(?:\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,Z+]*\]? +\S|\[\d\d:\d\d:\d\d"
    r"|\[?(?:INFO|DEBUG|WARN|WARNING|TRACE)[\]: ]|\[(?:info|debug|warn|warning|log)\]).*"
)
_SIGN_OFF = re.compile(
    r"\n\n(?:Thanks|Thank you|Cheers|Sincerely|Best|(?:Best |Kind )?[Rr]egards)[,.!]?(?:\n.*){0,2}\Z"
)
_FOOTNOTE_OR_STRUCK_OUT = re.compile(r"(?<=[^\s\d(,=])\[\^?\d{1,2}\^?\]|~~[^~\n]{1,200}~~")
# An initial or a title does not end a sentence.
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Mt|Jr|vs)\.)(?<!\bMrs\.)(?<!^\d\.)(?<!^\d\d\.)[\"'*)]*\s+(?![a-z\d])"
    r"|(?<=[a-z]{4}[.!?])\s+|(?<=[。।])|\s*\n\s*",
    re.MULTILINE,
)
_REASON = re.compile(r"[, (]{1,3}(?:because|since|as(?= (?:it|the|this|we|there)\b)|which|whereas|while|porque|weil)\b")
_CONCLUDES = re.compile(
    r"\W*(?:so|thus|therefore|hence|overall|finally|actually|wait|no,|no wait|on (?:reflection"
    r"|second thought)|sorry, i mean"
    r"|in (?:conclusion|summary|short)|this means|that means)(?!\w)"
)
_SHORT_ITEM = re.compile(r"(?:[-*•]|\d[.)]) [^\s:]+(?: [^\s:]+)?")
_QUESTION_WORDS = {"what", "which", "when", "where", "whose", "many", "much", "does", "have", "that", "this", "were"}
_FENCED = re.compile(r"```[\w+-]*[ \t]*\r?\n(.*?)```", re.DOTALL)
_ENDS = 3000
"""Of long prose, this many characters are read at each end."""


@dataclass
class Reply:
    whole: str
    """All of the reply but its reasoning."""
    mark: Mark | None
    task: str
    longest_answer: int = 1000
    """The length of the longest acceptable answer. Text that is many times longer is not compared whole."""

    @property
    def text(self) -> str:
        return self.mark.text if self.mark else self.whole

    @cached_property
    def folded_task(self) -> str:
        return fold(self.task)

    @cached_property
    def prose(self) -> str:
        text = self.text.strip()
        if self.mark is None:
            text = _without_side_fields(_LOG_LINE.sub("", "\n" + text).strip() or text)
            if sign_off := _SIGN_OFF.search(text, max(len(text) - 100, 0)):
                text = text[: sign_off.start()]
        if len(text) > 2 * _ENDS:
            # A word that the cut goes through is left out, so that no part of it is read as a value.
            head, tail = text[:_ENDS].rsplit(maxsplit=1)[0], text[-_ENDS:].split(maxsplit=1)[-1]
            text = f"{head}\n{tail}"
        return _FOOTNOTE_OR_STRUCK_OUT.sub("", plain(without_fences(text))).strip()

    @cached_property
    def sentences(self) -> list[str]:
        return [sentence for sentence in _SENTENCE_END.split(self.prose) if sentence.strip()] or [""]

    @cached_property
    def folded_sentences(self) -> list[str]:
        return [fold(sentence) for sentence in self.sentences]

    @cached_property
    def statement(self) -> str:
        """The first sentence, less the reason that it gives. In a marked answer, this is the answer itself."""
        return without_reason(self.sentences[0])

    @cached_property
    def conclusion(self) -> int | None:
        """The position of the last sentence that begins as a conclusion or a correction does."""
        for position in range(len(self.sentences) - 1, 0, -1):
            if _CONCLUDES.match(self.folded_sentences[position]):
                return position
        return None

    @cached_property
    def bare_forms(self) -> list[str]:
        """The parts that may be the answer with nothing around it."""
        forms = [self.text]
        if self.mark and self.mark.block:
            forms.append(self.mark.block)
            if not self.objection(0):
                forms.append(self.sentences[0])
        elif self.mark is None and not self.objection(len(self.sentences) - 1):
            forms.append(self.prose.rpartition("\n")[2])
        return [form for form in dict.fromkeys(forms) if self.may_be_bare(form)]

    def may_be_bare(self, text: str) -> bool:
        return len(text) <= 20 * self.longest_answer + 300

    @cached_property
    def code_blocks(self) -> list[str]:
        return [block.strip() for block in _FENCED.findall(self.text[-100_000:])]

    @cached_property
    def opens_with_answer(self) -> bool:
        """Whether the first sentence takes up the words of the question, and does so at least as much as the last."""
        questions = re.findall(r"[^.!?]*\?", self.folded_task[-500:]) or re.split(r"[.!] ", self.folded_task)
        asked = set(re.findall(r"\w{4,}", questions[-1])) - _QUESTION_WORDS
        first, last = (len(asked & set(re.findall(r"\w{4,}", self.folded_sentences[end]))) for end in (0, -1))
        return 2 * first >= len(asked) > 0 and first >= last and not stance.refuses(self.folded_sentences[0])

    def objection(self, position: int) -> str | None:
        """Why the sentences around the one at `position` keep it from being the answer."""
        if self.declines_before(position):
            return stance.REFUSES
        if any(map(stance.retracts, self.folded_sentences[position + 1 : position + 2])):
            return stance.DENIES
        around = self.folded_sentences[max(position - 1, 0) : position + 2]
        if stance.guesses(self.folded_sentences[position]) and stance.guesses(" ".join(around)) > 1:
            return stance.HEDGES
        if (
            _SHORT_ITEM.fullmatch(self.sentences[position])
            and sum(1 for one in around if _SHORT_ITEM.fullmatch(one)) > 1
        ):
            return stance.HEDGES
        return None

    def declines_before(self, position: int) -> bool:
        """Whether the reply opens with a refusal that it has not taken back by the sentence at `position`."""
        if position == 0 or not stance.refuses(self.folded_sentences[0]):
            return False
        return stance.refuses(" ".join(self.folded_sentences[: position + 1]))


def without_reason(sentence: str) -> str:
    return _REASON.split(sentence, maxsplit=1)[0] or sentence


def _without_side_fields(text: str) -> str:
    body = without_fences(text).strip()
    if body.startswith("{") and (whole := whole_value(body)) and isinstance(whole[0], dict):
        simple = {key: value for key, value in whole[0].items() if not isinstance(value, dict | list)}
        return "; ".join(f"{key}: {value}" for key, value in simple.items() if not is_side_key(key))
    return text
