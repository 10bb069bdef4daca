"""This module loads a workspace's scorecards as flat rows, and sets aside those that no rate may include."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, time
from typing import Any, NamedTuple

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast
from pydantic_core import from_json

from everdict.core.metric_names import metric_label, stored_metric
from everdict.errors import BadRequest, NotFound, suggest
from everdict.schemas.gate_records import Period
from everdict.schemas.scorecards import UNSETTLED
from everdict.schemas.summaries import Rollup
from everdict.workspaces.access import Caller
from scorecards.models import Scorecard
from scorecards.scores.synopses import Reading, outline

STAMP = Cast("policy_stamp", TextField())


class Row(NamedTuple):
    id: str
    kind: str
    status: str
    created_at: datetime
    owner: str
    cases: int
    requested: int
    matrix_id: str | None
    dataset: str
    dataset_version: str
    harness: str
    harness_version: str
    stamp: str
    reused_runs: int
    cases_seal: str
    grading_seal: str
    verdict_seal: str | None
    agent_seal: str
    subset: bool
    decides: bool
    biased: bool
    inherits_from: str | None
    model: str | None
    judge_models: str
    pinned_image: str | None
    runtime: str | None
    source: str
    repo: str | None
    passed: int
    failed: int
    infra_failed: int
    low: float | None
    high: float | None
    k: int | None
    pass_hat_k: float | None
    usd: float
    priced: int
    metrics: str
    # Only a query that splits scorecards into slices, or that asks for latency, fills these.
    slice: str | None = None
    latency_ms: float | None = None
    timed: int = 0

    @property
    def cohort(self) -> tuple[str, str, str, str]:
        """Scorecards can be compared only if this is the same."""
        return self.dataset, self.dataset_version, self.cases_seal, self.verdict_seal or self.grading_seal

    @property
    def agent(self) -> tuple[str, str, str, str | None]:
        return self.harness, self.harness_version, self.agent_seal, self.model

    def reading(self, metric: str | None) -> Reading:
        if self.status in UNSETTLED and self.metrics == "{}":
            return Reading()
        if metric:
            metrics = from_json(self.metrics)
            stored = metrics.get(stored_metric(metric, metrics))
            # With no metric at all, no trial got as far as its graders.
            errors = 0 if metrics else self.requested
            return Reading(*stored) if stored else Reading(errors=errors)
        verdicts = self.passed + self.failed
        rate = self.passed / verdicts if verdicts else None
        errors = self.requested - verdicts if self.decides else self.infra_failed
        return Reading(verdicts, errors, None, rate, self.low, self.high, "higher_is_better")


_OWN = ("id", "kind", "status", "created_at", "created_by", "case_count", "requested", "matrix_id")
_OWN_COLUMNS = (*_OWN, "dataset__name", "dataset__version", "harness__name", "harness__version", STAMP, "reused_runs")
_IN_SYNOPSIS = Row._fields[len(_OWN_COLUMNS) : -len(Row._field_defaults)]


def batches(caller: Caller, period: Period) -> QuerySet[Scorecard]:
    """Days are those of UTC. A single run and a gate's extra trials are no batches."""
    cards = Scorecard.objects.filter(
        workspace_id=caller.workspace, kind__in=[Scorecard.Kind.SCORECARD, Scorecard.Kind.EXPERIMENT]
    )
    if period.start and period.end and period.start > period.end:
        raise BadRequest(f"The period ends ({period.end}) before it starts ({period.start}).")
    if period.start:
        cards = cards.filter(created_at__gte=datetime.combine(period.start, time.min, UTC))
    if period.end:
        cards = cards.filter(created_at__lte=datetime.combine(period.end, time.max, UTC))
    return cards


def require_harness(caller: Caller, names: list[str]) -> None:
    """A misspelt id must not read as a harness with no history."""
    cards = Scorecard.objects.filter(workspace_id=caller.workspace)
    if not cards.filter(harness__name__in=names).exists():
        known = cards.order_by("harness__name").values_list("harness__name", flat=True).distinct()[:1000]
        raise NotFound(f"No scorecard has the harness {names[0][:100]!r}. {suggest(names[0], known)}")


