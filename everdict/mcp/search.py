"""This module ranks tools by the words that a model describes its need with."""

import math
import re
from collections.abc import Mapping

# A model that has not read the manual uses the word on the left.
_OUR_WORDS = {
    "agent": "harness",
    "eval": "scorecard",
    "compare": "diff",
    "stop": "cancel",
    "remove": "delete",
    "cron": "schedule",
    "flaky": "flake",
    "import": "ingest",
    "show": "get",
    "add": "create",
    "spend": "usage",
    "spent": "usage",
    "dry": "plan",
}
_FILLERS = {"a", "an", "the", "of", "to", "for", "and", "or", "in", "on", "my", "i", "is", "it", "with", "how", "do"}
_NAME_WEIGHT = 3


def ranked(query: str, descriptions: Mapping[str, str]) -> list[str]:
    """Returns the names that match any word, best first. A rare word counts for more, and so does one in the name."""
    asked = _words(query)
    asked |= {ours for word, ours in _OUR_WORDS.items() if _singular(word) in asked}
    in_name = {name: _words(name) for name in descriptions}
    anywhere = {name: in_name[name] | _words(description) for name, description in descriptions.items()}
    scores: dict[str, float] = {}
    for word in sorted(asked):
        matching = [name for name in descriptions if word in anywhere[name]]
        for name in matching:
            weight = _NAME_WEIGHT if word in in_name[name] else 1
            scores[name] = scores.get(name, 0) + weight * math.log(1 + len(descriptions) / len(matching))
    return sorted(scores, key=lambda name: (name != query.strip(), -scores[name], len(in_name[name])))


def _words(text: str) -> set[str]:
    return {_singular(word) for word in re.findall(r"[a-z0-9]+", text.lower()) if word not in _FILLERS}


def _singular(word: str) -> str:
    return re.sub(r"(?<=ss)es$|(?<!s)s$", "", word)
