"""This module shows the baseline's stored trials to the candidate's judges.

Judges cost money and take time, so this is a child scorecard of the candidate, which runs no agent. It holds copies of
the baseline's runs under the candidate's cases.
"""

from itertools import islice

from everdict.schemas.gate_decisions import TrialRequest
from everdict.schemas.scorecards import Subset
from everdict.schemas.scores import Score
from everdict.schemas.submissions import Budget
from everdict.storage.paging import scan
from scorecards.gate.measures import Measure
from scorecards.gate.regrading import Judged
from scorecards.gate.renames import renamed_cases
from scorecards.judging.queueing import is_judged, queue_judgments
from scorecards.models import Gate, Scorecard, Trial
from scorecards.queue.creation import copy_runs, like, store
from scorecards.scores.revisions import RevisionScores


def start_judging(gate: Gate, candidate: Scorecard, unjudged: dict[str, list[str]], usd: float | None) -> Scorecard:
    """Call it in a transaction. `unjudged` holds the ids of the judges that each case needs."""
    panel = RevisionScores(candidate).row.panel.only(
        sorted({judge for judges in unjudged.values() for judge in judges})
    )
    source = Measure(RevisionScores(gate.baseline, gate.baseline_scoring.revision))
    source.renamed = renamed_cases(source, Measure(RevisionScores(candidate)))
    stored = [
        trial._replace(case_id=source.compared_id(trial.case_id))
        for trial in source.scoring.trials()
        if source.compared_id(trial.case_id) in unjudged
        and trial.findings
        and any(is_judged(judge, trial.findings.failure, trial.state) for judge in panel.judges)
    ]
    trials = gate.baseline.orchestration.trials
    request = TrialRequest(side="baseline", case_ids=sorted(unjudged), trials=trials, first_trial=0, judges_only=True)
    child = child_of(gate, candidate, request)
    child.requested = len(stored)
    child.orchestration.budget = Budget(usd=usd) if usd else None
    keys = {key: pk for pk, key in scan(candidate.dataset.cases.all(), "key") if key in unjudged}
    store(
        child, ((keys[one.case_id], one.number, Trial.JUDGING, None) for one in stored), panel, candidate.owner_process
    )
    copies = [pk for (pk,) in scan(child.trials.all())]
    copy_runs(gate.baseline, child, {one.pk: copy for one, copy in zip(stored, copies, strict=True)})
    failures = (one.findings.failure if one.findings else None for one in stored)
    wanted = (
        (copy, judge.id, failure) for copy, failure in zip(copies, failures, strict=True) for judge in panel.judges
    )
    queue_judgments(child.id, 1, wanted)
    return child


def child_of(gate: Gate, candidate: Scorecard, request: TrialRequest) -> Scorecard:
    """Returns an unsaved scorecard with the candidate's cases and measure, and the requested side's agent."""
    child = like(candidate, kind=Scorecard.Kind.CONFIRMATION, requested=request.runs, created_by=gate.created_by)
    plan, origin = candidate.orchestration, candidate.origin
    if request.side == "baseline" and not request.judges_only:
        baseline = gate.baseline
        grading = ("graders", "case_graders", "grader_revisions", "grader_sources", "grader_folder", "prices")
        measure = {name: getattr(plan, name) for name in grading}
        secrets = sorted({*plan.secrets, *baseline.orchestration.secrets})
        plan, origin = baseline.orchestration.model_copy(update=measure | {"secrets": secrets}), baseline.origin
        child.harness = baseline.harness
        child.manifest = candidate.manifest.model_copy(update={"harness": baseline.manifest.harness})
    no_delivery = dict.fromkeys(("min_pass_rate", "trace_sink", "webhook"))
    child.orchestration = plan.model_copy(update={"trials": request.trials, **no_delivery})
    child.orchestration.record = None
    child.orchestration.reuse = plan.reuse if request.paired else None
    child.origin = origin.model_copy(update={"source": "gate", "retry_of": None, "rerun": None})
    child.parent, child.paused, child.gate_request = candidate, candidate.paused, request
    child.case_count = len(request.case_ids)
    child.subset = Subset(total=candidate.dataset.cases.count(), selected=child.case_count)
    return child


def is_judges_only(child: Scorecard) -> bool:
    return bool(child.gate_request and child.gate_request.judges_only)


def judged_again(baseline: Scorecard, candidate: Measure) -> Judged:
    """Returns what the candidate's own gate has had its present judges say of this baseline."""
    judged: dict[tuple[str, int], list[Score]] = {}
    if not (candidate.judges and candidate.card.gates.filter(submitted=True, baseline=baseline).exists()):
        return judged
    for child in filter(is_judges_only, candidate.card.children.all()):
        scoring = RevisionScores(child)
        present = {judge.metric for judge in scoring.judges if candidate.judge_digests.get(judge.id) == judge.digest}
        rows = scan(child.trials.all(), "case__key", "number")
        while batch := list(islice(rows, 500)):
            scores = scoring.judge_scores([pk for pk, _, _ in batch])
            for pk, case_id, number in batch:
                given = [score for score in scores.get(pk, ()) if score.grader_id in present]
                judged[case_id, number] = [score.model_copy(update={"detail": None}) for score in given]
    return judged
