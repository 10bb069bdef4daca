"""A matrix's variants side by side: which is best, which are worth their cost, and how the whole of it ended."""

from collections import Counter

from everdict.errors import NotFound
from everdict.schemas.analytics import Standing
from everdict.schemas.matrices import MatrixRecord, VariantRecord
from everdict.schemas.matrix_axes import Variant
from everdict.schemas.scorecards import FinalOutcome, Progress, ScorecardStatus
from everdict.workspaces.access import Caller
from scorecards.analytics.history import load_rows, with_cohorts
from scorecards.analytics.scale import standing, strict_rate
from scorecards.models import Run, Scorecard, Trial
from scorecards.queue.owners import is_interrupted
from scorecards.records.scorecards import record_of, trial_states
from scorecards.rules.statistics.frontier import frontier_of, known_cost
from scorecards.scores.lookup import visible_scorecards

_TELLING_FIRST: tuple[ScorecardStatus, ...] = ("running", "queued", "failed", "cancelled", "superseded", "succeeded")


def variant_of(card: Scorecard) -> Variant:
    assert card.origin.variant
    return card.origin.variant


def find_variants(caller: Caller, matrix_id: str) -> list[Scorecard]:
    """Returns a scorecard for each variant, in order. A retry of its errors stands in for the one that it retried."""
    cards = visible_scorecards(caller)
    submitted = list(cards.filter(matrix_id=matrix_id).order_by("pk"))
    if not submitted:
        raise NotFound(f"There is no matrix {matrix_id[:100]!r}.")
    first = submitted[0]
    copies = cards.filter(pk__gt=first.pk, matrix=None, parent=None, origin__contains=f'"{matrix_id}"')
    by_place = {variant_of(card).place: card for card in submitted}
    for card in copies.filter(requested=first.requested).exclude(status__in=("cancelled", "superseded")).order_by("pk"):
        if card.origin.variant and card.origin.variant.matrix == matrix_id and not card.origin.replaced_verdicts:
            by_place[card.origin.variant.place] = card
    return [by_place[place] for place in sorted(by_place)]


def matrix_record(cards: list[Scorecard], inline: int = 0) -> MatrixRecord:
    standings = _standings(cards)
    frontier = frontier_of(list(standings.values()))
    variants = [
        VariantRecord(
            name=variant_of(card).name,
            values=variant_of(card).values,
            standing=standings.get(card.id),
            frontier=card.id in frontier,
            median_ms=_median_ms(card) if card.settled else None,
            scorecard=record_of(card, inline),
        )
        for card in cards
    ]
    _compare_with_best(variants, {card.id: card for card in cards})
    return MatrixRecord(
        id=variant_of(cards[0]).matrix,
        dataset=variants[0].scorecard.dataset,
        created_at=min(card.created_at for card in cards),
        outcome=_outcome(variants),
        variants=variants,
    )


def _standings(cards: list[Scorecard]) -> dict[str, Standing]:
    """A variant that was scored again by other judges than most of the rest has none, as it cannot be compared."""
    succeeded = [card.id for card in cards if card.status == "succeeded" and card.policy]
    rows = with_cohorts(load_rows(Scorecard.objects.filter(pk__in=succeeded)), None)
    sizes = Counter(row.cohort for row in rows)
    largest = max(sizes, key=sizes.__getitem__, default=None)
    readings = {row: row.reading(None) for row in rows if row.cohort == largest}
    return {row.id: Standing(**standing(row, reading, strict_rate(reading))) for row, reading in readings.items()}


def _median_ms(card: Scorecard) -> float | None:
    """Leaves errors out, or a model that is refused at once would look quick."""
    timed = Run.objects.filter(scorecard=card, receipt__isnull=False, status="succeeded", trace_ms__isnull=False)
    count = timed.count()
    return timed.order_by("trace_ms").values_list("trace_ms", flat=True)[count // 2] if count else None


def _compare_with_best(variants: list[VariantRecord], cards: dict[str, Scorecard]) -> None:
    scored = [variant for variant in variants if variant.standing and variant.standing.score is not None]
    if not scored:
        return
    from scorecards.analytics.tallies import tallies_of
    from scorecards.rules.gate.variants import gap_from_best

    best = min(scored, key=_best_first)
    best.best = True
    best_passes = tallies_of(cards[best.scorecard.id])["passes"].tolist()
    for variant in scored:
        if variant is not best:
            tallies = tallies_of(cards[variant.scorecard.id])
            paired = Counter(zip(best_passes, tallies["passes"].tolist(), tallies["failures"].tolist(), strict=True))
            trials = variant.scorecard.orchestration.trials
            variant.from_best = gap_from_best(paired, trials=trials, variants=len(scored))


def _best_first(variant: VariantRecord) -> tuple[float, float]:
    assert variant.standing and variant.standing.score is not None
    cost = known_cost(variant.standing)
    return -variant.standing.score, float("inf") if cost is None else cost


def _outcome(variants: list[VariantRecord]) -> FinalOutcome | None:
    """A matrix passes only if every variant does."""
    outcomes = [(variant.name, variant.scorecard.outcome) for variant in variants if variant.scorecard.outcome]
    if len(outcomes) < len(variants):
        return None
    for result in ("below_the_bar", "could_not_tell"):
        if reasons := [f"{name}: {outcome.reason}" for name, outcome in outcomes if outcome.result == result]:
            return FinalOutcome(result=result, reason="\n".join(reasons))
    return FinalOutcome(result="pass")


def matrix_progress(cards: list[Scorecard]) -> Progress:
    """Adds up the trials of all the variants. It is interrupted once no variant is at work and one is unfinished."""
    unfinished = [card for card in cards if card.unfinished]
    states = trial_states(Trial.objects.filter(scorecard__in=cards))
    # Clients read the totals when they see the end, so it shows only once every variant has them.
    statuses = {"running" if card.settled and card.unfinished else card.status for card in cards}
    return Progress(
        status=next(status for status in _TELLING_FIRST if status in statuses),
        interrupted=bool(unfinished) and all(map(is_interrupted, unfinished)),
        stage="gate" if unfinished and all(card.stage == "gate" for card in unfinished) else "trials",
        requested=states.total(),
        done=states.total() - sum(states[state] for state in (*Trial.OPEN, Trial.JUDGING)),
        passed=states["passed"],
        failed=states["failed"],
    )
