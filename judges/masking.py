"""Keeps secrets out of what is stored."""

from itertools import groupby
from operator import itemgetter

from everdict.core.limits import DETAIL_CHARS
from everdict.core.masking import MASK, SecretMask, map_text
from everdict.core.text import clip, storable
from everdict.schemas.judgments import Judgment
from judges import limits

_SHORTEST_PIECE = 12


class Redactor(SecretMask):
    def mask_pieces(self, text: str) -> str:
        """For short text that a grader cut out of the answer, and so may hold only part of a secret."""
        hidden = [False] * len(text)
        for start in range(len(text) - _SHORTEST_PIECE + 1):
            if any(text[start : start + _SHORTEST_PIECE] in secret for secret in self._secrets):
                hidden[start : start + _SHORTEST_PIECE] = [True] * _SHORTEST_PIECE
        runs = groupby(zip(text, hidden, strict=True), itemgetter(1))
        return "".join(MASK if hide else "".join(character for character, _ in run) for hide, run in runs)

    def is_cut_from_secret(self, excerpt: str, text: str) -> bool:
        """Whether `excerpt`, however short, shows something of `text` that masking hides."""
        part = excerpt.casefold()
        return part in text.casefold() and part not in self.mask(text).casefold()

    def kept(self, text: str, most: int = DETAIL_CHARS) -> str:
        """Masked first, since a cut could leave half a secret that no longer matches."""
        return clip(storable(self.mask(text)), most)

    def storable(self, judgment: Judgment) -> Judgment:
        judgment.reply = judgment.reply and self.kept(judgment.reply, limits.KEPT_REPLY_CHARS)
        for score in judgment.scores:
            score.detail, score.label = map_text([score.detail, score.label], self.kept)
        for call in judgment.calls:
            call.error, call.model = map_text([call.error, call.model], self.kept)
        return judgment
