"""Finds the answer that a reply marks as its answer."""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from judges.graders.matching import stance
from judges.graders.matching.formulas import closing_brace
from judges.graders.matching.values import answer_field

_TAG = re.compile(r"<(/?)(?:final[_ -]?)?answer>|<\|(?:begin|(end))_of_(?:box|solution)\|>", re.IGNORECASE)
_OTHER_TAG = re.compile(r"<(solution|result|output|label|final|verdict)>([^<]*)</\1>", re.IGNORECASE)
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BETWEEN_ANSWERS = re.compile(r"(?:[ ,$*]|\\[()\[\]]|\\q?quad|\\text\{|\}|\b(?:and|or|maybe|perhaps)\b|\b\w ?=)*")
_MOST_TRIED = 30
_LONGEST_BOX = 5000


class Mark(NamedTuple):
    rule: str
    text: str
    block: str = ""
    """After a label, `text` is one line, and this is the paragraph or the code block that it begins."""


class _Enclosed(NamedTuple):
    start: int
    end: int
    text: str


def marked_answer(reply: str, *, own_keys: frozenset[str] | None = None) -> Mark | None:
    """`own_keys` are the keys of an expected object, whose fields are parts of the answer and do not mark it."""
    outer = _outer_mark(reply, own_keys)
    if outer is None:
        return _inner_mark(reply)
    # A tag or a field may hold a sentence with a box or a label in it.
    return _inner_mark(outer.text) or outer


def _outer_mark(reply: str, own_keys: frozenset[str] | None) -> Mark | None:
    if "<" in reply and (tags := list(deque(_tags(reply), maxlen=_MOST_TRIED))):
        return Mark("tag", _with_neighbours(reply, tags))
    if "{" in reply and (field := answer_field(reply, own_keys)) is not None:
        return Mark("JSON field", field)
    return None


def _inner_mark(text: str) -> Mark | None:
    """The later of a box and a label counts, because a reply may correct itself."""
    boxes = list(_boxes(text))
    label = labelled(text)
    if boxes and (label is None or not label.names_answer or label.start < boxes[-1].end):
        return Mark("box", _with_neighbours(text, boxes))
    if label:
        return Mark("label", label.line, label.block)
    if "</" in text and (tags := deque(_OTHER_TAG.finditer(text), maxlen=1)):
        return Mark("tag", tags[0][2].strip())
    return None


def _tags(reply: str) -> Iterator[_Enclosed]:
    opened = None
    for tag in _TAG.finditer(reply):
        if not (tag[1] or tag[2]):
            opened = tag
        elif opened:
            yield _Enclosed(opened.start(), tag.end(), reply[opened.end() : tag.start()].strip())
            opened = None
    # A stop sequence often takes the closing tag. A tag in the middle of a line is more likely talk about the format.
    if opened and not reply[: opened.start()].rstrip(" ")[-1:].isalpha() and reply[opened.end() :].strip():
        yield _Enclosed(opened.start(), len(reply), reply[opened.end() :].strip())


def _boxes(text: str) -> Iterator[_Enclosed]:
    for box in deque(_BOX.finditer(text), maxlen=_MOST_TRIED):
        end = closing_brace(text, box.end(), _LONGEST_BOX)
        if end is not None and (content := text[box.end() : end].strip()):
            yield _Enclosed(box.start(), end + 1, content)


def _with_neighbours(text: str, marks: list[_Enclosed]) -> str:
    """The last mark, with what keeps it from being the one answer: a "not" before it, or other marks beside it."""
    first = marks[-1]
    answer = first.text
    for earlier in reversed(marks[:-1]):
        between = text[earlier.end : first.start]
        if earlier.end > first.start or not _BETWEEN_ANSWERS.fullmatch(between):
            break
        if earlier.text != first.text:
            joint = " or " if re.search("or|maybe|perhaps", between) else ", "
            answer = earlier.text + joint + answer
        first = earlier
    if stance.ends_in_negation(text[max(first.start - 30, 0) : first.start].lower()):
        return f"not {answer}"
    if stance.calls_wrong(text[marks[-1].end : marks[-1].end + 50].lower()):
        return f"not {answer}"
    return answer


