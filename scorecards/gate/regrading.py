"""This module grades stored trials again with another scorecard's measure, in memory, and changes no score."""

from collections.abc import Mapping

from everdict.core.metric_names import LATENCY
from everdict.schemas.cases import EvalCase
from everdict.schemas.results import Evidence, Findings
from everdict.schemas.scorecards import Orchestration
from everdict.schemas.scores import Score
from everdict.schemas.trace import final_answer
from everdict.workspaces.access import why_local_runtime_is_off
from judges.graders.catalog import grade_without_sandbox
from judges.graders.commands import SandboxGrader
from runners.job import AgentRun
from scorecards.gate.measures import Measure, Regrading, is_given_the_same, regrading
from scorecards.gate.stored_trials import StoredCase, StoredTrial
from scorecards.judging.queueing import is_judged
from scorecards.models import Scorecard, Trial
from scorecards.rules.gate.sides import CaseEvidence, Edit
from scorecards.scores.revisions import not_judged

Judged = Mapping[tuple[str, int], list[Score]]
"""This is what the target's judges said of the source's trials, by case and trial number."""


class Regrader:
    """With `strict`, an edited case is left as it is, and only a change in everdict's own graders is made up for."""

    def __init__(
        self,
        source: Measure,
        target: Measure,
        target_cases: Mapping[str, CaseEvidence] | None,
        judged: Judged | None = None,
        strict: bool = False,
    ) -> None:
        """Without `target_cases`, the source is its own target."""
        self._source, self._target, self._target_cases = source, target, target_cases
        self._judged, self._strict = judged or {}, strict
        self._why_no_local_code = why_local_runtime_is_off()
        self.edits: dict[str, Edit] = {}
        self.replaced_metrics: set[str] = set()
        """These are the metrics that had a stored score which no longer counts."""
        self.unjudged: dict[str, list[str]] = {}
        """This gives, for each case, the target's judges that have yet to see its stored trials."""

    def regrade(self, cases: list[StoredCase]) -> None:
        """Replaces the findings of their trials."""
        chosen = [case for case in cases if self._needs_a_look(case)]
        stored = _documents(self._source.card, [case.stored_id for case in chosen])
        old = {case.id: stored[case.stored_id] for case in chosen}
        new = old | _documents(self._target.card, [case.id for case in chosen if self._is_edited(case)])
        plans = []
        for case in chosen:
            if not is_given_the_same(old[case.id], new[case.id], self._source, self._target):
                self.edits[case.id] = "reworded"
            elif plan := regrading(old[case.id], new[case.id], self._source, self._target):
                plans.append((case, plan))
            elif self._is_edited(case):
                self.edits[case.id] = "not_regraded"
        needed = [trial.pk for case, plan in plans if plan.graders for trial in case.trials]
        rows = Trial.objects.filter(pk__in=needed).values_list("pk", "receipt__run__evidence")
        evidence = {pk: text or "" for pk, text in rows}
        for case, plan in plans:
            regraded = self._regraded(case, plan, evidence)
            if regraded is not None:
                for trial, findings in zip(case.trials, regraded, strict=True):
                    scores = trial.findings.scores
                    self.replaced_metrics.update(score.metric for score in scores if score.grader_id in plan.stale)
                    trial.findings = findings
            # Where only everdict's own code changed, the stored scores stand if they must.
            if self._is_edited(case):
                self.edits[case.id] = "not_regraded" if regraded is None else "edited"

    def _needs_a_look(self, case: StoredCase) -> bool:
        if self._target_cases is not None and case.id not in self._target_cases:
            return False
        return not self._strict if self._is_edited(case) else bool(self._source.outdated)

    def _is_edited(self, case: StoredCase) -> bool:
        if self._target_cases is None:
            return False
        now = self._target_cases[case.id]
        return (
            case.content_digest != now.content_digest
            or self._source.digest_of(case.grading_digest) != now.grading_digest
            or self._source.judge_digests != self._target.judge_digests
        )

    def _regraded(self, case: StoredCase, plan: Regrading, evidence: dict[int, str]) -> list[Findings] | None:
        """Returns None if the case cannot be given the target's measure."""
        if any(isinstance(grader, SandboxGrader) and grader.grader_id in plan.changed for grader in plan.graders):
            return None
        ladder, stored_ladder = self._target.scoring.ladder, self._source.scoring.ladder
        assert ladder and stored_ladder
        regraded, is_whole = [], True
        for trial in case.trials:
            failure, before = trial.findings.failure, stored_ladder.decide(trial.findings)
            if before.outcome in ("error", "cancelled"):
                regraded.append(trial.findings)
                continue
            kept = [score for score in trial.findings.scores if score.grader_id not in plan.stale]
            fresh = self._grade(plan, trial, evidence[trial.pk]) if plan.graders else []
            judged = self._judge(case.id, plan, trial, before.outcome)
            verdict = ladder.decide(Findings(scores=kept + fresh + judged, failure=failure)).verdict
            lost_a_judge = any(score.status != "measured" and score.metric in plan.changed for score in judged)
            is_whole &= not lost_a_judge and (verdict is not None or before.verdict is None)
            # A new measure that the stored trial cannot have is left out, once it is known not to decide the trial.
            measured = [score for score in fresh + judged if score.status == "measured" or verdict is None]
            regraded.append(Findings(scores=kept + measured, failure=failure))
        return regraded if is_whole else None

    def _grade(self, plan: Regrading, trial: StoredTrial, evidence: str) -> list[Score]:
        run = _stored_run(Evidence.model_validate_json(evidence), trial, self._source.card.orchestration)
        why = "The trial's sandbox is gone."
        root = self._target.card.orchestration.root
        return grade_without_sandbox(
            plan.graders,
            run,
            run_id="",
            trial=trial.number,
            case=plan.case,
            root=root,
            why_no_local_code=self._why_no_local_code,
            why=why,
        )

    def _judge(self, case_id: str, plan: Regrading, trial: StoredTrial, outcome: str) -> list[Score]:
        scores = []
        for judge in plan.judges:
            if not (judge.spec.applies_to(plan.case) and is_judged(judge, trial.findings.failure, outcome)):
                continue
            given = [
                score for score in self._judged.get((case_id, trial.number), ()) if score.grader_id == judge.metric
            ]
            if not given:
                self.unjudged[case_id] = [one.id for one in plan.judges]
                given = [not_judged(judge.id, "Not judged yet.").model_copy(update={"required": judge.spec.required})]
            scores += given
        return scores


def _documents(card: Scorecard, case_ids: list[str]) -> dict[str, EvalCase]:
    rows = card.dataset.cases.filter(key__in=case_ids).values_list("key", "document")
    return {key: EvalCase.model_validate_json(document) for key, document in rows}


def _stored_run(evidence: Evidence, trial: StoredTrial, plan: Orchestration) -> AgentRun:
    """Returns the agent's run as its graders saw it, but for its sandbox."""
    slots, snapshot = evidence.evidence, evidence.snapshot
    answer = slots.final_answer if slots and slots.final_answer is not None else final_answer(evidence.trace)
    has_steps = plan.has_every_step(evidence)
    if plan.ingest:
        has_steps = not any(event.kind == "error" for event in evidence.trace)
    return AgentRun(
        evidence.trace,
        answer,
        answer_cut="stdout" in (evidence.truncated or ()),
        steps_collected=has_steps,
        failure=trial.findings.failure,
        duration_ms=trial.usage[LATENCY],
        traced_ms=evidence.traced_ms,
        slots=slots,
        snapshot=snapshot if snapshot.kind == "repo" else None,
        browser=snapshot if snapshot.kind == "browser" else None,
    )
