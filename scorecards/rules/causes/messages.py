"""This module finds what messages have in common, so that the ids, numbers and names in them split no group."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import pairwise
from statistics import median

GAP = "…"
Words = tuple[str, ...]

_MOST_WORDS, _MOST_CHARS = 30, 400
# Scripts without spaces are taken a character at a time, so that a number in a sentence masks only itself.
_UNSPACED = "\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
# A quotation is one word, also when it is so long that the message was cut before its closing mark.
_QUOTATION = r"""(?<!\w)'[^']*'(?!\w)|"[^"]*"|(?<!\w)(?:'[^']{200,}|"[^"]{200,})$"""
_WORD = re.compile(
    rf"""\s*(?:{_QUOTATION}|[{_UNSPACED}]"""
    rf"""|[^\s,;:=()\[\]{{}}{_UNSPACED}]+(?:://\S+)?|\S)"""
)
_DAYS_AND_MONTHS = "Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_IS_AN_ID = re.compile(rf"\d|://|\w@\w|^[a-f]{{6,}}$|^\W?/\S+/|^(?:{_DAYS_AND_MONTHS})$")
_IS_A_NAME = re.compile(r"""['"`]|[A-Z]|\S*[_/.-]\w""")
_IS_A_PLACE = re.compile(r"""['"`]?(?:[\w.-]+(?:/[\w.-]+)*/[\w-]+\.\w+|[a-z]+(?:[.-][a-z]+)+)['"`]?$""")
# What follows one of these is a state, as in "is read-only" and "was Cancelled".
_BEFORE_A_STATE = {"is", "are", "was", "were", "be", "been", "not", "status", "state"}
_WITHIN_A_NAME = {"van", "von", "der", "den", "de", "del", "da", "di", "dos", "la", "le", "al", "bin"}
_SEPARATORS = {",", ":", ";", "=", "(", ")", "[", "]", "{", "}"}
# This many messages that differ only in one place show that the place holds a value. Plain words need more proof.
_VARIANTS_OF_A_NAME, _VARIANTS_OF_A_WORD = 4, 8
_ROUNDS = 3
_RARE, _OPENING_WORDS = 3, 4
# A message with this many times the cases of those like it is a cause of its own.
_STANDS_OUT = 8
_VARIOUS = "messages that differ in each case"


def patterns_of(cases: Mapping[str, int]) -> dict[str, str]:
    """Takes the number of cases that have each message, and gives each message its pattern."""
    forms = {message: _without_ids(_split(message)) for message in cases}
    nameless = {form: _without_names(form) for form in forms.values()}
    variants = Counter(nameless.values())
    forms = {message: nameless[form] if variants[nameless[form]] > 1 else form for message, form in forms.items()}
    for _ in range(_ROUNDS):
        merged = _merges(_cases_by_form(forms, cases))
        if not merged:
            break
        forms = {message: merged.get(form, form) for message, form in forms.items()}
    openings = _shared_openings(_cases_by_form(forms, cases))
    forms = {message: openings.get(form, form) for message, form in forms.items()}
    unique = {form for form, count in _cases_by_form(forms, cases).items() if count == 1}
    various = unique if len(unique) >= _VARIANTS_OF_A_WORD else set()
    return {message: _VARIOUS if form in various else " ".join(form) for message, form in forms.items()}


def _without_names(form: Words) -> Words:
    """A host, a path or a proper name is a value by its shape, so two messages are enough to show that."""
    words: list[str] = []
    in_a_name = False
    for before, word in pairwise(("", *form)):
        if " " in word:
            word = f"{word[0]}{' '.join(_without_names(tuple(word[1:-1].split())))}{word[-1]}"
        # A capital also starts a sentence, and what follows a colon or a status code.
        is_proper = (_looks_proper(word) and (in_a_name or before.islower())) or (in_a_name and word in _WITHIN_A_NAME)
        in_a_name = before not in _BEFORE_A_STATE and (is_proper or bool(_IS_A_PLACE.match(word)))
        words.append(GAP if in_a_name else word)
    # A message that is only a name, such as a missing key, has nothing else to be known by.
    return _with_gaps_joined(words) if set(words) - {GAP} else form


def _looks_proper(word: str) -> bool:
    if "_" in word:
        return word.isidentifier() and word.islower()
    return word.removeprefix("Mc").istitle() and all(part.isalpha() for part in re.split("['’-]", word))


def _shared_openings(cases: Mapping[Words, int]) -> dict[Words, Words]:
    """A message may end in the task or the answer, and then only its first words are like those of others."""
    rare = [form for form, count in cases.items() if count <= _RARE and len(form) > _OPENING_WORDS]
    sharing = Counter(form[:_OPENING_WORDS] for form in rare)
    return {
        form: _with_gaps_joined([*form[:_OPENING_WORDS], GAP])
        for form in rare
        if sharing[form[:_OPENING_WORDS]] >= _VARIANTS_OF_A_NAME
    }


def _cases_by_form(forms: Mapping[str, Words], cases: Mapping[str, int]) -> Counter[Words]:
    counts = Counter[Words]()
    for message, form in forms.items():
        counts[form] += cases[message]
    return counts


def common_text(messages: Iterable[str], pattern: str) -> str:
    """Writes the messages as one. A number that all of them share, such as a status code, is kept."""
    if pattern == _VARIOUS:
        return pattern
    first, *others = map(_split, messages)
    kept = set(first).intersection(*others)
    text = "".join(word if word in kept else _blanked(word, pattern) for word in first)
    if GAP in text and pattern.find(GAP) == len(pattern) - 1:
        # What the ends of such messages share, they share by chance.
        text = text[: text.index(GAP) + 1]
    return re.sub(rf"{GAP}(?:[\s,:]*{GAP}|:\d\w*)+", GAP, text).strip()


def _blanked(spaced: str, pattern: str) -> str:
    word = spaced.lstrip()
    masked = _masked(word)
    fitting = (form for form in (masked, *_without_names((masked,))) if GAP in form and form in pattern)
    return spaced.removesuffix(word) + next(fitting, GAP)


def are_alike(pattern: str, other: str) -> bool:
    """One scorecard may have seen enough values to leave a gap where another still has the value itself."""
    return _covers(pattern, other) or _covers(other, pattern)


def _covers(pattern: str, other: str) -> bool:
    return fnmatchcase(other, re.sub(r"[*?\[]", r"[\g<0>]", pattern).replace(GAP, "*"))


def _split(message: str) -> list[str]:
    """Each word keeps the space before it."""
    return _WORD.findall(" ".join(message[:_MOST_CHARS].split()).rstrip("."))


def _without_ids(spaced: list[str]) -> Words:
    words: list[str] = []
    for word in map(str.lstrip, spaced):
        # "1 item" and "2 items" are the same message.
        is_counted = words[-1:] == [GAP] and len(word) > 3
        words.append(_masked(word).removesuffix("s") if is_counted else _masked(word))
    return _with_gaps_joined(words)[:_MOST_WORDS]


def _masked(word: str) -> str:
    """A quotation is one word, and may be a whole message with ids of its own."""
    if not _IS_AN_ID.search(word):
        return word
    if " " not in word:
        return GAP
    inner = _with_gaps_joined(map(_masked, word[1:-1].split()))
    return GAP if inner == (GAP,) else f"{word[0]}{' '.join(inner)}{word[-1]}"


def _with_gaps_joined(words: Iterable[str]) -> Words:
    """A list of values, a time or a name of several words is one gap."""
    joined: list[str] = []
    for word in words:
        if word == GAP and joined[-2:] in ([GAP, ","], [GAP, ":"]):
            joined.pop()
        elif word != GAP or joined[-1:] != [GAP]:
            joined.append(word)
    return tuple(joined)


def _merges(cases: Mapping[Words, int]) -> dict[Words, Words]:
    """Leaves out each form's rarest words, and then the next rarest, until it meets enough other forms."""
    if len(cases) < 2:
        return {}
    frequency = Counter(word for form in cases for word in set(form))
    options = {form: _shorter_forms(form, frequency) for form in cases}
    variants: dict[Words, list[Words]] = defaultdict(list)
    for form, shorter_forms in options.items():
        for shorter, _ in shorter_forms:
            variants[shorter].append(form)
    usual = {shorter: median(cases[form] for form in alike) for shorter, alike in variants.items()}
    unique = {shorter: sum(cases[form] == 1 for form in alike) for shorter, alike in variants.items()}
    merged = {}
    for form, shorter_forms in options.items():
        for shorter, only_names in shorter_forms:
            if cases[form] > _STANDS_OUT * usual[shorter]:
                break
            enough = len(variants[shorter]) >= (_VARIANTS_OF_A_NAME if only_names else _VARIANTS_OF_A_WORD)
            # A name that no other case has is that case's own value, however few such cases there are.
            own_value = only_names and cases[form] == 1
            if enough or (own_value and (shorter in cases or unique[shorter] > 1)):
                merged[form] = shorter
                break
    return merged


def _shorter_forms(form: Words, frequency: Counter[str]) -> list[tuple[Words, bool]]:
    """Each comes with whether all that it leaves out looks like a name or a quotation."""
    words = [word for word in form if word != GAP and word not in _SEPARATORS]
    found = []
    for level in sorted({frequency[word] for word in words})[:_ROUNDS]:
        rare = {word for word in words if frequency[word] <= level}
        kept = sum(word not in rare for word in words)
        only_quotations = all(word[0] in "'\"`" for word in rare)
        if not only_quotations and kept < max(2, len(words) / 3):
            break
        shorter = _with_gaps_joined(GAP if word in rare else word for word in form)
        # A sentence starts with a capital whether or not its first word is a name.
        only_names = only_quotations or (form[0] not in rare and all(map(_IS_A_NAME.match, rare)))
        found.append((shorter, only_names))
    return found
