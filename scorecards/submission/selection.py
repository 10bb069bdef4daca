from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from django.db.models import QuerySet
from pydantic_core import from_json

from everdict.core.digests import text_digest
from everdict.datasets.names import id_of_case
from everdict.errors import BadRequest, Conflict, NotFound, listed
from everdict.models import Case, Entry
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
    failed = _tasks(card.dataset_cases.filter(pk__in=card.trials.filter(state__in=Trial.NOT_PASSED).values("case")))
    if not failed:
        raise BadRequest(f"No trial of {card.id} has failed, so there is nothing to run again.")
    # In another dataset the same id may well be another case.
    same_dataset = card.manifest.dataset.id == dataset.name
    tasks = _tasks(dataset.cases.all())
    found = {key for key, task in failed.items() if key in tasks and (same_dataset or tasks[key] == task)}
    if not found:
        raise BadRequest(f"The dataset {dataset} has none of the cases that failed in {card.id}, of {card.dataset}.")
    return found


def _tasks(cases: QuerySet[Case]) -> dict[str, str]:
    """Maps each case's id to a digest of its task."""
    rows = scan(cases, "key", "document", at_once=200)
    return {key: text_digest(from_json(document)["task"]) for _, key, document in rows}


def _require_tags(dataset: Entry, tags: set[str]) -> None:
    """A misspelt tag beside a right one would leave its cases out unnoticed."""
    unseen = set(tags)
    for _, document in scan(dataset.cases.all(), "document", at_once=200):
        unseen.difference_update(EvalCase.model_validate_json(document).tags)
        if not unseen:
            return
    if unseen:
        raise BadRequest(f"cases.tags: no case of the dataset {dataset} has the tag {listed(sorted(unseen))}.")
