from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from everdict.datasets.names import id_of_case
from everdict.errors import BadRequest, Conflict, NotFound, listed
from everdict.models import Entry
from everdict.schemas.cases import EvalCase
from everdict.schemas.submissions import CaseSelection
from everdict.storage.paging import scan
from scorecards.models import Scorecard, Trial


class SelectedCase(NamedTuple):
    pk: int
    digest: str
    grading_digest: str
    case: EvalCase


def select_cases(dataset: Entry, selection: CaseSelection) -> Iterator[SelectedCase]:
    """Keeps the dataset's order. An unknown id or an empty selection is an error, never a silently smaller run."""
    ids = None if selection.ids is None else set(selection.ids)
    if ids and selection.spot_check:
        ids = {id_of_case(dataset.cases.all(), name) for name in ids}
    if ids and (unknown := ids.difference(key for _, key in scan(dataset.cases.all(), "key"))):
        raise BadRequest(f"cases.ids: the dataset {dataset} has no case {listed(sorted(unknown))}.")
    if selection.failed_in:
        failed = _failed_cases(dataset, selection.failed_in)
        ids = failed if ids is None else ids & failed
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


def _failed_cases(dataset: Entry, scorecard_id: str) -> set[str]:
    """Returns the ids of the dataset's cases that have a trial which failed, or had no verdict, in that scorecard."""
    card = Scorecard.objects.filter(workspace_id=dataset.workspace_id, pk=scorecard_id).first()
    if card is None:
        raise NotFound(f"There is no scorecard {scorecard_id!r}, so its failures cannot be run.")
    if card.policy is None:
        raise Conflict(f"The verdicts of {card.id} are withheld, so its failures are unknown.")
    failed = dict(card.trials.filter(state__in=Trial.NOT_PASSED).values_list("case__key", "case__digest"))
    if not failed:
        raise BadRequest(f"No trial of {card.id} has failed, so there is nothing to run again.")
    # In another dataset the same id may well be another case.
    same_dataset = card.manifest.dataset.id == dataset.name
    rows = scan(dataset.cases.all(), "key", "digest")
    found = {key for _, key, digest in rows if key in failed and (same_dataset or failed[key] == digest)}
    if not found:
        raise BadRequest(f"The dataset {dataset} has none of the cases that failed in {card.id}, of {card.dataset}.")
    return found


def _require_tags(dataset: Entry, tags: set[str]) -> None:
    """A misspelt tag beside a right one would leave its cases out unnoticed."""
    unseen = set(tags)
    for _, document in scan(dataset.cases.all(), "document", at_once=200):
        unseen.difference_update(EvalCase.model_validate_json(document).tags)
        if not unseen:
            return
    if unseen:
        raise BadRequest(f"cases.tags: no case of the dataset {dataset} has the tag {listed(sorted(unseen))}.")
