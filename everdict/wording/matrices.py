"""This module words a matrix's table in the same way for the terminal, the reports and the pages."""

from collections.abc import Iterator
from typing import NamedTuple

from everdict.core.text import counted
from everdict.schemas.matrices import Gap, MatrixRecord, VariantRecord
from everdict.wording.decisions import HEADLINES
from everdict.wording.explanations import percent

FRONTIER_MARK = "★"
FRONTIER_NOTE = f"{FRONTIER_MARK} Nothing else here beats it on both quality and cost."


class VariantRow(NamedTuple):
    variant: VariantRecord
    rate: str
    interval: str
    from_best: str
    errors: int
    cost: str
    latency: str
    gate: str


def variant_rows(matrix: MatrixRecord) -> list[VariantRow]:
    return [_row(variant) for variant in matrix.ranked]


def _row(variant: VariantRecord) -> VariantRow:
    standing, card = variant.standing, variant.scorecard
    rate = interval = cost = "-"
    if standing and standing.score is not None and standing.interval:
        rate, interval = percent(standing.score), f"{standing.interval.low:.0%} to {standing.interval.high:.0%}"
    if standing and standing.usd_per_trial is not None:
        cost = dollars(standing.usd_per_trial)
        if standing.priced_trials < standing.trials:
            cost += f" ({standing.priced_trials:,} of {standing.trials:,} priced)"
    return VariantRow(
        variant=variant,
        rate=rate,
        interval=interval,
        from_best=_place(variant),
        errors=standing.errors if standing else 0,
        cost=cost,
        latency="-" if variant.median_ms is None else _duration(variant.median_ms),
        gate=HEADLINES[card.decision.decision][0] if card.decision else "",
    )


def _place(variant: VariantRecord) -> str:
    card = variant.scorecard
    if variant.best:
        return "best"
    if variant.from_best:
        return _gap_in_words(variant.from_best)
    if card.interrupted:
        return "interrupted"
    if card.status != "succeeded":
        return "stopped early" if card.status == "failed" else card.status
    return "no verdict" if variant.standing else "graded differently"


def _gap_in_words(gap: Gap) -> str:
    if not gap.difference:
        return "tied"
    points = min(gap.difference * 100, -0.1)
    return f"{points:.1f} points, {'worse' if gap.significant else 'could be chance'}"


def dollars(usd: float) -> str:
    """Shows three figures that count, since a trial may cost a thousandth of a cent."""
    if usd >= 1 or not usd:
        return f"${usd:,.2f}"
    places = 2 - int(f"{usd:.2e}".partition("e")[2])
    return f"${usd:.{places}f}"


def _duration(ms: float) -> str:
    if ms < 1:
        return "<1 ms"
    return f"{ms:,.0f} ms" if ms < 1000 else f"{ms / 1000:,.1f} s"


def size_in_words(matrix: MatrixRecord) -> str:
    card = matrix.variants[0].scorecard
    cases = f"{card.cases:,} of {card.subset.total:,} cases" if card.subset else counted(card.cases, "case")
    repeats = f" × {card.orchestration.trials} trials" if card.orchestration.trials > 1 else ""
    return f"{counted(len(matrix.variants), 'variant')} on {matrix.dataset.id}, {cases}{repeats}"


def table_notes(matrix: MatrixRecord) -> Iterator[str]:
    standings = [variant.standing for variant in matrix.variants if variant.standing]
    if not any(variant.scorecard.orchestration.decides for variant in matrix.variants):
        yield "No grader here can pass or fail a case, so the variants have only their answers to compare."
    elif any(variant.frontier for variant in matrix.variants):
        yield FRONTIER_NOTE
    elif any(standing.score is not None for standing in standings):
        yield "No variant's cost is known, so none is marked as worth it."
    if any(standing.errors for standing in standings):
        yield "An error counts against the pass rate, and never makes a variant “worse”."