def load_rows(cards: QuerySet[Scorecard]) -> list[Row]:
    """Returns them newest first."""
    stored: list[Any] = list(cards.values_list(*_OWN_COLUMNS, *(f"synopsis__{name}" for name in _IN_SYNOPSIS)))
    unsettled = Scorecard.objects.filter(pk__in=[row[0] for row in stored if row[-1] is None])
    outlines = {card.id: outline(card, Rollup()) for card in unsettled}
    rows = [
        Row(*row[: len(_OWN_COLUMNS)], *(getattr(outlines[row[0]], name) for name in _IN_SYNOPSIS))
        if row[-1] is None
        else Row(*row)
        for row in stored
        if row[-1] is not None or row[0] in outlines
    ]
    return sorted(rows, key=lambda row: (row.created_at, row.id), reverse=True)


def unresolvable_stamps(examples: dict[str, str]) -> set[str]:
    """`examples` holds one scorecard's id for each stamp."""
    cards = Scorecard.objects.filter(pk__in=examples.values()).only("policy_stamp", "manifest")
    resolved = {card.id for card in cards if card.policy}
    return {stamp for stamp, pk in examples.items() if pk not in resolved}


def sift(rows: list[Row], *, incomplete: bool = False) -> tuple[list[Row], Counter[str]]:
    """Returns the rows that a rate may include, and how many were left out for each of the reasons in `LeftOut`."""
    unresolvable = unresolvable_stamps({row.stamp: row.id for row in rows})
    sources = {row.id: row.inherits_from for row in rows if row.inherits_from}
    kept, left_out, families = [], Counter[str](), set[str]()
    for row in rows:
        # Retries share the results that they inherit, so only the newest of a family counts.
        family = row.id
        while family in sources:
            family = sources[family]
        if row.kind == Scorecard.Kind.EXPERIMENT:
            left_out["experiments"] += 1
        elif row.status != "succeeded" and not incomplete:
            left_out["incomplete"] += 1
        elif row.stamp in unresolvable:
            left_out["unresolvable"] += 1
        elif row.biased:
            left_out["biased"] += 1
        elif row.reused_runs:
            left_out["reused"] += 1
        elif family in families:
            left_out["retried"] += 1
        else:
            kept.append(row)
            if row.status == "succeeded":
                families.add(family)
    return kept, left_out


def metric_names(rows: list[Row], *, measured: bool = False) -> list[str]:
    """Scorecards that are graded alike have the same metrics, so a few of each grading are enough."""
    seen, names = Counter[str](), set[str]()
    for row in rows:
        if row.metrics != "{}" and seen[row.grading_seal] < 20:
            seen[row.grading_seal] += 1
            stored = from_json(row.metrics)
            names.update(metric_label(name) for name in stored if Reading(*stored[name]).measured or not measured)
    return sorted(names)


def readings_of(rows: list[Row], metric: str | None) -> list[Reading]:
    readings = [row.reading(metric) for row in rows]
    unmeasured = rows and not any(reading.measured for reading in readings)
    if metric and unmeasured and metric_label(metric) not in metric_names(rows):
        raise BadRequest(f"These scorecards have no metric {metric[:100]!r}. {suggest(metric, metric_names(rows))}")
    # If every trial crashed, a scorecard has no word of a metric that others of its cohort have.
    having = {row.cohort for row, reading in zip(rows, readings, strict=True) if metric and reading.measured}
    return [
        Reading(errors=row.requested)
        if not reading.measured and row.status not in UNSETTLED and row.cohort in having
        else reading
        for row, reading in zip(rows, readings, strict=True)
    ]


def is_judges_metric(metric: str | None) -> bool:
    return metric is not None and metric.partition(":")[0] == "judge"


def with_cohorts(rows: list[Row], metric: str | None) -> list[Row]:
    """Gives rows with the same graders and judges the same `verdict_seal`, so that they stay in one cohort.

    A scorecard whose agent always crashed does not show whether its judges decide, so it follows the others.
    """
    seals: dict[str, set[str]] = defaultdict(set)
    # A judge's own scores can be compared only between scorecards that have the very same judges.
    if not is_judges_metric(metric):
        for row in rows:
            if row.verdict_seal:
                seals[row.grading_seal].add(row.verdict_seal)
    agreed = {grading: found.pop() for grading, found in seals.items() if len(found) == 1}

    def settled(row: Row) -> Row:
        seal = agreed.get(row.grading_seal)
        return row if seal == row.verdict_seal else row._replace(verdict_seal=seal)

    return [settled(row) for row in rows]
