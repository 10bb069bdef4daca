"""This module makes a graded result fit to store: secrets masked first, and only then long details shortened."""

from typing import Any

from everdict.core import limits
from everdict.core.masking import MASK, map_text
from everdict.core.text import clip
from everdict.schemas.base import Shape
from everdict.schemas.results import Evidence, Findings, RepoSnapshot
from everdict.schemas.scores import Score
from everdict.schemas.trace import final_answer
from judges.masking import Redactor

# These hold everdict's own words, which a short secret must not be able to corrupt.
_STRUCTURAL = {
    "kind",
    "role",
    "stream",
    "status",
    "reason",
    "stage",
    "fault",
    "code",
    "grader_id",
    "metric",
    "screenshot",
}


def _shorten(text: str) -> str:
    return clip(text, limits.DETAIL_CHARS)


class Masker(Redactor):
    def mask_unfinished(self, text: str) -> str:
        """This is for output that is still being written, and so may end in the middle of a secret."""
        text = self.mask(text)
        for secret in self._secrets:
            start = text.find(secret[0], max(len(text) - len(secret), 0))
            while start >= 0 and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1)
            text = text if start < 0 else text[:start] + MASK
        return text

    def masked_copy(self, snapshot: RepoSnapshot) -> RepoSnapshot:
        parts = {name: map_text(getattr(snapshot, name), self.mask) for name in ("diff", "changed_files", "problem")}
        return snapshot.model_copy(update=parts)

    def make_storable(self, findings: Findings, evidence: Evidence) -> None:
        if self._pattern:
            answer = final_answer(evidence.trace) or ""
            if self._pattern.search(answer):
                for score in findings.scores:
                    self._mask_excerpts(score, answer)
            if evidence.snapshot.kind == "repo":
                evidence.snapshot = self.masked_copy(evidence.snapshot)
            parts: list[Shape | None] = [*evidence.trace, *findings.scores, findings.failure, evidence.evidence]
            if evidence.snapshot.kind == "browser":
                parts.append(evidence.snapshot)
            for part in filter(None, parts):
                for name in type(part).model_fields.keys() - _STRUCTURAL:
                    setattr(part, name, map_text(getattr(part, name), self.mask))
        for score in findings.scores:
            score.detail = map_text(score.detail, _shorten)
            if self._pattern:
                score.detail, score.label, score.metric = map_text(
                    [score.detail, score.label, score.metric], self.mask_pieces
                )
        if findings.failure and findings.failure.log_tail:
            findings.failure.log_tail = findings.failure.log_tail[-limits.DETAIL_CHARS :]

    def _mask_excerpts(self, score: Score, answer: str) -> None:
        """A grader may take a few characters of a secret for the answer, as it does with the last number."""

        def masked(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: item if key == "expected" else masked(item) for key, item in value.items()}
            if isinstance(value, list):
                return [masked(item) for item in value]
            if isinstance(value, str) and self.is_cut_from_secret(value, answer):
                # An excerpt that holds the whole secret keeps the rest of its text.
                return self.mask(value) if self.mask(value) in self.mask(answer) else MASK
            return value

        score.detail, score.label = masked(score.detail), masked(score.label)
