"""This module loads stored scorecards as the sides of a comparison, all with the candidate's measure."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from msgspec import Struct, json

from everdict.errors import BadRequest, Conflict
from everdict.schemas.gate_decisions import GatePolicy
from everdict.schemas.scorecards import Orchestration
from everdict.storage.paging import scan
from scorecards.gate.measures import Measure
from scorecards.gate.prices import ComparedPrices
from scorecards.gate.regrading import Judged, Regrader
from scorecards.gate.rejudging import judged_again
from scorecards.gate.renames import renamed_cases, stored_ids
from scorecards.gate.stored_trials import TrialReader
from scorecards.models import Anchor, Scorecard
from scorecards.rules.gate.sides import Platform, Series, Side
from scorecards.scores.revisions import RevisionScores

_TASK_CHARS = 300


class Pair(NamedTuple):
    baseline: Side
    candidate: Side
    anchor: Side | None
    """These are the cases whose anchor is older than the baseline."""
    unjudged: dict[str, list[str]]
    """This gives, for each case, the candidate's judges that have yet to see the baseline's trials."""
    prices: ComparedPrices


class _Labels(Struct):
    task: str
    tags: tuple[str, ...] = ()


_labels_of = json.Decoder(_Labels).decode


def require_comparable(card: Scorecard, role: str) -> None:
    if card.status != "succeeded":
        raise BadRequest(f"The {role} {card.id} is {card.status}. Only a scorecard that succeeded can be compared.")
    if card.kind == Scorecard.Kind.CONFIRMATION:
        raise BadRequest(f"The {role} {card.id} holds a gate's extra trials, which were chosen by their outcome.")
    if card.open_revision:
        raise Conflict(f"The {role} {card.id} is being scored again. Wait for that, or cancel it.")


def why_no_gate(baseline: Scorecard, candidate: Scorecard | None = None) -> str | None:
    """Says what keeps a spot check from taking that side of a gate. It can always be compared."""
    if baseline.subset and baseline.subset.spot_check:
        return f"{baseline.id} is a spot check of a subset, which is never a baseline. Run the whole eval."
    if candidate and candidate.subset and candidate.subset.failed_in:
        return "A run of only the cases that had failed cannot show what broke, so it cannot be gated."
    return None


def require_gateable(baseline: Scorecard, candidate: Scorecard | None = None) -> None:
    if reason := why_no_gate(baseline, candidate):
        raise BadRequest(reason)


def load_pair(
    baseline: Scorecard, candidate: Scorecard, policy: GatePolicy, revision: int | None = None, anchored: bool = True
) -> Pair:
    """`revision` is the baseline's scoring revision."""
    target = Measure(RevisionScores(candidate))
    source = Measure(RevisionScores(baseline, revision), target.prices)
    if not all(measure.scoring.ladder and measure.scoring.ladder.policy.rungs for measure in (source, target)):
        # A side that gives no verdicts has no measure to share.
        new, old = load_side(target), load_side(source)
        _add_labels(source, old, target, new)
        return Pair(old, new, None, {}, target.prices)
    if source.outdated == target.outdated and _have_the_same_cases_and_graders(source, target):
        # Two such scorecards of one earlier release are compared as they were scored.
        source.outdated = target.outdated = set()
    strict = policy.comparability == "require_full"
    if not strict:
        source.renamed = renamed_cases(source, target)
    new = load_side(target, _regrader(target, target, None))
    regrader = _regrader(source, target, new, judged_again(baseline, target), strict)
    old = load_side(source, regrader, decided_by=None if strict else target)
    _add_labels(source, old, target, new)
    anchor = _load_anchor(source, target, new) if anchored else None
    return Pair(old, new, anchor, regrader.unjudged if regrader else {}, target.prices)


def _have_the_same_cases_and_graders(source: Measure, target: Measure) -> bool:
    old, new = source.card.manifest, target.card.manifest
    return old.dataset.digest == new.dataset.digest and old.grading == new.grading


def _regrader(
    source: Measure, target: Measure, target_side: Side | None, judged: Judged | None = None, strict: bool = False
) -> Regrader | None:
    """Returns None if the source already has the target's measure."""
    is_alike = _have_the_same_cases_and_graders(source, target) and source.judge_digests == target.judge_digests
    if is_alike and not source.outdated:
        return None
    return Regrader(source, target, target_side.cases if target_side else None, judged, strict)


