"""Signs that an endpoint dropped part of a prompt.

Ollama cuts a prompt that is longer than its context window, answers as usual, and reports the tokens that it kept.
Older releases keep a whole window, and newer ones half a window and a few tokens.
"""

import re
import string

# No context window is this small. Such a count is a placeholder, or leaves out what a cache held.
_FEWEST_TOKENS_KEPT = 256
_LEAST_SHARE_REPORTED = 0.7
_WINDOW_STEP = 1024
_MOST_TOKENS_ADDED = 3

_MARK = f"[{re.escape(string.punctuation)}]"
_LETTER = rf"[^\s\d{re.escape(string.punctuation)}]"
# Tokenizers split text at least into words, groups of digits and runs of punctuation. A mark may join the next word.
_PIECE = re.compile(rf"{_LETTER}{{1,16}}|\d{{1,3}}|{_MARK}+(?={_LETTER})(?P<joined>)|{_MARK}+")

PADDING = "\n\nThis line only measures the length of the prompt."


def fewest_tokens(prompt: str) -> int:
    """Estimates the prompt's tokens from below, without knowing the model's tokenizer."""
    return sum(1 for piece in _PIECE.finditer(prompt) if piece["joined"] is None)


def is_far_too_few(reported: int, prompt: str) -> bool:
    return _FEWEST_TOKENS_KEPT <= reported < _LEAST_SHARE_REPORTED * fewest_tokens(prompt)


def looks_like_a_window(reported: int, prompt: str) -> bool:
    """A small cut leaves a plausible count, but that count is the size of a window or of half a window."""
    return _WINDOW_STEP <= reported < len(prompt.encode()) and reported % _WINDOW_STEP <= _MOST_TOKENS_ADDED
