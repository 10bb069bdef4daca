from everdict.api.operations import Routes
from everdict.errors import Conflict
from everdict.schemas.base import Page, PageQuery, parse
from everdict.schemas.calibration import NewLabel
from everdict.schemas.judgments import Preview
from everdict.schemas.registry import Ref
from everdict.schemas.scorecards import ScorecardRecord
from everdict.schemas.scoring import (
    CalibrationQuery,
    CalibrationReport,
    JudgeRemoval,
    JudgeTrial,
    JudgmentRecord,
    LabelBatch,
    LabelCount,
    LabelRecord,
    RegisteredJudgeTrial,
    Restoration,
    RunLabel,
    ScoreRequest,
    TryResult,
    UnmeasuredRescore,
)
from everdict.storage.paging import page_of
from everdict.workspaces.access import Caller
from scorecards.lifecycle import rescoring
from scorecards.models import Label
from scorecards.records import judge_previews, labels
from scorecards.records.runs import counted_trial, find_run
from scorecards.records.scorecards import record_of
from scorecards.scores.lookup import find_scorecard

routes = Routes()
READ, RUN = "scorecards:read", "scorecards:run"


@routes.add("POST", "/groups/{id}/score", needs=RUN, status=202, name="score_group")
@routes.add("POST", "/scorecards/{id}/score", needs=RUN, status=202)
def score_scorecard(caller: Caller, id: str, body: ScoreRequest) -> ScorecardRecord:
    """Judge the stored runs as a new scoring revision. Each judge replaces its own scores; the others are kept."""
    rescoring.rescore(caller, find_scorecard(caller, id), body.judges)
    return record_of(find_scorecard(caller, id), 0)


@routes.add("POST", "/scorecards/{id}/rescore-unmeasured", needs=RUN)
def rescore_unmeasured_scores(caller: Caller, id: str) -> UnmeasuredRescore:
    """Start a scoring revision in which the sealed judges look again at the runs that they failed to judge."""
    return rescoring.rescore_unmeasured(caller, find_scorecard(caller, id))


@routes.add("POST", "/scorecards/{id}/remove-judges", needs=RUN, status=202)
def remove_scorecard_judges(caller: Caller, id: str, body: JudgeRemoval) -> ScorecardRecord:
    """Start a scoring revision without these judges' scores. No judge runs."""
    rescoring.remove_judges(caller, find_scorecard(caller, id), body.judges)
    return record_of(find_scorecard(caller, id), 0)


@routes.add("POST", "/scorecards/{id}/restore", needs=RUN, status=202)
def restore_scoring_revision(caller: Caller, id: str, body: Restoration) -> ScorecardRecord:
    """Make an earlier revision's judges and scores current again, as a new revision. No judge runs."""
    rescoring.restore(caller, find_scorecard(caller, id), body.revision)
    return record_of(find_scorecard(caller, id), 0)


@routes.add("POST", "/judges/preview", needs="judges:read")
def preview_judge(caller: Caller, body: JudgeTrial) -> Preview:
    """Exactly what a judge would be shown, with the evidence that it has and lacks. No model is called."""
    return judge_previews.preview_judge(caller, body)


@routes.add("POST", "/judges/try", needs=RUN)
def try_judge(caller: Caller, body: JudgeTrial) -> TryResult:
    """Judge one stored run or pasted trace, and store nothing."""
    return judge_previews.try_judge(caller, body)


@routes.add("POST", "/judges/{id}/try", needs=RUN, no_tool="try_judge takes a registered judge too.")
def try_registered_judge(caller: Caller, id: str, body: RegisteredJudgeTrial) -> TryResult:
    """Judge one stored run or pasted trace with a registered judge, and store nothing."""
    judge = parse(Ref, {"id": id, "version": body.version}, "The judge")
    return judge_previews.try_judge(caller, JudgeTrial(spec=judge, evidence=body.evidence, runtime=body.runtime))


@routes.add("GET", "/runs/{id}/judgments", needs="runs:read")
def list_run_judgments(caller: Caller, id: str, query: PageQuery) -> Page[JudgmentRecord]:
    """Every judgment of a run, oldest first, with the raw reply and each call's tokens and cost."""
    return page_of(
        counted_trial(find_run(caller, id)).judgments.exclude(judged_at=None), query, judge_previews.judgment_record
    )


@routes.add("POST", "/runs/{id}/labels", needs="labels:write", status=201)
def label_run(caller: Caller, id: str, body: RunLabel) -> LabelCount:
    """Give your own verdict on a run. It changes no score, and earlier labels are kept."""
    run = find_run(caller, id)
    if run.trial_id is None:
        raise Conflict("Only the runs of a scorecard can be labelled.")
    return labels.add_labels(caller, run.scorecard, [NewLabel(run_id=run.id, passed=body.passed, note=body.note)])


@routes.add("DELETE", "/runs/{id}/labels", needs="labels:write", status=204)
def remove_run_label(caller: Caller, id: str) -> None:
    """Take back your own labels of a run. Other people's stay."""
    Label.objects.filter(trial__receipt__run=find_run(caller, id), created_by=caller.subject).delete()


@routes.add("GET", "/runs/{id}/labels", needs="runs:read")
def list_run_labels(caller: Caller, id: str, query: PageQuery) -> Page[LabelRecord]:
    """A run's labels, oldest first. The last one counts."""
    run = find_run(caller, id)
    return page_of(labels.label_rows(run.scorecard).filter(trial__receipt__run=run), query, labels.label_record)


@routes.add("POST", "/scorecards/{id}/labels", needs="labels:write", status=201)
def label_scorecard_runs(caller: Caller, id: str, body: LabelBatch) -> LabelCount:
    """Label many runs at once. If one label is refused, none is stored."""
    return labels.add_labels(caller, find_scorecard(caller, id), body.labels)


@routes.add("GET", "/scorecards/{id}/labels", needs=READ)
def list_scorecard_labels(caller: Caller, id: str, query: PageQuery) -> Page[LabelRecord]:
    """Every label of a scorecard's runs, oldest first."""
    return page_of(labels.label_rows(find_scorecard(caller, id)), query, labels.label_record)


@routes.add("GET", "/scorecards/{id}/calibration", needs=READ)
def calibrate_judge(caller: Caller, id: str, query: CalibrationQuery) -> CalibrationReport:
    """How far a judge agrees with the labels, and the pass rate corrected for its errors."""
    return labels.calibration_report(find_scorecard(caller, id), query.judge)
