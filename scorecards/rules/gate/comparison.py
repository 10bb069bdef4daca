"""This module pairs two sides by case, and finds which cases compare and whether the sides are one experiment."""

from collections.abc import Collection
from functools import cached_property

from everdict.core.text import counted, one_line
from everdict.schemas.diffs import (
    Axis,
    Comparability,
    Confound,
    ExperimentIdentity,
    SideCoverage,
    SideName,
    UnverifiedAxis,
)
from everdict.schemas.gate_decisions import GatePolicy
from everdict.schemas.policy import CriticalCase
from scorecards.rules.gate.metrics import Metric, kind_changes, metric_coverage, shared_metrics
from scorecards.rules.gate.sides import Edit, Side
from scorecards.rules.gate.tallies import Tally
from scorecards.rules.gate.wording import case_name, listed, short_case_name

_TASK_CHARS = 120
_UNRESOLVED = "unresolved"


class Comparison:
    """The diff and both gates read this, and nothing in it is cut short."""

    def __init__(self, baseline: Side, candidate: Side, policy: GatePolicy) -> None:
        self.baseline, self.candidate, self.policy = baseline, candidate, policy
        self.sides: dict[SideName, Side] = {"baseline": baseline, "candidate": candidate}
        self.only_in_baseline = sorted(baseline.cases.keys() - candidate.cases.keys())
        self.only_in_candidate = sorted(candidate.cases.keys() - baseline.cases.keys())
        self.shared: list[str] = []
        """These cases are compared, sorted so that no decision depends on the order in which they were read."""
        self.changed: dict[Edit, list[str]] = {"edited": [], "reworded": [], "not_regraded": []}
        self._confounded: dict[Axis, list[str]] = {}
        self._changed_judges = _changed_judges(baseline, candidate)
        may_differ = self._changed_judges or baseline.commits
        for case_id in sorted(case_id for case_id in candidate.cases if case_id in baseline.cases):
            if may_differ or baseline.cases[case_id][:2] != candidate.cases[case_id][:2]:
                self._place(case_id)
            else:
                self.shared.append(case_id)

        self.verdicts = {
            name: {case_id: case.verdicts for case_id, case in side.cases.items()} for name, side in self.sides.items()
        }
        old, new = self.verdicts.values()
        self.tallies = {key: Tally.of(old[key], new[key]) for key in self.shared if old[key] and new[key]}
        self.unscored = [case_id for case_id in self.shared if case_id not in self.tallies]
        self.coverage = {name: _side_coverage(side, self.verdicts[name]) for name, side in self.sides.items()}
        self.metric_coverage = metric_coverage(baseline, candidate, self.shared)
        self.kind_changes = kind_changes(baseline, candidate)
        self.unresolvable = [name for name, side in self.sides.items() if side.policy is None]

    def _place(self, case_id: str) -> None:
        """A case that differs is compared only if it was graded again, or if the policy takes it as it is."""
        axes = self._differences(case_id)
        edit = self.baseline.edits.get(case_id)
        if self.moved_commit(case_id) or (edit is None and "dataset_content" in axes):
            edit = "reworded"
        elif edit is None and axes:
            edit = "not_regraded"
        if edit is None:
            self.shared.append(case_id)
        elif edit == "edited":
            self.shared.append(case_id)
            self.changed[edit].append(case_id)
        elif self.policy.comparability == "require_full" or (axes and set(axes) <= set(self.policy.allow_confounds)):
            self.shared.append(case_id)
            for axis in axes:
                self._confounded.setdefault(axis, []).append(case_id)
        else:
            self.changed[edit].append(case_id)

    def _differences(self, case_id: str) -> list[Axis]:
        old, new = self.baseline.cases[case_id], self.candidate.cases[case_id]
        axes: list[Axis] = []
        if old.content_digest != new.content_digest or self.moved_commit(case_id):
            axes.append("dataset_content")
        if old.grading_digest != new.grading_digest:
            axes.append("grading_plan")
        if self._changed_judges:
            axes.append("judge_set")
        return axes

    def moved_commit(self, case_id: str) -> bool:
        old, new = self.baseline.commits.get(case_id), self.candidate.commits.get(case_id)
        return bool(old and new and old != new)

    @cached_property
    def experiment(self) -> ExperimentIdentity:
        found: dict[Axis, Confound | None] = {
            "dataset_content": self._case_confound("dataset_content", "content or the git commit"),
            "grading_plan": self._case_confound("grading_plan", "graders"),
            "judge_set": self._judge_confound(),
            "harness_model": _model_confound(self.baseline, self.candidate),
            "execution_world": _platform_confound(self.baseline, self.candidate),
        }
        if any(side.user for side in self.sides.values()):
            found["simulated_user"] = _user_confound(self.baseline, self.candidate)
        return ExperimentIdentity(
            held=[axis for axis, problem in found.items() if problem is None],
            confounds=[problem for problem in found.values() if problem and not isinstance(problem, UnverifiedAxis)],
            unverified=[problem for problem in found.values() if isinstance(problem, UnverifiedAxis)],
        )

    def _case_confound(self, axis: Axis, part: str) -> Confound | None:
        if len({side.manifest.identity_version for side in self.sides.values() if side.manifest}) > 1:
            return UnverifiedAxis(axis=axis, reason="digest_era", detail="Different releases sealed the cases.")
        if cases := self._confounded.get(axis):
            return Confound(
                axis=axis, detail=f"The {part} of {counted(len(cases), 'case')} changed: {self.names_of(cases)}."
            )
        return None

    def _judge_confound(self) -> Confound | None:
        if "judge_set" in self._confounded:
            detail = f"Judges were added, removed or changed: {listed(self._changed_judges)}."
            return Confound(axis="judge_set", detail=detail)
        seals = [seal for side in self.sides.values() for seal in side.judges.items()]
        if unresolved := sorted({name for name, digest in seals if digest == _UNRESOLVED}):
            detail = f"The model or rubric of {listed(unresolved)} went unrecorded."
            return UnverifiedAxis(axis="judge_set", reason="unresolved", detail=detail)
        return None

    def task_of(self, case_id: str) -> str | None:
        task = self.candidate.tasks.get(case_id) or self.baseline.tasks.get(case_id)
        return one_line(task, _TASK_CHARS) if task else None

    def name_of(self, case_id: str) -> str:
        return case_name(case_id, self.task_of(case_id))

    def names_of(self, cases: Collection[str]) -> str:
        return listed(cases, lambda case_id: short_case_name(case_id, self.task_of(case_id)))

    @cached_property
    def metrics(self) -> list[Metric]:
        return shared_metrics(self.baseline, self.candidate, self.shared, self.policy)

    @cached_property
    def has_trials(self) -> bool:
        return any(self.coverage[name].trials > len(side.cases) for name, side in self.sides.items())

    @cached_property
    def policies_differ(self) -> bool:
        """Compares what decides a verdict. Declaring a case critical changes the digest, but no verdict."""
        if self.unresolvable:
            return False
        old, new = self.baseline.ladder.policy, self.candidate.ladder.policy
        return (old.metrics, old.rungs, old.fallback) != (new.metrics, new.rungs, new.fallback)

    @cached_property
    def comparability(self) -> Comparability:
        measured = [(metric.baseline_measured, metric.candidate_measured) for metric in self.metric_coverage]
        no_shared_metric = measured and not any(old and new for old, new in measured)
        if self.unresolvable or self.policies_differ or not self.shared or no_shared_metric:
            return "none"
        one_sided = self.missing_cases or self.only_in_candidate
        errors = any(side.trials_without_verdict for side in self.coverage.values())
        uneven = any(old != new for old, new in measured)
        return "partial" if one_sided or errors or uneven or self.kind_changes else "full"

    @property
    def removed(self) -> list[str]:
        """A subset or an ingest does not say whether the cases that it lacks are gone, so it has removed none."""
        return [] if self.candidate.subset or self.candidate.ingested else self.only_in_baseline

    @cached_property
    def lost(self) -> list[str]:
        """Returns the baseline's cases that an edit took out of every test."""
        return sorted([*self.removed, *self.changed["reworded"], *self.changed["not_regraded"]])

    @property
    def missing_cases(self) -> int:
        """Cases of the baseline that could not be compared."""
        return len(self.baseline.cases) - len(self.tallies)

    @property
    def missing_fraction(self) -> float:
        return self.missing_cases / max(1, len(self.baseline.cases))

    @property
    def unmeasured_fraction(self) -> float:
        return max(side.unmeasured_fraction or 0.0 for side in self.coverage.values())

    @cached_property
    def critical(self) -> set[str]:
        """Uses the candidate's, since it is the one asking to ship. A matcher that fits no case stands for itself."""
        known = [*self.candidate.cases, *self.only_in_baseline]
        critical = set()
        for matcher in critical_matchers(self.candidate):
            if matcher.case_id is None:
                critical.update(list(filter(matcher.matches, known)) or [f"{matcher.prefix}*"])
            else:
                critical.add(matcher.case_id)
        return critical - set(self.removed)

    @cached_property
    def absent_critical(self) -> list[str]:
        return sorted(case_id for case_id in self.critical if not self.verdicts["candidate"].get(case_id))

    @cached_property
    def crashed_everywhere(self) -> bool:
        trials = (trial for case in self.candidate.cases.values() for trial in case.trials)
        decided = (trial for trial in trials if trial.verdict is not None)
        return bool(self.tallies) and all(trial.crashed and not trial.verdict for trial in decided)


