"""Gate decisions and diffs in plain words."""

import re
import shutil
import textwrap
from collections.abc import Iterator

from everdict.cli.terminal import Span, say, say_table
from everdict.client import Client
from everdict.explanations import in_one_line
from everdict.schemas.diffs import CaseRates, ScorecardDiff, SuiteTest
from everdict.schemas.gates import GateEvidence
from everdict.schemas.gating import GateRecord
from everdict.text import counted, one_line

_SHOWN = 10
_NO_BREAK = "\N{NO-BREAK SPACE}"
HEADLINES = {
    "pass": ("Passed", "green"),
    "block": ("Blocked", "red"),
    "blocked_missing": ("Could not tell", "yellow"),
    "not_comparable": ("Not comparable", "yellow"),
}


def say_wrapped(text: str, first: str = "", rest: str = "") -> None:
    width = min(shutil.get_terminal_size().columns, 110)
    options = {"break_long_words": False, "break_on_hyphens": False}
    # A command in backticks is there to be copied, so no line may end inside it.
    text = re.sub("`[^`]*`", lambda command: command[0].replace(" ", _NO_BREAK), text)
    for line in textwrap.wrap(text, width, initial_indent=first, subsequent_indent=rest, **options):  # type: ignore[arg-type]
        say(line.replace(_NO_BREAK, " "))


def passes(case: CaseRates) -> tuple[str, str]:
    before = f"{round(case.baseline_rate * case.baseline_trials)}/{case.baseline_trials}"
    return before, f"{round(case.candidate_rate * case.candidate_trials)}/{case.candidate_trials}"


def case_groups(evidence: GateEvidence) -> Iterator[tuple[str, list[CaseRates], int]]:
    for title, name in (("Broken", "broken"), ("May be broken", "suspects"), ("Only flaky", "flaky")):
        if cases := getattr(evidence, name):
            yield title, cases, evidence.totals.get(name, len(cases))


def _print_cases(client: Client, candidate: str, title: str, cases: list[CaseRates], total: int) -> None:
    say((f"\n{title} ({total:,})", "bold"), ("  passes in the baseline → now", "dim"))
    rows: list[list[Span]] = []
    for case in cases[:_SHOWN]:
        why = "".join(map(in_one_line, client.verdicts(candidate, 1, outcome="failed", case_id=case.case_id)))
        rows.append([one_line(case.case_id, 40), " → ".join(passes(case)), (one_line(why, 70), "dim")])
    say_table(rows, indent="  ")
    if total > _SHOWN:
        say((f"  and {total - _SHOWN:,} more (--json lists them)", "dim"))


def print_decision(client: Client, decision: GateRecord) -> None:
    headline, colour = HEADLINES[decision.decision]
    extra = f", after {counted(runs, 'extra run')}" if (runs := decision.evidence.extra_runs) else ""
    say((f"Gate: {headline.upper()}", colour), f"  against the baseline {decision.baseline}{extra}")
    say_wrapped(decision.summary.removeprefix(f"{headline}. "))
    others = [reason for reason in decision.reasons if reason.detail not in decision.summary and not reason.case_id]
    for reason in others[:_SHOWN]:
        say_wrapped(reason.detail + " (Tolerated.)" * bool(reason.waived), "- ", "  ")
    for group in case_groups(decision.evidence):
        _print_cases(client, decision.candidate, *group)
    if decision.evidence.broken:
        say(f"\nTo see what the agent did: everdict results {decision.candidate} --case CASE")
    elif decision.decision == "pass" and decision.evidence.suspects:
        say("\nNone is proven broken. For more evidence: everdict run EVAL --baseline latest --trials 8")
    if decision.override:
        say_wrapped(f"Overridden by {decision.override.by}: {decision.override.reason}")


def suite_in_words(suite: SuiteTest) -> str:
    low, high = suite.interval.low * 100, suite.interval.high * 100
    moved = f"The pass rate moved by {suite.difference * 100:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
    if suite.significant:
        reading = f"On these very cases, that drop is more than chance (p = {suite.p:.2g})."
    else:
        reading = "That gain is more than chance." if low > 0 else "That is within what chance can do."
    return f"{moved} over {counted(suite.cases, 'shared case')}. {reading}"


def print_diff(client: Client, diff: ScorecardDiff, baseline: str, candidate: str) -> None:
    say((f"{diff.baseline} → {diff.candidate}", "bold"))
    for caution in cautions(diff):
        say_wrapped(caution, "! ", "  ")
    if diff.suite:
        say_wrapped(suite_in_words(diff.suite))
    for title, cases in changed_cases(diff).items():
        if cases[0]:
            _print_cases(client, candidate, title, *cases)
    if diff.metrics:
        say()
        heading: list[Span] = [(word, "bold") for word in ("Metric", "Baseline", "Now", "Change", "")]
        rows: list[list[Span]] = [
            [one_line(m.metric, 40), f"{m.baseline_mean:.4g}", f"{m.candidate_mean:.4g}", f"{m.delta:+.3g}", m.reading]
            for m in diff.metrics[:20]
        ]
        say_table([heading, *rows])
    if diff.trials is None and diff.transition_counts.get("broke"):
        say(f"\nOne trial cannot tell a break from a flake. To confirm: everdict run EVAL --baseline {baseline}")
    else:
        say(f"\nFor a decision: everdict gate {baseline} {candidate}")


def cautions(diff: ScorecardDiff) -> Iterator[str]:
    yield from (f"Not the same experiment: {confound.detail}" for confound in diff.experiment.confounds)
    yield from (f"Cannot be verified: {axis.detail}" for axis in diff.experiment.unverified)
    if diff.policy_unresolvable or diff.policy_mismatch:
        yield "Their verdict policies differ or cannot be resolved, so their verdicts do not mean the same."
    missing = diff.missing
    one_sided = {
        "only in the baseline": missing.cases_only_in_baseline + missing.metrics_only_in_baseline,
        "only in the candidate": missing.cases_only_in_candidate + missing.metrics_only_in_candidate,
        "with no verdict on one side": missing.unscored_cases,
    }
    for where, names in one_sided.items():
        if names:
            yield f"Left out, {where}: {', '.join(one_line(name, 40) for name in names[:5])}{', …' * (len(names) > 5)}"


def changed_cases(diff: ScorecardDiff) -> dict[str, tuple[list[CaseRates], int]]:
    """By title, the cases and their true number."""
    if diff.trials is None:
        return {
            title: ([_flip(t.case_id, change == "fixed") for t in diff.case_transitions if t.change == change], count)
            for title, change in (("Fail now", "broke"), ("Pass now", "fixed"))
            for count in [diff.transition_counts.get(change, 0)]  # type: ignore[call-overload]
        }
    unproven = [case for case in diff.trials.cases if case.delta < 0 and not case.significant]
    collapsed: list[CaseRates] = [case for case in unproven if case.delta == -1]
    flaky: list[CaseRates] = [case for case in unproven if case.delta > -1]
    broken, fixed = diff.trials.regressions, diff.trials.improvements
    return {
        "Broken": (list(broken), diff.totals.get("trials.regressions", len(broken))),
        "May be broken, in too few trials to be sure": (collapsed, len(collapsed)),
        "Lower, but it may only be flaky": (flaky, len(flaky)),
        "Fixed": (list(fixed), diff.totals.get("trials.improvements", len(fixed))),
    }


def _flip(case_id: str, fixed: bool) -> CaseRates:
    rates = {"baseline_rate": float(not fixed), "candidate_rate": float(fixed), "delta": 1 if fixed else -1}
    return CaseRates(case_id=case_id, baseline_trials=1, candidate_trials=1, **rates)
