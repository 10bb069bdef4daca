"""This module forecasts how long trials will take and what they will cost, going by those that have run."""

from collections import defaultdict
from math import ceil
from statistics import fmean, median, median_high
from typing import NamedTuple

from django.db.models import QuerySet, Sum
from django.utils import timezone

from everdict.schemas.budgets import Estimate, EstimateBasis, PerCase, Projection
from everdict.schemas.trace import StoredUsage
from scorecards.budgets.metering import limits_of
from scorecards.models import Meter, Run, Scorecard

_SAMPLES_PER_SCORECARD = 200
_SCORECARDS_FOR_ESTIMATES = 3
_SCORECARDS_FOR_WEIGHTS = 8
_RECENT_RUNS = 50
_ETA_GRACE_SEC = 5


class Sample(NamedTuple):
    seconds: float
    usd: float
    runtime: str


def _samples(card: Scorecard, most: int = _SAMPLES_PER_SCORECARD) -> list[Sample]:
    runs = Run.objects.filter(scorecard=card, status="succeeded").order_by("-pk")
    return [
        Sample(
            (ended - began).total_seconds() if ended else 0,
            StoredUsage.model_validate_json(usage).usd if usage else 0,
            key.rpartition("/")[2] if key else card.orchestration.runtime,
        )
        for began, ended, usage, key in runs.values_list("created_at", "finished_at", "usage", "runtime")[:most]
    ]


def _history(workspace: str, harness: str) -> QuerySet[Scorecard]:
    ran_agents = Meter.objects.filter(workspace_id=workspace, runs_agents=True).values("pk")
    cards = Scorecard.objects.filter(workspace_id=workspace, harness__name=harness, status="succeeded", parent=None)
    return cards.filter(pk__in=ran_agents).only("orchestration", "unpriced").order_by("-pk")


def estimate(
    workspace: str, dataset: str, harness: str, *, cases: int, trials: int, concurrency: int, judged: bool = True
) -> Estimate:
    limits = limits_of(workspace)
    concurrency = min(concurrency, (limits and limits.max_concurrent) or concurrency)
    cards = list(_history(workspace, harness).filter(dataset__name=dataset)[:_SCORECARDS_FOR_ESTIMATES])
    samples = [sample for card in cards for sample in _samples(card)]
    basis = EstimateBasis(scorecards=len(cards), samples=len(samples))
    if not samples:
        return Estimate(basis=basis)
    seconds, usd = median_high(sample.seconds for sample in samples), median_high(sample.usd for sample in samples)
    meters = Meter.objects.filter(pk__in=[card.pk for card in cards], judge_calls__gt=0, runs__gt=0)
    judging = meters.aggregate(usd=Sum("judge_usd", default=0), runs=Sum("runs", default=1))
    with_users = Meter.objects.filter(pk__in=[card.pk for card in cards if card.orchestration.user], runs__gt=0)
    users = with_users.aggregate(usd=Sum("user_usd", default=0), runs=Sum("runs", default=1))
    runs = cases * trials
    projection = Projection(
        cases=cases,
        trials=trials,
        concurrency=concurrency,
        # Costs are skewed, so a total from the median would be too low.
        usd=round(fmean(sample.usd for sample in samples) * runs, 6),
        judge_usd=round(judging["usd"] / judging["runs"] * runs * judged, 6),
        user_usd=round(users["usd"] / users["runs"] * runs, 6) or None,
        at_least=any(card.unpriced for card in cards) or None,
        wall_seconds=ceil(ceil(runs / concurrency) * seconds),
    )
    return Estimate(basis=basis, per_case=PerCase(usd_median=usd, duration_sec_median=seconds), estimate=projection)


def eta_seconds(card: Scorecard, *, running: int, waiting: int) -> int | None:
    """Assumes the present pace, which other scorecards or a limit may hold under the scorecard's concurrency."""
    if card.settled or card.paused or not running + waiting or not (samples := _samples(card, _RECENT_RUNS)):
        return None
    at_once = min(card.orchestration.concurrency, running or (1 if card.headroom is not None else waiting))
    eta = ceil(ceil((running + waiting) / at_once) * median(sample.seconds for sample in samples))
    # Once nothing has finished for longer than that, the trials so far say nothing about the rest.
    latest = card.steps.order_by("-pk").values_list("ts", flat=True).first()
    return None if latest and (timezone.now() - latest).total_seconds() > eta + _ETA_GRACE_SEC else eta


def median_seconds_by_runtime(workspace: str, harness: str) -> dict[str, float]:
    seconds = defaultdict(list)
    for card in _history(workspace, harness)[:_SCORECARDS_FOR_WEIGHTS]:
        for sample in _samples(card):
            seconds[sample.runtime].append(sample.seconds)
    return {runtime: median(values) for runtime, values in seconds.items()}
