"""This module names metrics for people. Stored scores and verdict policies keep the names that their digests hold."""

from collections.abc import Container

LATENCY = "span"
"""This is the stored name of what the `latency` grader measures, in milliseconds."""
LEAST_MS = 1
"""Latency is shown in whole milliseconds, so a smaller change counts as none."""
PASSES = " (passes)"
"""A gate adds this to a metric's name for the share of trials that passed it, where the metric also has a value."""
JUDGE_PREFIX = "judge:"
"""The overall score of a judge is `judge:ID`, and its parts are `judge:ID:PART`. All have the grader id `judge:ID`."""


def judge_metric(judge_id: str) -> str:
    return JUDGE_PREFIX + judge_id


def is_of_a_judge(metric_or_grader_id: str) -> bool:
    return metric_or_grader_id.startswith(JUDGE_PREFIX)


def metric_label(stored: str) -> str:
    return stored.replace(LATENCY, "latency") if stored.removesuffix(PASSES) == LATENCY else stored


def stored_metric(typed: str, known: Container[str] = ()) -> str:
    """A metric of the user's own that is called latency keeps its name, if it is among those `known`."""
    return LATENCY if typed == "latency" and typed not in known else typed


def metric_value(stored: str, value: float) -> str:
    """Returns the value with its unit."""
    if stored == LATENCY:
        return f"{value / 1000:,.1f} s" if abs(value) >= 1000 else f"{value:.0f} ms"
    if stored == "usd":
        return f"${value:,.2f}" if value >= 1 or value == 0 else f"${value:.{_cent_digits(value)}f}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _cent_digits(usd: float) -> int:
    """A cheap model's call costs less than a hundredth of a cent, and must not read as free."""
    return 6 if usd < 0.001 else 4
