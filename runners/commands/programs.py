"""Which program a simple command really starts."""

import re

from runners.commands.scanner import Word

_KEYWORD = r"\w+=.*|[!{]|if|then|elif|else|do|while|until"
_WRAPPER = r"(?:.*/)?(?:time|exec|env|sudo|nohup|nice|timeout|xargs|xvfb-run|uv|poetry|pipenv|pdm|hatch|conda)|run"
_SKIPPED = re.compile(rf"{_KEYWORD}|{_WRAPPER}|-.*|\d[\d.]*[smhd]?", re.S)
_TAKES_A_VALUE = re.compile(r"-[upnsC]|--(?:with(?:-\w+)?|python|project|directory|extra|group|name|signal|user)")


def from_program(command: list[Word]) -> list[Word]:
    """Its words without the keywords, variables and wrappers, such as `timeout 60` or `uv run`, that lead up to it."""
    at = 0
    while at < len(command) and _SKIPPED.fullmatch(command[at].text):
        at += 2 if _TAKES_A_VALUE.fullmatch(command[at].text) else 1
    return command[at:]
