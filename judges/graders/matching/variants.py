"""Other ways in which a reply may give an expected text."""

import re
from itertools import permutations

from judges.graders.matching.wording import bare

_REMARK = re.compile(r" \([a-z ]+\)$|, (?:who|which) .*")
_ASKS_FOR_ORDER = re.compile(r"order|sort|rank|sequence|respectively|first")
_MOST_ITEMS = 4


def variants(expected: str, task: str) -> list[str]:
    """The expected text, folded, and then the texts that say the same. `task` is folded."""
    wanted = bare(expected)
    found = [wanted]
    if remark := _REMARK.search(expected):
        found.append(bare(expected[: remark.start()]))
    if re.fullmatch(r"-?\d+(?:, ?-?\d+)+", wanted):
        found.append(re.sub(", ?", ", ", wanted))
        if not re.search(r", \d{3}", found[-1]):
            found.append(wanted.replace(" ", ""))
    if re.search(r"\d ?- ?\d+ [a-z]", wanted):
        found.append(re.sub(r"(?<=\d) ?- ?(?=\d)", " to ", wanted))
    if re.fullmatch(r"[a-z]+(?: [a-z]+){1,3}", wanted):
        found.append(wanted.replace(" ", "_"))
    items = re.split(r",? (?:and|&) |, ", wanted)
    # Commas alone may give a sequence, as sorted words do. A list with "and", or a list of names, is a set.
    is_set = len(items) > 2 and (" and " in wanted or expected.istitle())
    if is_set and len(items) <= _MOST_ITEMS and not _ASKS_FOR_ORDER.search(task):
        found += [", ".join(order) for order in permutations(items)]
    return [variant for variant in found if re.search(r"[^\W_]", variant)]


def other_number(phrase: str) -> str:
    """The plural of a singular, or the singular of a plural."""
    return phrase[:-1] if re.search(r"[a-z]{2}[^s]s$", phrase) else f"{phrase}s"
