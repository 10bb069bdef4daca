"""This module goes from what a gate found to its reasons, and from the reasons to a decision."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from everdict.core import limits
from everdict.core.digests import content_digest
from everdict.core.metric_names import metric_label
from everdict.core.text import counted, one_line
from everdict.schemas.diffs import SuiteTest
from everdict.schemas.gate_decisions import GateDecision, GateEvidence, GateReason, ReasonKind, Ruling
from scorecards.rules.gate import wording
from scorecards.rules.gate.comparison import Comparison
from scorecards.rules.gate.figures import Caps, case_changes, figures
from scorecards.rules.gate.gaps import gaps, refusals, stands
from scorecards.rules.gate.rounds import Group, GroupStanding, Reading
from scorecards.rules.gate.tallies import Tally
from scorecards.rules.gate.wording import RECORD_BASELINE, before_and_after, by_chance

_HEADLINES: dict[Ruling, str] = {
    "pass": "Passed.",
    "block": "Blocked.",
    "blocked_missing": "Could not tell.",
    "not_comparable": "Not comparable.",
}


@dataclass(kw_only=True)
class Assessment:
    """Each gate has its own way to come by this. From here on they are the same."""

    tallies: dict[str, Tally]
    """These are the tallies of all the verdicts that trials really had."""
    regressions: dict[str, float | None]
    """Each comes with the p of each. A flip in a single trial has none."""
    failed_critical: dict[str, bytes]
    """Each comes with the candidate's verdicts."""
    unconfirmed: list[str]
    """They stopped passing, in too few trials to test."""
    groups: list[GroupStanding]
    suite: SuiteTest | None
    crashed_everywhere: bool
    as_tested: bool
    """The groups read every case as it was: none was excused, and no verdict was assumed."""
    improvements: int | None = None
    suppressed: set[str] | None = None
    extra_runs: int | None = None
    doubted: set[str] = field(default_factory=set)
    """These failed on the very replies with which they had passed, so the model's noise does not explain it."""
    untouched: set[str] = field(default_factory=set)
    """These replayed whole and ended as in the baseline, so they are no news."""
    read: Callable[[Group], Reading] | None = None
    """This reads a group that no test has read. The default is to read the first trials."""
    obstacles: list[GateReason] = field(default_factory=list)
    """This is what kept a confirming gate from finishing."""


class _Cases(NamedTuple):
    broken: list[str]
    suspects: list[str]
    flaky: list[str]


def refuse(comparison: Comparison) -> GateDecision | None:
    """Returns the decision, if the sides are not comparable."""
    reasons = list(refusals(comparison))
    if not stands(reasons):
        return None
    caps = Caps()
    evidence = _coverage(comparison).model_copy(update={"changes": case_changes(comparison, caps)})
    return _decision(comparison, "not_comparable", reasons, caps.declare(evidence), [])


def conclude(comparison: Comparison, found: Assessment) -> GateDecision:
    """A regression outranks a gap in the evidence, since it was found with every gap read in the candidate's favour."""
    ranks: list[tuple[Ruling, list[GateReason]]] = [
        ("not_comparable", list(refusals(comparison))),
        ("block", [*_critical_reasons(comparison, found), *_regression_reasons(comparison, found)]),
        ("blocked_missing", [*gaps(comparison), *found.obstacles, *unconfirmed_reasons(comparison, found)]),
    ]
    ruling: Ruling = next((ruling for ruling, reasons in ranks if stands(reasons)), "pass")
    reasons = [reason for _, ranked in ranks for reason in ranked]
    cases = _sort_cases(found)
    remarks = list(_remarks(comparison, ruling, found, cases))
    return _decision(comparison, ruling, reasons, _evidence(comparison, found, cases), remarks)


def _see_failures(comparison: Comparison) -> str:
    return f"See why with `everdict results {comparison.candidate.id}`."


def _critical_reasons(comparison: Comparison, found: Assessment) -> Iterator[GateReason]:
    for case_id in comparison.absent_critical:
        detail = f"The critical case {comparison.name_of(case_id)} has no verdict in the candidate."
        advice = "It must run before this can ship."
        yield GateReason(kind="critical_case_failed", detail=detail, advice=advice, case_id=case_id)
    for case_id, verdicts in found.failed_critical.items():
        detail = f"The critical case {comparison.name_of(case_id)} {_record_of(case_id, found, verdicts)}."
        yield GateReason(kind="critical_case_failed", detail=detail, advice=_see_failures(comparison), case_id=case_id)


def _record_of(case_id: str, found: Assessment, verdicts: bytes) -> str:
    if case_id in found.tallies:
        return before_and_after(found.tallies[case_id])
    return f"is new, and failed {verdicts.count(0)} of {counted(len(verdicts), 'trial')}"


