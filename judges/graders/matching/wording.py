"""When two pieces of text say the same thing."""

import re
import unicodedata
from collections.abc import Iterator

# Compatibility forms would turn 10² into 102 and 1½ into 11/2.
_KEEP_AS_IS = re.compile("([\u00b2\u00b3\u00b9\u2070-\u209c]+)")
_VULGAR_FRACTION = re.compile("(?<=[0-9])(?=[\u00bc-\u00be\u2150-\u215e])")
_LOOK_ALIKES = str.maketrans(
    dict.fromkeys("‘’‚‛", "'")
    | dict.fromkeys("“”„‟«»「」『』", '"')
    | dict.fromkeys("−‐‑‒–", "-")
    | {"⁄": "/"}
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff", "")
)
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_PAIRS = [(mark, mark) for mark in "\"'`*_$"] + [("\\boxed{", "}"), ("\\text{", "}"), ("\\(", "\\)"), ("\\[", "\\]")]
_LEAD = re.compile(r"> (?=[^\W\d]|[*_`\"'#])|#{1,6} |[¿¡]")
_SENTENCE_END = ".!?,;:。।"
_FENCE = re.compile(r"^[ \t]*(```|~~~)[\w+-]*[ \t]*\r?$", re.MULTILINE)
_MOST_LAYERS = 24
_YES = "yes true yep yeah sí sì oui ja sim да evet vrai wahr verdadero 是 是的 对 はい 네 예"
_NO = "no false nope non nein não nee нет hayır faux falsch falso 否 不是 不 いいえ 아니요 아니오"
YES_OR_NO = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
# Scripts that are written without spaces, or that join particles to a word, have no edges between words.
_SPACED = r"[^\W_\u0e00-\u0eff\u2e80-\u9fff\uac00-\ud7af]"
_CONTINUES_A_WORD = rf"(?={_SPACED})(?:(?<={_SPACED})|(?<={_SPACED}[_'-]))|(?=\d)(?:(?<=\d[.,/])|(?<=(?<!\w)[-.]))"
_WORD_GOES_ON = (
    rf"(?<={_SPACED})(?:(?:_|'(?!s\b))?{_SPACED}|[+#](?!\d)|[\u0300-\u036f\u0900-\u0dff])|(?<=\d)[.,/]\d|(?<=[+#])[+#]"
)


def plain(text: str) -> str:
    """The text in one Unicode form, without colour codes or invisible characters."""
    if "\x1b" in text:
        text = _COLOUR_CODE.sub("", text)
    if text.isascii():
        return text
    pieces = _KEEP_AS_IS.split(_VULGAR_FRACTION.sub(" ", text))
    pieces[::2] = [unicodedata.normalize("NFKC", piece) for piece in pieces[::2]]
    return "".join(pieces).translate(_LOOK_ALIKES)


def fold(text: str) -> str:
    """The text without its letter case, Unicode form or spacing."""
    return " ".join(unicodedata.normalize("NFC", plain(text).casefold()).lower().split())


def layers(folded: str, *, keep: str = "") -> Iterator[str]:
    """The text, and what is left after each wrapper comes off. Marks come off only in pairs, so A* is not A."""
    for _ in range(_MOST_LAYERS):
        yield folded
        inner = _unwrap(folded, keep).strip()
        if not inner or inner == folded:
            return
        folded = inner


def _unwrap(text: str, keep: str) -> str:
    if text[-1:] in _SENTENCE_END:
        return text[:-1]
    for opener, closer in _PAIRS:
        if opener != keep and text.startswith(opener) and text.endswith(closer):
            return text[len(opener) : -len(closer)]
    return text[lead.end() :] if (lead := _LEAD.match(text)) else text


def bare(expected: str) -> str:
    # In an expected answer, underscores are part of a name such as __init__.
    *_, innermost = layers(fold(expected), keep="_")
    return innermost


def without_fences(text: str) -> str:
    return _FENCE.sub("", text) if "```" in text or "~~~" in text else text


def equals(answer: str, expected: str) -> bool:
    wanted, text = bare(expected), without_fences(answer)
    # No wrapper is over ten characters, so the start of a long answer settles it, and the rest need not be folded.
    longest = len(wanted) + 10 * _MOST_LAYERS
    if len(text) > 4 * longest and len(fold(text[: 4 * longest].rpartition(" ")[0])) > longest:
        return False
    bullet = "" if "\n" in answer.strip() else "- "
    return wanted in layers(fold(text).removeprefix(bullet))


def whole_word_spans(folded: str, wanted: str) -> Iterator[tuple[int, int]]:
    """Where `wanted` stands as whole words: "C" is not in "C++", nor "7" in "-7" or "7.5"."""
    start = folded.find(wanted)
    while start >= 0:
        end = start + len(wanted)
        if has_word_edges(folded, start, end):
            yield start, end
        start = folded.find(wanted, start + 1)


def has_word_edges(text: str, start: int, end: int) -> bool:
    # These patterns are slow to compile, so that is left until one is needed.
    return not re.compile(_CONTINUES_A_WORD).match(text, start) and not re.compile(_WORD_GOES_ON).match(text, end)


def contains_words(answer: str, expected: str) -> bool:
    return any(whole_word_spans(fold(answer), bare(expected)))
