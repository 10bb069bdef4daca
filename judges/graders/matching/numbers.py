"""Numbers in text, by exact value and with their units."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction

from judges.graders.matching import units
from judges.graders.matching.formulas import without_typesetting
from judges.graders.matching.units import MAGNITUDES, NUMBER_WORDS
from judges.graders.matching.wording import bare, fold

_CURRENCY = "[$€£¥₹₩]"
_LATEX_FRACTION = re.compile(r"(?:(?<=\d) ?)?\\frac\{ ?(-?[\d.]{1,50}) ?\} ?\{ ?([\d.]{1,50}) ?\}")
_POWER_OF_TEN = re.compile(r"(?<=\d) ?(?:[x×*·]|\\times|\\cdot) ?10\^[{(]?([-+]?\d{1,3})(?!\d)[})]?")
_MARKED_MINUS = re.compile(rf"(?<![\w*])-([*_`]{{1,3}})(?={_CURRENCY}?\d)")
_SIGN_IN_WORDS = re.compile(r"(^|\b(?:is|was|it's|of|to) )(?:negative|minus) (?=\d)")
_AND_A_HALF = re.compile(r"(?<![\d.,])(\d+) and a half\b")
# A token takes in all that is joined to its digits, so that 1.2.3, 3:45 and 2^3 are not read as their last part.
_TOKEN = re.compile(
    rf"(?P<minus>(?<![a-z\d)\]%-])-)?(?:(?P<currency>{_CURRENCY}|\b(?:usd|eur|gbp|jpy|inr|cad|aud|chf)) ?)?"
    r"(?P<late_minus>(?<=[$€£¥₹₩])-)?(?P<glued>[a-z])?(?P<whole>(?<![\d.,/])\d{1,50} (?=\d{1,50}/\d))?"
    r"(?P<digits>\d{1,3}(?: \d{3})+(?![\d/])(?:[.,]\d+)?"
    r"|(?:(?<![\w.])\.)?\d+(?:(?:[.,:/^]| / |\^-|\^\{-?|e[-+]?)\d+)*[\u00b2\u00b3\u00b9\u2070-\u207b]*)"
)
_DECIMAL = re.compile(r"(?:[1-9]\d{0,2}(?:[, ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|\d*)(?:\.\d+)?(?:e[-+]?\d{1,3})?")
_DECIMAL_COMMA = re.compile(r"(?:[1-9]\d{0,2}(?:[. ]\d{3})+|\d+),\d\d?|[1-9]\d{0,2}(?:\.\d{3}){2,}")
_SUFFIX = re.compile(
    rf"[*_]{{0,2}}[ -]?(?P<name>° ?[cf]\b|[a-zíóμ]+|[%°¢万만亿億円元원]|{_CURRENCY})(?P<rate>/[a-z]+|\^?[23²³]\b)?"
)
_ORDINAL = re.compile(r"(?:st|nd|rd|th)\b")
# What makes a number only a part of the value, as in √2, x^2, pi/2, -(5), 3π, 2x or 2 + 2.
_PART_BEFORE = re.compile(
    r"(?:[√∛^≠<≤≥±]|!=|[<>]=|\w >|\\sqrt|sqrt|\}\{|[\w)]/|[\d)]\*\*|(?<![\w)] )(?<![\w)])-\("
    r"|(?<!\w)(?<!\w )—|[\d)] ?[+×÷]|\d [-*x] )"
    r" ?[({]?$|[a-z]{2}-$"
)
_PART_AFTER = re.compile(
    rf" ?(?:π|\\pi|pi\b|√|\\sqrt|\^|(?:[+×÷]|\\times|\\cdot) ?[\d(])|/(?:pi\b|π|\\|√)"
    rf"| [-*x] {_CURRENCY}?\d+(?! ?[a-z\d])|[a-z]"
    r"|-\d+-\d"
)
_LONGEST = 1000


@dataclass(frozen=True)
class Amount:
    start: int
    end: int
    value: Fraction | None
    """Text that is not plainly one number has no value."""
    unit: units.Unit | None = None


def prepared(text: str) -> str:
    """The text in the form that `amounts` reads."""
    text = _MARKED_MINUS.sub(r"\1-", without_typesetting(fold(text)))
    if "negative " in text or "minus " in text:
        text = _SIGN_IN_WORDS.sub(r"\1-", text)
    text = _AND_A_HALF.sub(r"\1.5", text)
    return _LATEX_FRACTION.sub(_as_slash, _POWER_OF_TEN.sub(r"e\1", text))


def _as_slash(found: re.Match[str]) -> str:
    follows_digit = found.string[found.start() - 1 : found.start()].isdigit()
    return f" {found[1]}/{found[2]}" if follows_digit else f"{found[1]}/{found[2]}"


def amounts(text: str) -> list[Amount]:
    found: list[Amount] = []
    for amount in map(_amount, _TOKEN.finditer(text)):
        if found and amount.start < found[-1].end:
            continue
        if found and (total := _as_one(found[-1], amount, text)):
            found[-1] = total
        else:
            found.append(amount)
    return found


def _as_one(first: Amount, second: Amount, text: str) -> Amount | None:
    """Reads "2 hours and 30 minutes" as 2.5 hours."""
    if not (first.value and first.unit and second.value and second.unit):
        return None
    if first.unit.dimension != second.unit.dimension or first.unit.size <= second.unit.size:
        return None
    if text[first.end : second.start] not in (" ", ", ", " and "):
        return None
    return replace(first, end=second.end, value=first.value + second.value * second.unit.size / first.unit.size)


def _amount(token: re.Match[str]) -> Amount:
    text, start, end = token.string, token.start(), token.end()
    value, unit = _value(token), units.unit_named(token["currency"] or "")
    if token["currency"] == "$" and text.startswith("$", end):
        # These dollar signs enclose mathematics.
        return Amount(start, end + 1, value)
    magnitudes = units.MAGNITUDES | units.MONEY_MAGNITUDES if unit else units.MAGNITUDES
    while (suffix := _SUFFIX.match(text, end, end + 40)) and suffix["name"] in magnitudes and end - start < _LONGEST:
        if suffix[0] == " k":
            break
        end = suffix.end("name")
        if value is not None:
            value *= magnitudes[suffix["name"]]
    if suffix and (named := units.unit_named(suffix["name"].replace(" ", ""))):
        end, unit = suffix.end(), named
        if suffix["rate"]:
            name = suffix["name"] + suffix["rate"].replace("²", "2").replace("³", "3").lstrip("^")
            unit = units.unit_named(name) or units.Unit(name)
    elif ordinal := _ORDINAL.match(text, end):
        end = ordinal.end()
    if lead := _PART_BEFORE.search(text, max(start - 12, 0), start):
        start, value = lead.start(), None
    if trail := _PART_AFTER.match(text, end):
        end, value = trail.end(), None
    return Amount(start, end, value, unit)


def _value(token: re.Match[str]) -> Fraction | None:
    digits = token["digits"]
    if _DECIMAL_COMMA.fullmatch(digits):
        digits = digits.replace(".", "").replace(",", ".")
    parts = [part.strip() for part in digits.split("/")]
    if token["glued"] or len(token[0]) > _LONGEST or len(parts) > 2 or not all(map(_DECIMAL.fullmatch, parts)):
        return None
    value, *divisor = (Fraction(part.replace(",", "").replace(" ", "")) for part in parts)
    if divisor:
        if not divisor[0]:
            return None
        value /= divisor[0]
    if token["whole"] and value < 1:
        value += int(token["whole"])
    elif token["whole"]:
        return None
    return -value if token["minus"] or token["late_minus"] else value


def as_number(text: str) -> Fraction | None:
    """The value of text that is nothing but a number, perhaps with a currency or percent sign."""
    if len(text) >= _LONGEST:
        return None
    token = _TOKEN.fullmatch(prepared(bare(text)).removeprefix("+").rstrip(" %$€£¥₹₩"))
    if token is None or _DECIMAL_COMMA.fullmatch(token["digits"]) or re.search(r"\d \d", token["digits"]):
        # Without a unit or a sentence around them, "1,5" and "1 500" may be two numbers.
        return None
    return _value(token)


_NUMBER_WORD = "|".join(sorted(NUMBER_WORDS, key=len, reverse=True))
_SCALE = "hundred|thousand|million|billion"
_NUMBER_IN_WORDS = re.compile(
    rf"\b(?:minus |negative )?(?:{_NUMBER_WORD})"
    rf"(?:[ -](?:{_NUMBER_WORD})|(?: (?:{_SCALE}))(?: and(?= (?:{_NUMBER_WORD})\b))?){{0,20}}\b"
)
_PRONOUN_BEFORE = re.compile(r"\b(?:the|this|that|which|no|any|each|every|another|a \w+) $")
_NOT_A_COUNT_AFTER = re.compile(
    r" (?:of|can|could|might|must|may|should|moment)\b|[ -](?:half|halves|third|quarter|fifth)"
)


def with_digits(folded: str) -> str:
    return _NUMBER_IN_WORDS.sub(_as_digits, folded)


def _as_digits(phrase: re.Match[str]) -> str:
    text, start = phrase.string, phrase.start()
    if _NOT_A_COUNT_AFTER.match(text, phrase.end()):
        return phrase[0]
    if phrase[0] == "one" and _PRONOUN_BEFORE.search(text, max(start - 20, 0), start):
        return phrase[0]
    total = group = 0
    for word in re.split("[ -]", phrase[0]):
        if word == "hundred":
            group *= 100
        elif word in MAGNITUDES:
            total, group = total + group * MAGNITUDES[word], 0
        elif word in NUMBER_WORDS:
            if group % 10 or (group % 100 and NUMBER_WORDS[word] >= 10):
                # Words such as "nineteen eighty" and "one two" do not add up.
                return phrase[0]
            group += NUMBER_WORDS[word]
    sign = "-" if phrase[0].startswith(("minus", "negative")) else ""
    return f"{sign}{total + group}"