def _regression_reasons(comparison: Comparison, found: Assessment) -> Iterator[GateReason]:
    see_failures = _see_failures(comparison)
    if found.crashed_everywhere:
        yield GateReason(
            kind="agent_crashed", detail="The agent crashed or timed out on every case.", advice=see_failures
        )
    waived = len(found.regressions) <= comparison.policy.max_regressions or None
    confirm = wording.how_to_confirm(comparison.baseline, comparison.candidate)
    for case_id, p in found.regressions.items():
        detail = f"The case {comparison.name_of(case_id)} {before_and_after(found.tallies[case_id])}."
        if p is None:
            yield GateReason(kind="regression", detail=detail, advice=confirm, case_id=case_id, waived=waived)
        else:
            detail = f"{detail} {by_chance(p)}"
            yield GateReason(
                kind="trial_regression", detail=detail, advice=see_failures, case_id=case_id, waived=waived
            )
    blocking = [standing for standing in found.groups if standing.blocks]
    fell = {(one.group.kind, one.group.name) for one in blocking if not one.group.from_anchor}
    # The smallest p leads, so that a lost tag is named before the suite that it dragged down.
    for standing in sorted(
        blocking, key=lambda one: (one.group.from_anchor, one.reading.p_worse, one.group.kind == "suite")
    ):
        if not (standing.group.from_anchor and (standing.group.kind, standing.group.name) in fell):
            yield _group_reason(comparison, found, standing)


def _group_reason(comparison: Comparison, found: Assessment, standing: GroupStanding) -> GateReason:
    group, reading = standing.group, standing.reading
    unit = group.metric.unit if group.metric else "rate"
    before, after = (wording.figure(group.name, unit, mean) for mean in (reading.before, reading.after))
    subjects = {
        "suite": "The pass rate",
        "tag": f"The tag {one_line(group.name, 80)}",
        "metric": metric_label(group.name),
    }
    moved = f"{subjects[group.kind]} {'rose' if reading.after > reading.before else 'fell'} from {before} to {after}"
    names = {"tag": group.name if group.kind == "tag" else None, "metric": group.name if group.metric else None}
    if group.from_anchor:
        detail = f"{moved} over several promotions, in steps too small to block. {by_chance(reading.p_worse)}"
        how = wording.how_to_renew(comparison.candidate)
        advice = f"To lower the bar on purpose, record a baseline {how}, adding `--force REASON`."
        return GateReason(kind="drift", detail=detail, advice=advice, **names)
    if group.metric:
        advice = "If that is acceptable, raise its limit in `gate.policy.metrics`."
        return GateReason(
            kind="metric_regression", detail=f"{moved}. {by_chance(reading.p_worse)}", advice=advice, **names
        )
    tallies = {case_id: found.tallies[case_id] for case_id in group.cases if case_id in found.tallies}
    drops = sorted((key for key, tally in tallies.items() if tally.delta < 0), key=lambda key: tallies[key].delta)
    advice = f"Fell most: {comparison.names_of(drops)}. {_see_failures(comparison)}"
    if group.kind == "suite" and found.suite:
        detail = f"{wording.got_worse(found.suite)} {_tag_that_fell_most(reading, found)}".rstrip()
        return GateReason(kind="suite_regression", detail=detail, advice=advice, count=len(drops))
    detail = f"{moved} over its {counted(len(group.cases), 'case')}. {by_chance(reading.p_worse)}"
    return GateReason(kind="tag_regression", detail=detail, advice=advice, count=len(drops), **names)


def _tag_that_fell_most(suite: Reading, found: Assessment) -> str:
    """A lost tag can stop the suite before it has the trials that its own test needs."""
    tags = [one for one in found.groups if one.group.kind == "tag" and not one.group.from_anchor]
    worst = min(tags, key=lambda one: one.reading.p_worse, default=None)
    if worst is None or worst.reading.before - worst.reading.after < 2 * (suite.before - suite.after):
        return ""
    name, reading = one_line(worst.group.name, 80), worst.reading
    return f"The tag {name} fell from {reading.before:.1%} to {reading.after:.1%}."


def unconfirmed_reasons(comparison: Comparison, found: Assessment) -> Iterator[GateReason]:
    policy = comparison.policy
    tolerated = policy.allow_unconfirmed or len(found.regressions) + len(found.unconfirmed) <= policy.max_regressions
    if found.extra_runs is None:
        advice = (
            f"That is too few trials to be sure. {wording.how_to_confirm(comparison.baseline, comparison.candidate)}"
        )
    else:
        advice = (
            f"The baseline has too few trials to tell a break from a flake. Record a better one: {RECORD_BASELINE}."
        )
    for case_id in found.unconfirmed:
        record = _record_of(case_id, found, comparison.verdicts["candidate"][case_id])
        detail = f"The case {comparison.name_of(case_id)} {record}."
        waived = (tolerated and case_id not in comparison.critical) or None
        yield GateReason(kind="unconfirmed_regression", detail=detail, advice=advice, case_id=case_id, waived=waived)


