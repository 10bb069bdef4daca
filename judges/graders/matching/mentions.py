"""Ways in which a sentence mentions a phrase and does not give it as the answer. All texts are folded."""

import re

# A bare word with a remark after it is the answer, and the remark only explains it.
_REMARK_ON_A_WORD = re.compile(r"\W*(?P<word>[^\W\d]+)\W{0,2}(?: - | \()")
_OPENING_WORD = re.compile(
    r"yes|no|sure|ok|okay|easy|right|correct|well|note|done|thanks|hi|hello|good|great|understood|sorry|\w+ly"
)
_NOT_YET = re.compile(r"(?:(?P<promise>will|'ll) be|waiting to be|\b(?:once|until|before|as soon as)(?: \w+){1,3}) $")
_LIST_OF_WORDS = re.compile(r"\b(?P<first>[\w-]+), (?:[\w-]+, ){0,20}[\w-]+,? and [\w-]+")


def lies_ahead(before: str, task: str) -> bool:
    """A promise, as in "You will be refunded", answers most questions, but not one about a status."""
    ahead = _NOT_YET.search(before[-60:])
    return ahead is not None and (not ahead["promise"] or "status" in task)


def is_in_a_remark(sentence: str, start: int, end: int, task: str) -> bool:
    """A remark that is only the phrase may be another name for the word before it, as in "Bombay (Mumbai)"."""
    remark = _REMARK_ON_A_WORD.match(sentence)
    if remark is None or start < remark.end() or _OPENING_WORD.fullmatch(remark["word"]) or remark["word"] in task:
        return False
    return re.match(r" \w+ \w", sentence[end:]) is not None


def repeats_task(sentence: str, start: int, end: int, task: str) -> bool:
    """Whether the phrase stands in the task's question between the same two words."""
    question = re.split(r"[.!] ", task)[-1]
    before, after = sentence[:start].split()[-1:], sentence[end:].split()[:1]
    return bool(before and after) and f"{before[0]} {sentence[start:end]} {after[0].rstrip('.,')}" in question


def is_one_of_many(sentence: str, start: int, end: int, task: str) -> bool:
    """Whether the phrase is one word in a list of three or more."""
    if " " in sentence[start:end] or sentence[start:end] in task:
        return False
    return any(
        found.start() <= start and end <= found.end() and not _OPENING_WORD.fullmatch(found["first"])
        for found in _LIST_OF_WORDS.finditer(sentence, max(start - 200, 0), end + 200)
    )
