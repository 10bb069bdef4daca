from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from everdict.errors import BadRequest, listed
from everdict.models import Entry
from everdict.schemas.cases import EvalCase
from everdict.schemas.submissions import CaseSelection
from everdict.storage.paging import scan


class SelectedCase(NamedTuple):
    pk: int
    digest: str
    grading_digest: str
    case: EvalCase


def select_cases(dataset: Entry, selection: CaseSelection) -> Iterator[SelectedCase]:
    """Keeps the dataset's order. An unknown id or an empty selection is an error, never a silently smaller run."""
    ids = None if selection.ids is None else set(selection.ids)
    if ids and (unknown := ids.difference(key for _, key in scan(dataset.cases.all(), "key"))):
        raise BadRequest(f"cases.ids: the dataset {dataset} has no case {listed(sorted(unknown))}.")
    rows = scan(dataset.cases.all(), "key", "digest", "grading_digest", "document", at_once=200)
    cases = (
        SelectedCase(pk, digest, grading_digest, EvalCase.model_validate_json(document))
        for pk, key, digest, grading_digest, document in rows
        if ids is None or key in ids
    )
    if selection.tags is not None:
        tags = set(selection.tags)
        _require_tags(dataset, tags)
        cases = (selected for selected in cases if not tags.isdisjoint(selected.case.tags))
    found = False
    for selected in islice(cases, selection.limit):
        found = True
        yield selected
    if not found:
        raise BadRequest(f"cases: no case of the dataset {dataset} matches {selection.to_json()}.")


def _require_tags(dataset: Entry, tags: set[str]) -> None:
    """A misspelt tag beside a right one would leave its cases out unnoticed."""
    unseen = set(tags)
    for _, document in scan(dataset.cases.all(), "document", at_once=200):
        unseen.difference_update(EvalCase.model_validate_json(document).tags)
        if not unseen:
            return
    if unseen:
        raise BadRequest(f"cases.tags: no case of the dataset {dataset} has the tag {listed(sorted(unseen))}.")
