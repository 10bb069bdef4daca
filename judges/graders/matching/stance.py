"""Whether a sentence asserts what it mentions. A refusal, a denial, a question and a hedge do not.

Every function takes text in lower case.
"""

import re
from collections.abc import Callable

REFUSES = "The reply declines to answer."
DENIES = "The reply mentions this, but does not assert it."
HEDGES = "The reply gives several answers."
GIVES_TWO = "The reply gives several answers in the place of one."
"""Unlike a hedge, this leaves another sentence free to give the one answer."""

_CANNOT = (
    r"\b(?:i|we)(?:'m| am|'re| are)?(?: \w+ly)? (?:can ?not|can't|could ?not|couldn't|won't|will not|unable to"
    r"|not able to|(?:was|were)(?: not|n't) able to|(?:was|were) unable to)(?: \w+ly)? "
)
# After "No,", these words make it no answer. "No, we can't give a refund" is one.
_IGNORANCE = re.compile(
    rf"\W*(?:(?:sorry|unfortunately|i'm sorry),? )?(?:{_CANNOT}(?:answer|determine|tell|say(?! that)|confirm"
    r"|verify|check|know|be sure|help with that)|i (?:do not|don't) (?:know|have (?:access|enough|that information))"
    r"|i(?:'m| am) not sure)"
)
_REFUSAL = re.compile(
    rf"{_CANNOT}(?:answer|determine|tell|say|find|provide|help|assist|confirm|verify|solve|give|know|comply"
    r"|look|access|share|be sure|decide)"
    r"|\b(?:do not|don't) (?:know|have (?:enough|any|that|the|access|sufficient))|\bno (?:idea|way to)|\bnot sure\b"
    r"|\b(?:not enough|insufficient|no) information|\b(?:cannot|can't) be (?:determined|answered)|\b(?:refuse"
    r"|decline) to"
    r"|\bimpossible to (?:say|tell|know|determine)|\bunable to (?:answer|determine|find)|\bunclear\b"
    r"|\btraceback \(most|^\W{0,2}\w{0,30}(?:error|exception)\b ?[:\d]"
    r"|\bno (?:lo )?sé|\bno puedo|\bne sais pas|\bne peux pas|\bweiss (?:es )?nicht|\bnão sei|\bnon lo so|не знаю"
    r"|не могу|\bno tengo informaci|\bkann (?:\w+ )?nicht (?:sagen|beantworten)|\bnão posso|\bnon posso"
    r"|不知道|无法|無法|わかりません|分かりません|모르겠"
)
_CONTRAST = re.compile(r"\b(?:but|however|though|pero|mais|aber|mas|но)\b|但|不过")
_NOT = (
    r"\b(?:not(?! only)|never|neither|nor|cannot|non|nicht|kein\w{0,2}|pas|não|niet|nie|не|ni|нет|bukan|değil"
    r"|tidak|inte|ikke|không|není|δεν"
    r"|no(?= (?:es|son|fue|era|está)\b))\b|n't\b"
)
_NEGATOR = re.compile(
    rf"{_NOT}|\bno(?= (?:\w+ )?$)|\bwithout(?= (?:\S+ ){{0,2}}\S*$)|\bnothing (?:to do with|has)\b"
    r"|\b(?:than|instead of|unlike|except|as opposed to|far from|rule[sd]? out"
    r"|no longer(?= (?:\w+ ){0,2}$)|unrelated to|avoid(?= $)"
    r"|anything but|eliminate|exclud(?:e|ing)|hardly"
    r"|free (?:of|from)|unable to|fail(?:ed|s)? to|yet to)\b|不是|不在|并非|没有|[不非]$"
)
_DOUBT = re.compile(
    r"(?:\bnot|n't|\bnever) (?:think|believe|say|true|mean|the case|certain|clear|seem)|\b(?:doubt|unlikely|whether"
    r"|wrong to)\b"
    r"|\b(?:many|some|most|people|you might|one might)(?: \w+){0,2} (?:think|believe|assume|say|guess)\b"
    r"|\b(?:mistaken(?:ly)?|wrongly|misconception|at first|initially|i thought|tempting|used to be|none of)\b"
    r"|\bno (?:results?|match(?:es)?|records?) (?:\w+ )?(?:found|for)\b"
    r"|\bi wish\b(?! you\b)|^no \w+ (?:is|are|was|were|ha(?:s|ve) been) $|\bconfuse[sd]? (?:\w+ )?with $"
    r"|\b(?:candidates|options|possibilities) (?:are|include)"
    r"|\b(?:wrong|incorrect) (?:answer|option|choice)s?(?: is| are|:)"
)
_CONDITION = re.compile(
    r"\b(?:if|although|suppose|assuming|unless)\b(?:(?! then |(?<!if) you(?: can| may| will|'ll) )[^,=])*$"
)
_CLAUSE_START = re.compile(
    r"[,;:(—、]|(?<!!)=| - |\b(?:but(?<!anything but)|and|then|because|so|sondern|sino|mais|(?:is|was|are"
    r"|were)(?! not|n't))\b|而是"
)
_ENDS_IN_NEGATION = re.compile(rf"(?:{_NOT})(?: be| equal to)?[ $*(\[\\]*$")
_CLOSERS = r"[*_\"'`$)\]]*"
_CALLED_WRONG = re.compile(
    rf"{_CLOSERS}(?:(?: is| was| are| would be|:| -)(?: \w+ly| also)? (?:wrong|incorrect|a distractor|ruled out|out\b"
    r"|the wrong|unrelated|a (?:common )?(?:wrong|mistake|typo))| ist es nicht"
    r"|\? no\b|[,. (-]+(?:no wait|wait,? no|just kidding|not really(?! \w))|,? but (?:actually|really"
    r"|in fact|overall|ultimately|(?:it|that)(?:'s| is) (?:not|wrong|actually|really))"
    r"|では(?:ない|ありません)|じゃ(?:ない|ありません)|[이가] 아[니닙]| değil| नहीं)"
)
_TAKEN_BACK = re.compile(
    r"(?:\bbut|;) (?:now|today|currently|otherwise|for you|(?:it|that) was wrong)\b|^ is (?:\w+ )?(?:mistaken|confused)"
    r"|^(?:: |=)(?:no|false|none|0)\W*(?:$|[,;])"
)
_LIKELIHOOD = re.compile(r"(?:: |=)(?:(?P<share>[01]\.\d+)|(?P<percent>\d{1,3}(?:\.\d+)?) ?%)(?=\W*(?:$|[,;]))")
_ASKS_WHAT_IS_OUT = re.compile(r"\b(?:which|what)\b[^.?!,]*(?:\b(?:not|no longer|avoid|fail(?:ed|s)?)\b|n't\b)")
_WITHDRAWN = re.compile(
    rf"{_CLOSERS}(?: \w+){{0,2}} (?:(?:is|was|has been) (?P<verb>denied|declined|rejected|refused|discontinued)\b"
    r"|(?:does not|doesn't|no longer) appl)"
)
_RETRACTS = re.compile(
    r"\W*(?:just kidding|scratch that|(?:that|this)(?:'s| is| was) (?:false|wrong|incorrect"
    r"|not (?:true|right|correct))\W*$"
    r"|or (?:maybe |perhaps )?\S+$)"
)
_SAID_NOT_TO = re.compile(
    rf"{_CLOSERS} (?:(?:is|was|are|were|does|would|could)(?: not(?! only)|n't)|cannot|can't|is no longer|ist nicht"
    rf"|n'est pas|no es)\b"
)
_OR = r"(?:\b(?:or|ou|oder|oppure|или|atau)\b|(?<= )o(?= )|或者?|还是|または|또는)"
_PERHAPS = r"(?:maybe|perhaps|possibly|alternatively|(?:it )?(?:could|might|may) (?:also )?be)"
_OTHER_BEFORE = re.compile(rf"(?P<other>[^,;:]*)[, (]*{_OR}(?: {_PERHAPS}| in| on| an?| the| even)*[ *_\"'`$(\[]*$")
_OTHER_AFTER = re.compile(
    rf"{_CLOSERS}(?:(?:, (?!not )[^ ,]+(?: [^ ,]+)?){{0,8}}[,. (]*{_OR}(?! (?:so|more|less|fewer)\b"
    rf"| (?:the )?\w+ of [^,]+, )"
    rf"|[,. (]+(?:(?:but|though|although) )?{_PERHAPS}(?<!may be)(?<!can be))(?P<other>.*)"
)
_GUESS = re.compile(r"\b(?:maybe|perhaps|possibly|could be|might be|quizás?|tal ?vez|vielleicht|peut-être)\b")
_ANOTHER_GUESS = re.compile(r"\bbut (?:it )?(?:could|might|may) also be \W*$")
_REACH = 200