def critical_matchers(*sides: Side) -> list[CriticalCase]:
    return [matcher for side in sides if side.policy for matcher in side.policy.critical_cases]


def _side_coverage(side: Side, verdicts: dict[str, bytes]) -> SideCoverage:
    trials = sum(len(case.trials) for case in side.cases.values())
    return SideCoverage(
        scores=side.scores,
        unmeasured=side.unmeasured_scores,
        unmeasured_fraction=side.unmeasured_scores / side.scores if side.scores else None,
        trials=trials,
        trials_without_verdict=trials - sum(map(len, verdicts.values())),
    )


def _changed_judges(baseline: Side, candidate: Side) -> list[str]:
    changed = []
    for name in sorted({*baseline.judges, *candidate.judges}):
        seals = {baseline.judges.get(name), candidate.judges.get(name)}
        if None in seals or len(seals - {_UNRESOLVED}) > 1:
            changed.append(name)
    return changed


def _model_confound(baseline: Side, candidate: Side) -> Confound | None:
    """A new harness may bring a new model. The same harness on another model is a change that nobody made."""
    if baseline.ingested and candidate.ingested:
        return None
    if not baseline.manifest or not candidate.manifest:
        return UnverifiedAxis(axis="harness_model", reason="unsealed", detail="One side has no record of its harness.")
    old, new = baseline.manifest.harness, candidate.manifest.harness
    if (old.id, old.version, old.spec_digest) != (new.id, new.version, new.spec_digest):
        return None
    if _UNRESOLVED in (old.model, new.model) or (old.model is None) != (new.model is None):
        return UnverifiedAxis(
            axis="harness_model", reason="unresolved", detail="The model of one side went unrecorded."
        )
    if old.model != new.model:
        return Confound(axis="harness_model", detail=f"The same harness ran on {old.model}, then on {new.model}.")
    if old.service_models != new.service_models:
        before, after = (listed(sorted((side.service_models or {}).values())) for side in (old, new))
        return Confound(axis="harness_model", detail=f"The same services ran on {before}, then on {after}.")
    return None


def _user_confound(baseline: Side, candidate: Side) -> Confound | None:
    if baseline.user == candidate.user:
        return None
    if baseline.user and candidate.user:
        return Confound(axis="simulated_user", detail="The simulated user's model, instructions or maxTurns changed.")
    return Confound(axis="simulated_user", detail="Only one side had a simulated user.")


def _platform_confound(baseline: Side, candidate: Side) -> Confound | None:
    if baseline.ingested and candidate.ingested:
        return None
    if not baseline.platforms or not candidate.platforms:
        return UnverifiedAxis(
            axis="execution_world", reason="unsealed", detail="One side has no record of where it ran."
        )
    if baseline.platforms == candidate.platforms:
        return None
    old, new = (listed(sorted(f"{driver} on {os}" for os, driver in side.platforms)) for side in (baseline, candidate))
    return Confound(axis="execution_world", detail=f"The baseline ran in {old}, and the candidate in {new}.")
