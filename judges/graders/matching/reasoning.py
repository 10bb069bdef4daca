"""Drops a model's reasoning from its reply."""

import re

_NAME = r"(?:think|thinking|thought|thoughts|reasoning|scratchpad|reflection)"
_TAG = re.compile(
    rf"<(?P<slash>/)?(?:\w{{1,12}}:)?{_NAME}(?: [^<>\n]{{0,80}})?>|\[(?P<bracket>/)?think\]|◁(?P<arrow>/)?think▷"
    r"|<\|(?:begin|(?P<end>end))_of_thought\|>"
    r"|<\|channel\|>(?:analysis|(?P<final>final))<\|message\|>",
    re.IGNORECASE,
)
_CLOSING_ANSWER = re.compile(r"<answer>[^<]*</answer>\s*\Z", re.IGNORECASE)


def names_reasoning(text: str) -> bool:
    """Whether a pattern or an expected answer spells out a reasoning tag, and so asks to see the reasoning."""
    return _TAG.search(text.replace("\\", "")) is not None


def without_reasoning(reply: str) -> str:
    kept: list[str] = []
    position, depth = 0, 0
    for tag in _TAG.finditer(reply):
        closes = tag.lastgroup is not None
        if not closes:
            if depth == 0:
                kept.append(reply[position : tag.start()])
            depth += 1
        elif depth == 0 or tag["final"]:
            # Some chat templates write the opening tag into the prompt, so all that came before is reasoning.
            kept.clear()
            depth = 0
        else:
            depth -= 1
        position = tag.end()
    rest = reply[position:]
    if depth == 0:
        kept.append(rest)
    elif answer := _CLOSING_ANSWER.search(rest):
        # The model forgot to close its reasoning, but it did finish with an answer.
        kept.append(answer[0])
    return "".join(kept)