def _decision(
    comparison: Comparison, ruling: Ruling, reasons: list[GateReason], evidence: GateEvidence, remarks: list[str]
) -> GateDecision:
    reasons = _shortened(sorted(reasons, key=lambda reason: bool(reason.waived)))
    lead = [] if ruling == "pass" else [reasons[0].detail, reasons[0].advice]
    waived = sorted({reason.kind for reason in reasons if reason.waived})
    tolerated = [f"Tolerated by the policy: {', '.join(waived)}."] if waived else []
    return GateDecision(
        baseline=comparison.baseline.id,
        candidate=comparison.candidate.id,
        decision=ruling,
        summary=" ".join(filter(None, [_HEADLINES[ruling], *lead, *remarks, *tolerated])),
        reasons=reasons,
        policy=comparison.policy,
        # The digest covers the defaults too, which a later release may change.
        policy_digest=content_digest(comparison.policy.model_dump(mode="json")),
        evidence=evidence,
    )


def _shortened(reasons: list[GateReason]) -> list[GateReason]:
    totals = Counter((reason.kind, reason.waived) for reason in reasons)
    seen: Counter[tuple[ReasonKind, bool | None]] = Counter()
    kept = []
    for reason in reasons:
        key = (reason.kind, reason.waived)
        seen[key] += 1
        if seen[key] <= limits.INLINE_ITEMS:
            kept.append(reason)
        elif seen[key] == totals[key]:
            more = totals[key] - limits.INLINE_ITEMS
            kept.append(GateReason(kind=key[0], detail=f"And {more:,} more like these.", count=more, waived=key[1]))
    return kept


def _sort_cases(found: Assessment) -> _Cases:
    broken = dict.fromkeys([*found.failed_critical, *found.regressions])
    doubted = {*found.unconfirmed, *found.doubted, *(found.suppressed or ())}
    kinds = set(found.tallies.values())
    # When the suite or a tag fell, no case that fell with it is "only flaky".
    fallen = {key for one in found.groups if one.blocks and not one.group.metric for key in one.group.cases}
    suspicious = {tally for tally in kinds if tally.looks_broken}
    flaky = {tally for tally in kinds if tally.fails_at_times}
    cases = _Cases([case_id for case_id in broken if case_id in found.tallies], [], [])
    for case_id, tally in found.tallies.items():
        if case_id in broken or case_id in found.untouched:
            continue
        if tally in suspicious or case_id in doubted or (case_id in fallen and tally.delta < 0):
            cases.suspects.append(case_id)
        elif tally in flaky:
            cases.flaky.append(case_id)
    cases.suspects.sort(key=lambda case_id: found.tallies[case_id].delta)
    return cases


def _remarks(comparison: Comparison, ruling: Ruling, found: Assessment, cases: _Cases) -> Iterator[str]:
    groups = dict(zip(("Broken", "Suspect, but not proven", "Only flaky"), cases, strict=True))
    groups["New, and in no test"] = comparison.only_in_candidate
    groups["No longer compared"] = comparison.lost
    for label, chosen in groups.items():
        if chosen:
            yield f"{label} ({counted(len(chosen), 'case')}): {comparison.names_of(chosen)}."
    if found.suite and not found.suite.significant:
        yield wording.movement(found.suite)
        if ruling == "pass":
            yield wording.sensitivity(found.suite)


def _coverage(comparison: Comparison) -> GateEvidence:
    return GateEvidence(
        comparability=comparison.comparability,
        trials_gated=comparison.has_trials,
        missing_cases=comparison.missing_cases,
        missing_fraction=comparison.missing_fraction,
        unmeasured_fraction=comparison.unmeasured_fraction,
    )


def _evidence(comparison: Comparison, found: Assessment, cases: _Cases) -> GateEvidence:
    caps = Caps()
    lists = {
        name: [
            found.tallies[case_id].rates(case_id, comparison.task_of(case_id)) for case_id in caps.first(name, chosen)
        ]
        for name, chosen in cases._asdict().items()
    }
    counts = {
        "trials_gated": comparison.has_trials or found.extra_runs is not None,
        "regressions": len(found.regressions),
        "improvements": found.improvements,
        "critical_failures": len(comparison.absent_critical) + len(found.failed_critical),
        "suppressed_by_fdr": None if found.suppressed is None else len(found.suppressed),
        "suite": found.suite,
        "extra_runs": found.extra_runs,
    }
    shown = figures(comparison, caps, found.groups, found.as_tested, found.read)._asdict()
    return caps.declare(_coverage(comparison).model_copy(update=counts | lists | shown))