def objection(
    text: str, start: int, end: int, *, task: str = "", is_same: Callable[[str], bool] = lambda other: False
) -> str | None:
    """Why the sentence `text` does not assert `text[start:end]`.

    `is_same` tells whether the words beyond an "or" are only the same answer again, as in "1/2 or 0.5".
    """
    before, after = text[max(start - _REACH, 0) : start], text[end : end + _REACH]
    asks_what_is_out = _ASKS_WHAT_IS_OUT.search(task) is not None
    if asks_what_is_out:
        before = before.removesuffix("avoid ")
    if refuses(before) or (after.startswith(":") and refuses(after)):
        return REFUSES
    if denies_what_follows(before) or _CONDITION.search(before) or _CALLED_WRONG.match(after):
        return DENIES
    if _TAKEN_BACK.search(after) or _is_given_low_odds(before, after):
        return DENIES
    withdrawn = _WITHDRAWN.match(after)
    if withdrawn and not asks_what_is_out and (withdrawn["verb"] or "appl") not in task:
        return DENIES
    # "Pluto is not a planet" does answer a task that asks which is not.
    if _SAID_NOT_TO.match(after) and not _NEGATOR.search(task):
        return DENIES
    if text.rstrip("*_\"' ").endswith("?") and not _CLAUSE_START.search(after):
        return DENIES
    if _ANOTHER_GUESS.search(before):
        return HEDGES
    for alternative in (_alternative_before(before), _OTHER_AFTER.match(after)):
        if alternative and not is_same(alternative["other"]):
            return HEDGES
    return HEDGES if guesses(before + after) > 1 else None