def load_side(
    measure: Measure,
    regrader: Regrader | None = None,
    decided_by: Measure | None = None,
    only: Collection[str] | None = None,
) -> Side:
    card, scoring = measure.card, measure.scoring
    side = Side(
        id=card.id,
        harness=str(card.manifest.harness),
        policy=scoring.policy,
        stamp=scoring.stamp,
        manifest=card.manifest,
        judges=measure.judge_digests,
        trials=card.orchestration.trials,
        replaced_verdicts=card.origin.replaced_verdicts or 0,
        mixed_agents=bool(card.origin.mixed_agents),
        ingested=card.orchestration.ingest is not None,
        subset=card.subset is not None,
        skipped_by_spot_check=card.subset.total - card.subset.selected if card.subset and card.subset.spot_check else 0,
        decided_by=decided_by.scoring.policy if decided_by else None,
        edits=regrader.edits if regrader else {},
        replaced_metrics=regrader.replaced_metrics if regrader else set(),
        renamed=measure.renamed,
    )
    reader, first_trial = TrialReader(measure, only), card.first_trial
    for cases in reader.batches():
        if regrader:
            regrader.regrade(cases)
        for case in cases:
            side.add_case(case.id, case.content_digest, measure.digest_of(case.grading_digest), case.requested)
            for trial in case.trials:
                number, findings = trial.number - first_trial, trial.repriced_findings()
                side.add_trial(case.id, number, findings, trial.usage, undercounted=trial.undercounted)
    side.matches_receipts, side.commits = reader.matches_receipts, reader.commits
    side.platforms = {_platform(card.orchestration, place.os, place.driver) for place in reader.places}
    return side


def _platform(plan: Orchestration, os: str, driver: str) -> Platform:
    """A runner's word is not the same as what everdict saw, and a boost would hide an agent's new need for memory."""
    if plan.self_hosted:
        driver = f"self-hosted {driver}"
    return Platform(os, f"{driver} with oomAutoBoost" if plan.oom_auto_boost else driver)


def _add_labels(source: Measure, old: Side, target: Measure, new: Side) -> None:
    """The baseline needs only the labels of the cases that the candidate lacks, or has in another form."""
    differing = {
        case_id
        for case_id, case in old.cases.items()
        if case_id not in new.cases or new.cases[case_id].content_digest != case.content_digest
    }
    for measure, side, wanted in ((target, new, new.cases.keys()), (source, old, differing)):
        if not wanted:
            continue
        for _, stored_id, document in scan(measure.card.dataset.cases.all(), "key", "document", at_once=1000):
            if (case_id := measure.compared_id(stored_id)) in wanted:
                labels = _labels_of(document)
                side.tasks[case_id] = labels.task[:_TASK_CHARS]
                for tag in set(labels.tags):
                    side.tags.setdefault(tag, []).append(case_id)


def _load_anchor(baseline: Measure, target: Measure, candidate: Side) -> Side | None:
    """Gathers each case from its own anchor. One that cannot be given the candidate's measure is left out."""
    anchor = None
    for row in Anchor.of(baseline.card.id, baseline.scoring.row.revision):
        source = Measure(RevisionScores(row.scorecard, row.revision), target.prices)
        # A row names its cases as the baseline does, and both the anchor and the candidate may have other ids for them.
        wanted = candidate.cases.keys() & set(map(baseline.compared_id, row.case_ids))
        if not wanted or source.scoring.ladder is None or source.card.manifest.user != candidate.user:
            continue
        source.renamed = renamed_cases(source, target)
        only = set(stored_ids(source.renamed, wanted).values())
        side = load_side(source, _regrader(source, target, candidate), target, only)
        anchor = anchor or replace(side, cases={}, metrics={})
        usable = {case_id for case_id in side.cases if side.edits.get(case_id, "edited") == "edited"}
        anchor.cases |= {case_id: side.cases[case_id] for case_id in usable if side.cases[case_id].verdicts}
        for name, series in side.metrics.items():
            gathered = anchor.metrics.setdefault(name, Series(series.direction))
            gathered.shifted |= series.shifted
            gathered.values |= {case_id: values for case_id, values in series.values.items() if case_id in usable}
    return anchor
