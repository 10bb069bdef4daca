"""Whether two sides are the same experiment, so that a difference can be put down to the agent."""

from collections.abc import Iterable
from typing import Literal

from everdict.schemas.diffs import Axis, Confound, ExperimentIdentity, UnverifiedAxis
from everdict.text import counted
from scorecards.gate.sides import Side
from scorecards.gate.wording import listed

_UNRESOLVED = "unresolved"


def experiment_identity(baseline: Side, candidate: Side, shared: list[str]) -> ExperimentIdentity:
    """Only shared cases are compared. One that a side lacks is a gap in coverage, not another experiment."""
    sides = (baseline, candidate)
    found: dict[Axis, Confound | None] = {
        "dataset_content": _sealed_cases("dataset_content", "content", sides, shared, 0) or _commits(*sides),
        "grading_plan": _sealed_cases("grading_plan", "graders", sides, shared, 1),
        "judge_set": _judges(*sides),
        "harness_model": _model(*sides),
        "execution_world": _world(*sides),
    }
    return ExperimentIdentity(
        held=[axis for axis, problem in found.items() if problem is None],
        confounds=[problem for problem in found.values() if problem and not isinstance(problem, UnverifiedAxis)],
        unverified=[problem for problem in found.values() if isinstance(problem, UnverifiedAxis)],
    )


def _sealed_cases(axis: Axis, part: str, sides: Iterable[Side], shared: list[str], seal: int) -> Confound | None:
    if len({side.manifest.identity_version for side in sides if side.manifest}) > 1:
        return _unverified(axis, "digest_era", f"Different releases sealed the {part} of the cases.")
    before, after = ([side.seals(case_id)[seal] for case_id in shared] for side in sides)
    changed = [case_id for case_id, old, new in zip(shared, before, after, strict=True) if old and new and old != new]
    if changed:
        return Confound(axis=axis, detail=f"The {part} of {counted(len(changed), 'case')} changed: {listed(changed)}.")
    if not all(before) or not all(after):
        return _unverified(axis, "unsealed", f"The {part} of some cases went unrecorded.")
    return None


def _commits(baseline: Side, candidate: Side) -> Confound | None:
    moved = sorted(case_id for case_id in baseline.commits if baseline.ran_on_another_commit(candidate, case_id))
    detail = f"The git ref of {counted(len(moved), 'case')} has moved to another commit: {listed(moved)}."
    return Confound(axis="dataset_content", detail=detail) if moved else None


def _judges(baseline: Side, candidate: Side) -> Confound | None:
    seals = {
        name: {baseline.judges.get(name), candidate.judges.get(name)}
        for name in sorted({*baseline.judges, *candidate.judges})
    }
    changed = [name for name, pair in seals.items() if None in pair or len(pair - {_UNRESOLVED}) > 1]
    if changed:
        return Confound(axis="judge_set", detail=f"Judges were added, removed or changed: {listed(changed)}.")
    if unresolved := [name for name, pair in seals.items() if _UNRESOLVED in pair]:
        return _unverified("judge_set", "unresolved", f"The model or rubric of {listed(unresolved)} went unrecorded.")
    return None


def _model(baseline: Side, candidate: Side) -> Confound | None:
    """A new harness may bring a new model. The same harness on another model is a change that nobody made."""
    if baseline.ingested and candidate.ingested:
        return None
    if not baseline.manifest or not candidate.manifest:
        return _unverified("harness_model", "unsealed", "One side has no record of its harness.")
    old, new = baseline.manifest.harness, candidate.manifest.harness
    if (old.id, old.version, old.spec_digest) != (new.id, new.version, new.spec_digest):
        return None
    if _UNRESOLVED in (old.model, new.model) or (old.model is None) != (new.model is None):
        return _unverified("harness_model", "unresolved", "The model of one side went unrecorded.")
    if old.model != new.model:
        return Confound(axis="harness_model", detail=f"The same harness ran on {old.model}, then on {new.model}.")
    if old.service_models != new.service_models:
        before, after = (listed(sorted((side.service_models or {}).values())) for side in (old, new))
        return Confound(axis="harness_model", detail=f"The same services ran on {before}, then on {after}.")
    return None


def _world(baseline: Side, candidate: Side) -> Confound | None:
    if baseline.ingested and candidate.ingested:
        return None
    if not baseline.worlds or not candidate.worlds:
        return _unverified("execution_world", "unsealed", "One side has no record of where it ran.")
    if baseline.worlds == candidate.worlds:
        return None
    old, new = (listed(sorted(f"{driver} on {os}" for os, driver in side.worlds)) for side in (baseline, candidate))
    return Confound(axis="execution_world", detail=f"The baseline ran in {old}, and the candidate in {new}.")


def _unverified(axis: Axis, reason: Literal["unsealed", "digest_era", "unresolved"], detail: str) -> UnverifiedAxis:
    return UnverifiedAxis(axis=axis, reason=reason, detail=detail)