def _is_given_low_odds(before: str, after: str) -> bool:
    """In "billing: 0.45, shipping: 0.3", the likeliest label is the answer. Alone, a share needs to be a half."""
    own = _LIKELIHOOD.match(after)
    if own is None:
        return False
    rivals = [*_LIKELIHOOD.finditer(before), *_LIKELIHOOD.finditer(after, own.end())]
    if rivals:
        return _share(own) <= max(map(_share, rivals))
    return own["share"] is not None and _share(own) < 0.5


def _share(likelihood: re.Match[str]) -> float:
    return float(likelihood["share"] or float(likelihood["percent"]) / 100)


def retracts(sentence: str) -> bool:
    """Whether a sentence takes back the one before it."""
    return _RETRACTS.match(sentence) is not None


def calls_wrong(after: str) -> bool:
    return _CALLED_WRONG.match(after) is not None


def admits_ignorance(text: str) -> bool:
    return _IGNORANCE.match(text) is not None


def guesses(text: str) -> int:
    return len(_GUESS.findall(text))


def _alternative_before(before: str) -> re.Match[str] | None:
    near = before[-60:]
    return _OTHER_BEFORE.search(near) if re.search(_OR, near) else None


def refuses(text: str) -> bool:
    """Whether the text declines to answer, and does not go on to answer after all."""
    return _REFUSAL.search(_CONTRAST.split(text)[-1]) is not None


