"""Finds an answer that follows a label, such as "Answer:" or "the answer is"."""

import re
from collections import deque
from typing import NamedTuple

from judges.graders.matching import stance

_ANSWER = (
    "answer|respuesta|r[ée]ponse|antwort|resposta|risposta|antwoord|odpowiedź|odpověď|svar|vastaus|cevap|yanıt|jawaban"
    "|jawabannya|jibu|ответ|відповідь|απάντηση|đáp án|câu trả lời|คำตอบ|الإجابة|الجواب|پاسخ|תשובה|उत्तर|উত্তর"
    "|答案|回答|答え|正解|答|정답|답변|답"
)
_CHOICE = "(?:correct|right|best) (?:option|choice)"
_KEYWORD = re.compile(rf"{_ANSWER}|{_CHOICE}|####|actually|correction")
_AFTER_KEYWORD = re.compile(
    r"(?: (?:finale?|correcta|correcte|corretta|correta|akhir|here|to [^.\n]{1,100}?))?[*_]{0,3}"
    r"(?:(?: (?:is|would be|should be|must be|will be|es|est|ist|lautet|é|è|adalah|là|är|er|هي|هو)\b"
    r"|是|为|為|は|은|는|คือ)"
    r"[*_]{0,3} ?[:：]?| ?[:：=]| [-—](?= )|(?P<heading>(?= {0,9}\r?\n)))(?:[*_]{1,3}(?=\s))?"
)
_CORRECTION = re.compile(r"(?:,? (?:it is|it's|it should be|make that)|:)(?= )")
_NOT_THE_ANSWER = re.compile(
    r"(?:[a-zà-ÿ]|\b(?:wrong|incorrect|previous|earlier|original|initial|first|your|student's|example|sample|an"
    r"|this|that"
    r"|possible|common|another|each|(?:if|whether|suppose|assume|assuming)(?: that)?(?: the)?) )\Z"
)
_HEADING_BEFORE = re.compile(r"(?:^|\n)[#*_ ]*(?:final )?\Z")
# A label may head the working, or the sentence may talk about the answer without giving it.
_NOT_A_VALUE = re.compile(
    r"[*_ ]*(?:let'?s|let us|let me|to (?:solve|find|determine|calculate)|step \d|first,|we need|1\. \w|as follows"
    r"|(?:indeed )?(?:correct|consistent|based|reasonable|valid|verified|unique|given|derived|expressed|rounded)[ ,]"
    r"|in the form)"
)
_CLASS_LABEL = re.compile(
    r"^[*_#> -]{0,8}(?:(?:final|predicted|overall) )?(?:label|verdict|prediction|category|class|classification"
    r"|sentiment"
    r"|intent|decision|ans)[*_]{0,3} ?[:=](?:[*_]{1,3}(?=\s))?"
    r"|(?:^|(?<=[.!] ))the (?:category|label|intent) is:?(?= )",
    re.MULTILINE,
)
_LAST_LINE_LABEL = re.compile(
    r"[*_#> ]{0,8}(?:(?:so|thus|therefore),? )?(?:(?:the|my) )?(?:(?:final|correct) )?"
    r"(?:a(?=[*_]{0,3}:)|result|output|solution|response|conclusion|label|verdict|prediction)[*_]{0,3}(?: is:?(?= )"
    r"| ?[:=])"
    r"(?:[*_]{1,3}(?= ))?"
)
_BLOCK = re.compile(r"\s*(?:```[\w+-]*\r?\n(.*?)```|(?:\\\[|\$\$)(.*?)(?:\\\]|\$\$))", re.DOTALL)
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n")
_MOST_TRIED = 200


class Label(NamedTuple):
    start: int
    line: str
    block: str
    names_answer: bool
    """Whether the label says "answer". A word such as "result" also heads a step or a log line, and counts for less."""


def labelled(text: str) -> Label | None:
    # The dotted capital I is the one letter whose lower case is longer, which would shift every position.
    lower = text.replace("İ", "i").lower()
    for keyword in reversed(deque(_KEYWORD.finditer(lower), maxlen=_MOST_TRIED)):
        start = _value_start(lower, keyword)
        if start is not None and (label := _label(text, start, names_answer=True)):
            return label
    for found in deque(_CLASS_LABEL.finditer(lower), maxlen=1):
        return _label(text, found.end(), names_answer=False)
    if last := _LAST_LINE_LABEL.match(lower, lower.rstrip().rfind("\n") + 1):
        return _label(text, last.end(), names_answer=False)
    return None


def _value_start(lower: str, keyword: re.Match[str]) -> int | None:
    before, end = lower[max(keyword.start() - 100, 0) : keyword.start()], keyword.end()
    if keyword[0] == "####":
        # A worked solution ends with this mark and a number. Before words it is a Markdown heading.
        return end if re.match(r" ?-?\$?\d(?!\d*[.)] +[^\W\d])", lower[end : end + 30]) else None
    if keyword[0] in ("actually", "correction"):
        correction = _CORRECTION.match(lower, end)
        return correction.end() if correction else None
    after = _AFTER_KEYWORD.match(lower, end)
    if after is None or _NOT_THE_ANSWER.search(before) or stance.denies_what_follows(before):
        return None
    if after["heading"] is not None and not _HEADING_BEFORE.search(before):
        return None
    return after.end()


def _label(text: str, start: int, *, names_answer: bool) -> Label | None:
    if enclosed := _BLOCK.match(text, start, start + 20_000):
        content = (enclosed[1] or enclosed[2] or "").strip()
        return Label(start, content, content, names_answer) if content else None
    opening = text[start : start + 200].lstrip()
    if not opening or _NOT_A_VALUE.match(opening.lower()):
        return None
    rest = text[start:].lstrip()
    line, _, following = rest.partition("\n")
    line = line.rstrip()
    if line.endswith(":") and following.strip():
        # The line only introduces what follows it.
        rest = following.lstrip()
        line = rest.partition("\n")[0].rstrip()
    return Label(start, line, _PARAGRAPH_END.split(rest, maxsplit=1)[0], names_answer)
