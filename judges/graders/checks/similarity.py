"""How near the answer's wording is to a reference. Nearness in meaning needs a model, and so a judge."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from everdict.core.text import as_text
from everdict.errors import BadRequest
from everdict.schemas.base import Count, Text
from everdict.schemas.cases import EvalCase
from everdict.schemas.judges import Share
from everdict.schemas.scores import Score
from judges.graders.base import CannotMeasure, GradeContext
from judges.graders.checks.base import AnswerCheck

# Chinese, Japanese and Thai put no spaces between words, so each character counts as one.
_WORD = r"(?V1)[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+"
# The Penn Treebank's tokens: marks and the ends of contractions stand alone, and so does the last full stop.
_OWN_TOKEN = re.compile(
    r"""\.\.\.|--|[;@#$%&?!()\[\]{}<>"]|[:,](?!\d)|\.(?=[\])}>"']*$)|(?:n't|'(?:[smd]|ll|re|ve))\b"""
)
_LONGEST_BLEU_GRAM = 4
_NO_BLEU_OVERLAP = 1e-7
# Comparing two texts in order takes time in proportion to this product of their lengths.
_MOST_PAIRS = 10**10


def _words(text: str) -> list[str]:
    import regex

    return regex.findall(_WORD, unicodedata.normalize("NFKC", text).casefold())


def _shared_share(answer: list[str], reference: list[str]) -> float:
    """This is the F1 of the tokens, in any order."""
    shared = (Counter(answer) & Counter(reference)).total()
    return 2 * shared / (len(answer) + len(reference)) if shared else 0.0


def _word_overlap(answer: str, reference: str) -> float:
    return _shared_share(_words(answer), _words(reference))


def _rouge_1(answer: str, reference: str) -> float:
    return _shared_share(*(_OWN_TOKEN.sub(r" \g<0> ", text.lower()).split() for text in (answer, reference)))


def _rouge_l(answer: str, reference: str) -> float:
    from rapidfuzz.distance import LCSseq

    _require_comparable(answer, reference)
    words, wanted = _words(answer), _words(reference)
    in_order = LCSseq.similarity(words, wanted)
    return 2 * in_order / (len(words) + len(wanted)) if in_order else 0.0


def _bleu(answer: str, reference: str) -> float:
    words, wanted = answer.lower().split(), reference.lower().split()
    if not words:
        return 0.0
    logs = []
    for size in range(1, min(len(words), _LONGEST_BLEU_GRAM) + 1):
        grams = _grams(words, size)
        logs.append(math.log((grams & _grams(wanted, size)).total() / grams.total() or _NO_BLEU_OVERLAP))
    brevity_penalty = min(0.0, 1 - len(wanted) / len(words))
    return math.exp(brevity_penalty + sum(logs) / len(logs))


def _grams(words: list[str], size: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[start : start + size]) for start in range(len(words) - size + 1))


def _edits(answer: str, reference: str) -> int:
    from rapidfuzz.distance import Levenshtein

    _require_comparable(answer, reference)
    return Levenshtein.distance(answer, reference)


def _levenshtein(answer: str, reference: str) -> float:
    return 1 - _edits(answer, reference) / max(len(answer), len(reference))


def _require_comparable(answer: str, reference: str) -> None:
    if len(answer) * len(reference) > _MOST_PAIRS:
        raise CannotMeasure("unsupported", "The texts are too long to compare in order. Use the measure word-f1.")


_MEASURES: dict[str, Callable[[str, str], float]] = {
    "word-f1": _word_overlap,
    "rouge-1": _rouge_1,
    "rouge-l": _rouge_l,
    "bleu": _bleu,
    "levenshtein": _levenshtein,
}


class Similarity(AnswerCheck):
    kind = "similarity"
    default_metric = "similarity"

    measure: Literal["word-f1", "rouge-1", "rouge-l", "bleu", "levenshtein"] = "word-f1"
    reference: list[Text] | Text | None = Field(default=None, description="Default: the expected answer.")
    threshold: Share = 0.75
    max_edits: Count | None = Field(default=None, description="For levenshtein, in place of the threshold.")

    @model_validator(mode="before")
    @classmethod
    def _has_no_model(cls, config: Any) -> Any:
        if isinstance(config, dict) and "model" in config:
            raise ValueError(
                "a grader calls no model. For embeddings, write judges: [{builtin: similarity, model: ...}]"
            )
        return config

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if self.max_edits is not None and (self.measure != "levenshtein" or "threshold" in self.model_fields_set):
            raise ValueError("'maxEdits' goes with measure: levenshtein, in place of 'threshold'")
        return self

    def _references(self, case: EvalCase) -> list[str]:
        given = [self.reference] if isinstance(self.reference, str) else self.reference
        texts = map(as_text, case.acceptable_answers) if given is None else given
        return [text.strip() for text in texts if text.strip()]

    def check(self, case: EvalCase) -> None:
        if not self._references(case):
            raise BadRequest(f"similarity: the case {case.id!r} has no expected answer, and there is no 'reference'.")

    def grade_text(self, text: str, context: GradeContext) -> list[Score]:
        references = self._references(context.job.case)
        value, nearest = max((round(_MEASURES[self.measure](text, one), 10), one) for one in references)
        if self.max_edits is None:
            is_near = value >= self.threshold
            figures = f"Its similarity by {self.measure} is {value:.3g}, and the threshold is {self.threshold:g}."
        else:
            edits, nearest = min((_edits(text, one), one) for one in references)
            is_near = edits <= self.max_edits
            figures = f"It is {edits:,} edits away, and the limit is {self.max_edits:,}."
        passed = is_near != self.negated
        detail = {"expected": f"unlike {nearest}" if self.negated else nearest, "extracted": text}
        if not passed:
            detail["problem"] = figures
        if self.max_edits is not None:
            return self.pass_or_fail(passed, detail)
        # The metric is better when it is higher, whichever way the check goes.
        return self.measured(1 - value if self.negated else value, passed, detail)
