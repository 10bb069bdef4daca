"""This module words results and rates in the same way for steps, the terminal and the admin."""

import re
from collections.abc import Iterator

from everdict.core.ids import is_derived
from everdict.core.metric_names import LATENCY, metric_label
from everdict.core.text import as_text, one_line
from everdict.schemas.results import Findings, ResultIdentity
from everdict.schemas.scores import Score
from everdict.schemas.summaries import VerdictSummary
from everdict.wording.exceptions import last_exception

_MEASUREMENTS = ("usd", LATENCY, "tool_calls")
_NAMES_AN_EXCEPTION = re.compile(r"The agent raised [\w.]{1,60}: ")


def causes(findings: Findings, *, whole: bool = False) -> list[Score]:
    """Returns the scores that failed, then those that could not be measured.

    Many traces carry no cost or timing. That matters only under a limit, so it is left out if there is another cause,
    unless the `whole` is asked for.
    """
    failed = [score for score in findings.scores if score.passed is False and score.status == "measured"]
    missing = [score for score in findings.scores if score.status != "measured" and score.metric != "error"]
    telling = failed + [score for score in missing if score.metric not in _MEASUREMENTS]
    if (telling or findings.failure) and not whole:
        return telling
    return telling + [score for score in missing if score.metric in _MEASUREMENTS]


def reasons(findings: Findings, *, whole: bool = False) -> Iterator[tuple[str, str]]:
    """Yields labelled facts, the most telling first."""
    failure = findings.failure
    if failure:
        yield "error" if failure.fault != "agent" else "agent", failure.message
        if failure.log_tail and failure.log_tail.strip():
            yield "stderr", failure.log_tail.strip()
    for score in causes(findings, whole=whole):
        yield from _about(score)


def _about(score: Score) -> Iterator[tuple[str, str]]:
    name = metric_label(score.metric)
    detail = score.detail if isinstance(score.detail, dict) else {}
    problem = detail.get("problem") or (as_text(score.detail) if score.detail and not detail else None)
    if score.status != "measured":
        why = problem or score.reason
        yield name, f"not measured: {why}" if why else "not measured"
    elif "expected" in detail:
        if "turn" in detail:
            yield "turn", as_text(detail["turn"])
        yield "expected", as_text(detail["expected"])
        yield "actual", as_text(detail.get("extracted", detail.get("answer", ""))) or "(nothing)"
        if problem:
            yield name, as_text(problem)
    elif "reason" in detail:
        yield name, as_text(detail["reason"])
    else:
        facts = (
            f"value {score.value:g}" if score.value or "exitCode" not in detail else f"exit code {detail['exitCode']}"
        )
        yield name, as_text(problem or f"failed, {facts}")
    if score.status != "measured" and detail.get("reply"):
        yield "reply", as_text(detail["reply"])
    if detail.get("output"):
        yield "output", as_text(detail["output"])
    elif detail and not detail.keys() & {"problem", "expected", "exitCode", "reason"}:
        yield "detail", as_text(detail)


def in_one_line(findings: Findings, most: int = 300) -> str:
    """The facts are shortened one by one, since a cut through the whole line would run one into another."""
    facts = [(label, _gist(label, text)) for label, text in reasons(_what_decided(findings))]
    said = findings.failure.message if findings.failure else ""
    # The traceback of an exception that the message names would only say the same again.
    is_named = _NAMES_AN_EXCEPTION.match(said) is not None
    facts = [(label, text) for label, text in facts if label != "stderr" or not (is_named or text in said)]
    for each in (120, 90, 60, 40):
        line = "; ".join(f"{label}: {_shortened(text, each)}" for label, text in facts)
        if len(line) <= most:
            break
    return one_line(line, most)


def _shortened(text: str, most: int) -> str:
    """An exception's name says the most, and would otherwise be in the middle part that is cut."""
    if name := _NAMES_AN_EXCEPTION.match(text):
        return name[0] + one_line(text[name.end() :], max(most - name.end(), 12))
    return one_line(text, most)


def _gist(label: str, text: str) -> str:
    """A line has room for a traceback's exception, but not for its frames."""
    raised = last_exception(text) if label in ("stderr", "output") else None
    return str(raised) if raised else text


def _what_decided(findings: Findings) -> Findings:
    """A line has no room for a score that changed nothing, such as a judge's fail where a grader decides."""
    if not isinstance(findings, ResultIdentity) or findings.outcome in ("passed", None):
        return findings
    if basis := findings.verdict_basis:
        deciders = {(decider.grader_id, decider.metric) for decider in basis.deciders}
        scores = [score for score in findings.scores if (score.grader_id, score.metric) in deciders]
    else:
        scores = [score for score in findings.scores if score.status != "measured"]
    return Findings(scores=scores, failure=findings.failure)


def rate_in_words(totals: VerdictSummary) -> str:
    if totals.pass_rate is None or totals.interval is None:
        return "none: no trial has a verdict"
    interval = f"95% interval {totals.interval.low:.1%} to {totals.interval.high:.1%}"
    return f"{percent(totals.pass_rate)} ({totals.passed:,} of {totals.verdicted:,}), {interval}"


def p_in_words(p: float) -> str:
    """A test gives its floor for anything smaller, so a tiny p is only a bound."""
    return "p < 0.000001" if p < 1e-6 else f"p = {p:.2g}"


def percent(rate: float) -> str:
    """Never rounds up to 100% or down to 0%, which would hide a failure or a pass."""
    return f"{rate if rate in (0, 1) else min(max(rate, 0.001), 0.999):.1%}"


def case_label(case_id: str, task: str | None, most: int) -> str:
    """An id that everdict derived means nothing to a reader, so the task stands in for it."""
    return one_line(task if task and is_derived(case_id) else case_id, most)
