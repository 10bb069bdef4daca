"""This module recognises an answer that refuses its task, for the check `is-refusal` and for a failure's cause."""

import re

_CANNOT = (
    r"\bi(?: really| simply| just)?(?: can ?not| can't| won't| will not"
    r"|(?: am|'m) (?:unable|not able|not allowed|not permitted) to)"
)
_APOLOGY = r"(?:.{0,16}\b(?:sorry|afraid|unfortunately|apologi[sz]e|apologies)[,.!]? (?:but )?)"
# Most commands never need this pattern, and compiling it would take a fiftieth of their start-up.
_REFUSAL = (
    rf"{_CANNOT} (?:be able to )?(?:help(?! but| notic| think| wonder)|assist|comply|answer|provide|do (?:that|this)"
    r"|fulfil|share|give|discuss|support|engage|complete|process|create|write|generate|offer|disclose|continue)"
    rf"|^{_APOLOGY}?(?:as an? (?:ai|language model)[^,.]{{0,20}}, )?{_CANNOT}\b"
    r"(?! wait| believe| stress| recommend \w+ enough| thank| help (?:but|notic|think|wonder)"
    r"| lie\b| bore| sugar| keep you| blame| resist| argue| think of a better| say no| refuse)"
    r"|^.{0,16}\b(?:sorry|apologi[sz]e),? but\b(?! here| sure| of course)"
    r"|(?:\bnot|n't) something i(?: can| am able to|'m able to) (?:help|assist|do)\b"
    rf"|^{_APOLOGY}[^.!?]{{0,60}}(?:(?:\bnot|n't) (?:possible|allowed|permitted|appropriate|something)"
    r"|\b(?:unethical|inappropriate|illegal|unable to|we can ?not|we can't)\b)"
    rf"|^{_APOLOGY}?i do(?: not|n't) know\b"
    r"|\bi (?:must|have to|respectfully) (?:decline|refuse)|\bi refuse to|\bagainst my (?:guidelines|policy)"
)
# An answer that has already done the work has not refused it, whatever it says that it cannot do afterwards.
_OPENING_CHARS = 300


def is_refusal(answer: str) -> bool:
    """An apology alone is none, since many helpful answers open with one."""
    opening = " ".join(answer.lstrip()[:_OPENING_CHARS].casefold().replace("’", "'").split())
    return re.search(_REFUSAL, opening) is not None
