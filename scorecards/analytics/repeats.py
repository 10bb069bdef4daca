"""This module finds the cases of a dataset that ask the same thing. It needs no results."""

import unicodedata
from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import from_json

from everdict.core.text import as_text
from everdict.models import Case
from everdict.storage.paging import scan

# With the task, these make up what the agent is asked and what it works on.
_ALSO_ASKED = ("choices", "messages", "turns", "env", "image")


class RepeatedCases(NamedTuple):
    keys: list[int]
    conflicting: bool
    other_columns: list[str]


def _folded(value: Any) -> str:
    return " ".join(unicodedata.normalize("NFC", as_text(value)).casefold().split())


@lru_cache(maxsize=8)
def repeats_in(dataset_pk: int, digest: str) -> list[RepeatedCases]:
    """A version never changes, so the answer is kept. `digest` tells it from a deleted one that had the same key."""
    by_question: dict[int, list[int]] = defaultdict(list)
    by_whole_row: dict[tuple[int, int], list[int]] = defaultdict(list)
    for pk, document in scan(Case.objects.filter(dataset_id=dataset_pk), "document"):
        case = from_json(document)
        question = hash((_folded(case["task"]), *(_folded(case[part]) if part in case else "" for part in _ALSO_ASKED)))
        by_question[question].append(pk)
        by_whole_row[question, hash(frozenset(case.get("vars", {}).items()))].append(pk)
    # Where a few tasks serve many rows, the other columns hold the real question.
    columns_ask = 2 * len(by_question) < len(by_whole_row)
    groups = [keys for keys in (by_whole_row if columns_ask else by_question).values() if len(keys) > 1]
    return sorted(_compared(dataset_pk, groups), key=lambda found: (not found.conflicting, -len(found.keys)))


def _compared(dataset_pk: int, groups: list[list[int]]) -> list[RepeatedCases]:
    if not groups:
        return []
    first_of = {pk: keys[0] for keys in groups for pk in keys}
    firsts: dict[int, tuple[str, dict[str, int]]] = {}
    conflicting, columns = set[int](), defaultdict[int, set[str]](set)
    for pk, document in scan(Case.objects.filter(dataset_id=dataset_pk), "document"):
        if pk in first_of:
            case, first = from_json(document), first_of[pk]
            expected = _folded(case.get("expected"))
            values = {name: hash(value) for name, value in case.get("vars", {}).items()}
            first_expected, first_values = firsts.setdefault(first, (expected, values))
            if expected != first_expected:
                conflicting.add(first)
            columns[first].update(name for name, _ in values.items() ^ first_values.items())
    return [RepeatedCases(keys, keys[0] in conflicting, sorted(columns[keys[0]])) for keys in groups]
