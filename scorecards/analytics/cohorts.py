"""A judge that decides no verdict leaves a scorecard comparable with those that never had that judge."""

from collections import defaultdict

from scorecards.analytics.history import Row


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