_ANSWER = (
    "answer|respuesta|réponse|reponse|antwort|resposta|risposta|antwoord|odpowiedź|odpověď|svar|vastaus|cevap|yanıt"
    "|jawabannya|jawaban|jibu|ответ|відповідь|απάντηση|đáp án|câu trả lời|คำตอบ|الإجابة|الجواب|پاسخ|תשובה|उत्तर|উত্তর"
    "|答案|回答|答え|正解|答|정답|답변|답"
)
_CHOICE = "correct option|correct choice|right option|right choice|best option|best choice"
_KEYWORDS = f"{_ANSWER}|{_CHOICE}|####|actually|correction".split("|")
_AFTER_KEYWORD = re.compile(
    r"(?: (?:finale?|correcta|correcte|corretta|correta|akhir|here|to [^.\n]{1,100}?))?[*_]{0,3}"
    r"(?:(?: (?:is|would be|should be|must be|will be|es|est|ist|lautet|é|è|adalah|là|är|er|هي|هو)\b"
    r"|是|为|為|は|은|는|คือ)"
    r"[*_]{0,3} ?[:：]?| ?[:：=]| [-—](?= )|(?P<heading>(?= {0,9}\r?\n)))(?:[*_]{1,3}(?=\s))?"
)
_CORRECTION = re.compile(r"(?:,? (?:it is|it's|it should be|make that)|:)(?= )")
_IF = (
    "si|se|wenn|falls|als het|jika|kalau|seandainya|jeśli|jeżeli|pokud|hvis|jos|eğer|если|якщо|αν|nếu|إذا كانت?|اگر|אם"
)
_NOT_THE_ANSWER = re.compile(
    r"(?:[a-zà-ÿ]|\b(?:wrong|incorrect|previous|earlier|original|initial|first|your|student's|example|sample|an"
    r"|this|that"
    r"|possible|common|another|each|(?:if|whether|suppose|assume|assuming)(?: that)?(?: the)?"
    rf"|(?:{_IF})(?: (?:la|die|a))?) )\Z"
)
_HEADING_BEFORE = re.compile(r"(?:^|\n)[#*_ ]*(?:final )?\Z")
# A label may head the working, or the sentence may talk about the answer without giving it.
_NOT_A_VALUE = re.compile(
    r"[*_ ]*(?:let'?s|let us|let me|to (?:solve|find|determine|calculate)|step \d|first,|we need|1\. \w|as follows"
    r"|(?:indeed )?(?:correct|consistent|based|reasonable|valid|verified|unique|given|derived|expressed|rounded)[ ,]"
    r"|in the form)"
)
# Each of these begins with fixed text, which is far faster to search for than the start of a line.
_CLASS_LINE = re.compile(
    r"\n[*_#> -]{0,8}(?:(?:final|predicted|overall) )?(?:label|verdict|prediction|category|class|classification"
    r"|sentiment|intent|decision|ans)[*_]{0,3} ?[:=](?:[*_]{1,3}(?=\s))?"
)
_CLASS_SENTENCE = re.compile(r"the (?:(?<=\nthe )|(?<=[.!] the ))(?:category|label|intent) is:?(?= )")
_LAST_LINE_LABEL = re.compile(
    r"[*_#> ]{0,8}(?:(?:so|thus|therefore),? )?(?:(?:the|my) )?(?:(?:final|correct) )?"
    r"(?:a(?=[*_]{0,3}:)|result|output|solution|response|conclusion|label|verdict|prediction)[*_]{0,3}(?: is:?(?= )"
    r"| ?[:=])"
    r"(?:[*_]{1,3}(?= ))?"
)
_BLOCK = re.compile(r"\s*(?:```[\w+-]*\r?\n(.*?)```|(?:\\\[|\$\$)(.*?)(?:\\\]|\$\$))", re.DOTALL)
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n")
_MOST_LABELS = 200


class Label(NamedTuple):
    start: int
    line: str
    block: str
    names_answer: bool
    """Whether the label says "answer". A word such as "result" also heads a step or a log line, and counts for less."""


def labelled(text: str) -> Label | None:
    # The dotted capital I is the one letter whose lower case is longer, which would shift every position.
    lower = text.replace("İ", "i").lower()
    for keyword in reversed(_last_keywords(lower)):
        start = _value_start(lower, keyword)
        if start is not None and (label := _label(text, start, names_answer=True)):
            return label
    if start := _end_of_class_label(lower):
        return _label(text, start, names_answer=False)
    if last := _LAST_LINE_LABEL.match(lower, lower.rstrip().rfind("\n") + 1):
        return _label(text, last.end(), names_answer=False)
    return None


def _last_keywords(lower: str) -> deque[re.Match[str]]:
    # A pattern of every keyword is slow on long text, so the pattern holds only those that occur.
    present = [keyword for keyword in _KEYWORDS if keyword in lower]
    if not present:
        return deque()
    return deque(re.finditer("|".join(present), lower), maxlen=_MOST_LABELS)


def _end_of_class_label(lower: str) -> int | None:
    # The added line break lets the first line match as any other does, and it moves each position on by one.
    lines = "\n" + lower
    ends = (label.end() - 1 for pattern in (_CLASS_LINE, _CLASS_SENTENCE) for label in pattern.finditer(lines))
    return max(ends, default=None)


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
