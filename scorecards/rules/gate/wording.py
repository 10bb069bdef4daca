"""These are the phrases that reasons and summaries share."""

from collections.abc import Callable, Collection
from itertools import islice

from everdict.core.ids import is_derived
from everdict.core.metric_names import metric_value
from everdict.core.text import one_line
from everdict.schemas.diffs import SuiteTest, Unit
from everdict.wording.explanations import p_in_words
from scorecards.rules.gate.sides import Side
from scorecards.rules.gate.tallies import Tally

_NAMED = 5

RECORD_BASELINE = "`everdict baseline record EVAL`"


def how_to_renew(candidate: Side) -> str:
    """Follows "record a new baseline". An ingest has no agent that `baseline record` could run."""
    if candidate.ingested:
        return "by ingesting traces that you trust and promoting them with `everdict baseline set ID`"
    return f"with {RECORD_BASELINE}"


def how_to_confirm(baseline: Side, candidate: Side) -> str:
    if candidate.ingested:
        return "To tell a break from a flake, ingest several traces of the case on each side."
    return f"To tell a break from a flake, run `everdict run EVAL --baseline {baseline.id}`."


def short_case_name(case_id: str, task: str | None) -> str:
    """An id that everdict made up means nothing to a reader, so the task stands in for it."""
    return f'"{one_line(task, 60)}"' if task and is_derived(case_id) else case_id


def case_name(case_id: str, task: str | None) -> str:
    name = short_case_name(case_id, task)
    return f'{name} ("{one_line(task, 60)}")' if task and name == case_id else name


def listed(names: Collection[str], shown: Callable[[str], str] = str) -> str:
    first = ", ".join(one_line(shown(name), 80) for name in islice(names, _NAMED))
    return f"{first} and {len(names) - _NAMED:,} more" if len(names) > _NAMED else first


def figure(metric: str, unit: Unit, value: float) -> str:
    return f"{value:.1%}" if unit == "rate" else metric_value(metric, value)


def before_and_after(tally: Tally) -> str:
    if tally.trials == 2 and tally.collapsed:
        return "passed in the baseline and fails now"
    before = f"{tally.baseline_passed} of {tally.baseline_trials}"
    return f"passed {before} in the baseline and {tally.candidate_passed} of {tally.candidate_trials} now"


def by_chance(p: float) -> str:
    odds = "less than once in a million" if p < 1e-6 else f"about once in {round(1 / p):,}"
    return f"Chance alone does that {odds} times ({p_in_words(p)})."


def movement(suite: SuiteTest) -> str:
    interval = f"95% interval {suite.interval.low * 100:+.1f} to {suite.interval.high * 100:+.1f}"
    return f"The pass rate moved by {suite.difference * 100:+.1f} points ({interval})."


def why_they_differ(suite: SuiteTest) -> str:
    """The test holds the cases fixed. The interval also allows for drawing other cases, so it can still reach zero."""
    if suite.significant and suite.interval.high >= 0:
        return "The test is about these very cases; the interval, which includes zero, is about cases like them."
    return ""


def got_worse(suite: SuiteTest) -> str:
    return f"The suite got worse. {movement(suite)} {by_chance(suite.p)} {why_they_differ(suite)}".rstrip()


def sensitivity(suite: SuiteTest) -> str:
    if suite.detectable_drop is None:
        return "There are too few cases and trials to count on seeing a drop that is spread over the suite."
    return f"A drop of less than {suite.detectable_drop * 100:.1f} points, spread over the suite, could go unseen."