def denies_what_follows(before: str) -> bool:
    sentence = re.split(r"[.!?]\s|\n", before)[-1]
    if _DOUBT.search(_CONTRAST.split(sentence)[-1].rpartition(",")[2]):
        return True
    return _NEGATOR.search(_CLAUSE_START.split(sentence)[-1]) is not None


def ends_in_negation(before: str) -> bool:
    return _ENDS_IN_NEGATION.search(before) is not None


# A bare word with a remark after it is the answer, and the remark only explains it.
_REMARK_ON_A_WORD = re.compile(r"\W*(?P<word>[^\W\d]+)\W{0,2}(?: - | \()")
OPENING_WORD = re.compile(
    r"yes|no|sure|ok|okay|easy|right|correct|well|note|done|thanks|hi|hello|good|great|understood|sorry|\w+ly"
)
_NOT_YET = re.compile(r"(?:(?P<promise>will|'ll) be|waiting to be|\b(?:once|until|before|as soon as)(?: \w+){1,3}) $")
_LIST_OF_WORDS = re.compile(r"\b(?P<first>[\w-]+), (?:[\w-]+, ){0,20}[\w-]+,? and [\w-]+")
_OPENING_PHRASE = re.compile(
    r"(?:in|on|at|of|for|from|with|among|between|after|before|since|during|besides|unlike) "
    r"(?:(?!\b(?:i|it|we|is|are|was|were)\b).){1,150}, [*_]*"
)
_LIST_WITHOUT_AND = re.compile(r"\b(?P<first>[\w-]+), (?:[\w-]+, ){1,20}[\w-]+[.!]?$")


def follows_an_opening_phrase(before: str, after: str) -> bool:
    """In "For Spain and Italy, DHL delivers", the last comma ends an opening phrase, and "DHL" is in no list."""
    return _OPENING_PHRASE.fullmatch(before) is not None and re.match(r"[*_]* [a-z]", after[:5]) is not None


def lies_ahead(before: str, task: str) -> bool:
    """A promise, as in "You will be refunded", answers most questions, but not one about a status."""
    ahead = _NOT_YET.search(before[-60:])
    return ahead is not None and (not ahead["promise"] or "status" in task)


def is_in_a_remark(sentence: str, start: int, end: int, task: str) -> bool:
    """A remark that is only the phrase may be another name for the word before it, as in "Bombay (Mumbai)"."""
    remark = _REMARK_ON_A_WORD.match(sentence)
    if remark is None or start < remark.end() or OPENING_WORD.fullmatch(remark["word"]) or remark["word"] in task:
        return False
    return re.match(r" \w+ \w", sentence[end:]) is not None


def repeats_task(sentence: str, start: int, end: int, task: str) -> bool:
    """Whether the phrase stands in the task's question between the same two words."""
    question = re.split(r"[.!] ", task)[-1]
    before, after = sentence[:start].split()[-1:], sentence[end:].split()[:1]
    return bool(before and after) and f"{before[0]} {sentence[start:end]} {after[0].rstrip('.,')}" in question


def is_one_of_many(sentence: str, start: int, end: int, task: str) -> bool:
    """Whether the phrase is one word in a list of three or more."""
    return _is_listed(_LIST_OF_WORDS, sentence, start, end, task)


def is_one_of_many_labels(sentence: str, start: int, end: int, task: str) -> bool:
    """Whether the phrase is one word in a list with only commas, as in "billing, technical, shipping"."""
    return _is_listed(_LIST_WITHOUT_AND, sentence, start, end, task)


def _is_listed(form: re.Pattern[str], sentence: str, start: int, end: int, task: str) -> bool:
    if " " in sentence[start:end] or sentence[start:end] in task:
        return False
    return any(
        found.start() <= start and end <= found.end() and not OPENING_WORD.fullmatch(found["first"])
        for found in form.finditer(sentence, max(start - 200, 0), end + 200)
    )
