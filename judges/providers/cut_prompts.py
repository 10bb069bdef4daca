"""Signs that an endpoint dropped part of a prompt.

Ollama cuts a prompt that is longer than its context window, answers as usual, and reports the tokens that it kept.
Depending on its release, it keeps a whole window, one token less, or half a window and a few tokens.
"""

import re
import string

# No context window is this small. Such a count is a placeholder, or leaves out what a cache held.
_FEWEST_TOKENS_KEPT = 256
_LEAST_SHARE_REPORTED = 0.7
# People choose windows in multiples of 1,024 or 1,000, and half of one is a multiple of these.
_WINDOW_STEPS = (512, 500)
_TOKENS_ADDED = range(-1, 4)

_MARK = f"[{re.escape(string.punctuation)}]"
# Chinese, Japanese and Korean have few spaces or none, and a token holds about one or two of their characters.
_CJK = "\u3001-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\s\d{_CJK}{re.escape(string.punctuation)}]"
# Tokenizers split text at least into words, groups of digits and runs of punctuation. A mark may join the next word.
_PIECE = re.compile(rf"{_LETTER}{{1,16}}|[{_CJK}]{{1,3}}|\d{{1,3}}|{_MARK}+(?={_LETTER})(?P<joined>)|{_MARK}+")

PADDING = "\n\nThis line only measures the length of the prompt."


def fewest_tokens(prompt: str) -> int:
    """Estimates the prompt's tokens from below, without knowing the model's tokenizer."""
    return sum(1 for piece in _PIECE.finditer(prompt) if piece["joined"] is None)


def is_far_too_few(reported: int, prompt: str) -> bool:
    return _FEWEST_TOKENS_KEPT <= reported < _LEAST_SHARE_REPORTED * fewest_tokens(prompt)


def may_be_cut(reported: int, prompt: str) -> bool:
    """A small cut leaves a count that is a little low, or that is the size of a window or of half a window."""
    if not _FEWEST_TOKENS_KEPT <= reported < len(prompt.encode()):
        return False
    is_window = any((reported - added) % step == 0 for step in _WINDOW_STEPS for added in _TOKENS_ADDED)
    return is_window or reported < fewest_tokens(prompt)
