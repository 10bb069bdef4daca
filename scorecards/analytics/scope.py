"""This module chooses scorecards that can be compared, and accounts for all the others."""

from collections import defaultdict

from everdict.datasets import store as datasets
from everdict.errors import BadRequest
from everdict.registry import entries
from everdict.schemas.analytics import Cohort, Difference, LeftOut, Scope, ScopeQuery
from everdict.schemas.gate_records import Period
from everdict.workspaces.access import Caller
from scorecards.analytics.history import (
    Row,
    batches,
    is_judges_metric,
    load_rows,
    metric_names,
    require_harness,
    sift,
    with_cohorts,
)
from scorecards.models import Scorecard
from scorecards.scores.lookup import find_scorecard

_MOST_OTHERS = 10


def select(caller: Caller, query: ScopeQuery, metric: str | None = None) -> tuple[list[Row], Scope]:
    """Returns the rows of one cohort, newest first."""
    like = comparable_row(caller, query.like) if query.like else None
    if like and (query.dataset or like.dataset, query.dataset_version or like.dataset_version) != like.cohort[:2]:
        raise BadRequest(f"The scorecard {like.id} ran the dataset {like.dataset}@{like.dataset_version}.")
    dataset = like.dataset if like else query.dataset or _newest_dataset(caller, query)
    rows, left_out = sift(_matching(caller, dataset, query) if dataset else [])
    if like:
        like, *rows = with_cohorts([like, *rows], metric)
    else:
        rows = with_cohorts(rows, metric)
    cohorts = defaultdict(list)
    if query.harness and not rows:
        require_harness(caller, [query.harness])
    for row in rows:
        cohorts[row.cohort].append(row)
    newest = [members[0] for members in cohorts.values() if query.dataset_version in (None, members[0].dataset_version)]
    if is_judges_metric(metric):
        newest = [row for row in newest if metric in metric_names(cohorts[row.cohort])] or newest
    anchor = like or min(newest, key=lambda row: (not row.decides, row.subset), default=None)
    shown = cohorts.pop(anchor.cohort, []) if anchor else []
    for members in cohorts.values():
        left_out[_reason(members[0], anchor)] += len(members)
    return shown, Scope(
        dataset=dataset,
        shown=_cohort(shown, anchor) if shown else None,
        left_out=LeftOut(**left_out),
        others=[_cohort(members, anchor) for members in list(cohorts.values())[:_MOST_OTHERS]],
        metrics=metric_names(shown, measured=True),
    )


def comparable_row(caller: Caller, scorecard_id: str) -> Row:
    card = find_scorecard(caller, scorecard_id)
    rows, left_out = sift(load_rows(batches(caller, Period()).filter(pk=card.id)))
    if not rows:
        why = LeftOut(**left_out).in_words() or "a gate's extra trials"
        raise BadRequest(f"The scorecard {card.id} enters no trend or ranking. Left out: {why}.")
    return rows[0]


def differences(row: Row, other: Row) -> list[Difference]:
    if row.cohort[:2] != other.cohort[:2]:
        return ["datasetVersion"]
    found: list[Difference] = ["cases"] if row.cases_seal != other.cases_seal else []
    graded_alike = row.grading_seal == other.grading_seal or row.cohort[-1] == other.cohort[-1]
    return found if graded_alike else [*found, "grading"]


def _newest_dataset(caller: Caller, query: ScopeQuery) -> str | None:
    cards = batches(caller, query).filter(kind=Scorecard.Kind.SCORECARD, status="succeeded")
    cards = cards.filter(harness__name=query.harness) if query.harness else cards
    # The ids that everdict makes up, for traces that came with no dataset, start with an underscore.
    return cards.exclude(dataset__name__startswith="_").order_by("-pk").values_list("dataset__name", flat=True).first()


def _matching(caller: Caller, dataset: str, query: ScopeQuery) -> list[Row]:
    cards = batches(caller, query).filter(dataset__name=dataset)
    rows = load_rows(cards.filter(harness__name=query.harness) if query.harness else cards)
    if not rows and not batches(caller, Period()).filter(dataset__name=dataset).exists():
        # A misspelt id must not read as a dataset with no history.
        entries.versions(caller.workspace, datasets.KIND, dataset)
    return [
        row
        for row in rows
        if query.model in (None, row.model)
        and (not query.judge_model or query.judge_model in row.judge_models.split("\n"))
    ]


def _reason(row: Row, anchor: Row | None) -> str:
    if anchor is None or row.dataset_version != anchor.dataset_version:
        return "other_versions"
    if row.cases_seal != anchor.cases_seal:
        return "subsets" if row.subset else "other_cases"
    return "other_grading"


def _cohort(members: list[Row], anchor: Row | None) -> Cohort:
    row = members[0]
    return Cohort(
        like=row.id,
        dataset_version=row.dataset_version,
        cases=row.cases,
        subset=row.subset,
        scorecards=len(members),
        differs=differences(row, anchor) if anchor else ["datasetVersion"],
    )
