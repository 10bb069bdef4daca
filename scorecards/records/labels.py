"""This module reads people's own verdicts on runs, and what they say about a judge."""

from collections.abc import Sequence
from typing import Any

from django.core.cache import cache
from django.db.models import QuerySet

from everdict.core import limits
from everdict.core.text import as_text
from everdict.datasets.names import tasks_for_names
from everdict.errors import BadRequest, suggest
from everdict.schemas.calibration import NewLabel
from everdict.schemas.judges import SealedJudge
from everdict.schemas.registry import Ref
from everdict.schemas.results import Findings
from everdict.schemas.scores import Score
from everdict.schemas.scoring import CalibrationReport, Disagreement, LabelCount, LabelRecord
from everdict.storage.paging import scan
from everdict.workspaces.access import Caller
from scorecards.models import Label, Scorecard, Trial
from scorecards.models.locks import kept_from_deletion
from scorecards.rules.statistics.calibration import JudgedRun, calibrate
from scorecards.scores.revisions import RevisionScores, not_judged


def label_rows(card: Scorecard) -> QuerySet[Label, Any]:
    columns = (
        "trial__receipt__run_id",
        "trial__case__key",
        "trial__number",
        "passed",
        "note",
        "created_by",
        "created_at",
    )
    return Label.objects.filter(trial__scorecard=card).values_list("pk", *columns, named=True)


def label_record(row: Any) -> LabelRecord:
    names = ("run_id", "case_id", "trial", "passed", "note", "created_by", "created_at")
    return LabelRecord(**dict(zip(names, row[1:], strict=True)))


def _newest(labels: QuerySet[Label]) -> dict[int, tuple[bool, str | None]]:
    rows = labels.order_by("pk").values_list("trial_id", "passed", "note")
    return {trial_id: (passed, note) for trial_id, passed, note in rows}


def add_labels(caller: Caller, card: Scorecard, labels: Sequence[NewLabel]) -> LabelCount:
    """Stores all of them or none."""
    trials = card.trials.filter(receipt__isnull=False)
    if len(labels) == 1 and labels[0].run_id:
        trials = trials.filter(receipt__run_id=labels[0].run_id)
    by_run, by_case = {}, {}
    for pk, run_id, case_id, number in scan(trials, "receipt__run_id", "case__key", "number"):
        by_run[run_id] = by_case[case_id, number] = pk
    given: dict[int, tuple[bool, str | None]] = {}
    for label in labels:
        name = f"the run {label.run_id!r}" if label.run_id else f"the case {label.case_id!r}"
        if not label.run_id and label.trial is None and card.orchestration.trials > 1:
            raise BadRequest(
                f"A label for {name} must say which trial, since it ran {card.orchestration.trials} times."
            )
        trial_id = by_run.get(label.run_id) if label.run_id else by_case.get((label.case_id, label.trial or 0))
        if trial_id is None:
            raise BadRequest(f"The scorecard has no result that counts for {name}{_of_trial(label)}.")
        if given.setdefault(trial_id, (label.passed, label.note))[0] != label.passed:
            raise BadRequest(f"There is both a pass and a fail among the labels for {name}{_of_trial(label)}.")
    # A label that agrees with a teammate's is still this person's own, so it is stored.
    earlier = Label.objects.filter(trial__in=trials).order_by("pk")
    newest = {trial_id: label for trial_id, *label in earlier.values_list("trial_id", "passed", "note", "created_by")}
    with kept_from_deletion(card):
        stored = Label.objects.bulk_create(
            Label(trial_id=trial_id, passed=passed, note=note, created_by=caller.subject)
            for trial_id, (passed, note) in given.items()
            if newest.get(trial_id) != [passed, note, caller.subject]
        )
    return LabelCount(stored=len(stored), unchanged=len(labels) - len(stored))


def _of_trial(label: NewLabel) -> str:
    return "" if label.run_id or label.trial is None else f", trial {label.trial}"


def calibration_report(card: Scorecard, judge_id: str | None) -> CalibrationReport:
    scoring, labels = RevisionScores(card), _newest(Label.objects.filter(trial__scorecard=card))
    judge = _chosen(scoring.judges, judge_id)
    if not labels:
        raise BadRequest(f"No run of this scorecard has a label. Add some with: everdict label {card.id} FILE")
    verdicts = _verdicts(scoring, judge)
    runs = {
        pk: JudgedRun(str(case), verdict, labels[pk][0] if pk in labels else None)
        for pk, case, verdict in verdicts
        if verdict is not None
    }
    differing = sorted((not run.verdict, pk) for pk, run in runs.items() if run.label == (not run.verdict))
    return CalibrationReport(
        **dict(calibrate(list(runs.values()))),
        scorecard_id=card.id,
        judge=Ref(id=judge.id, version=judge.version),
        revision=scoring.row.revision,
        unmeasured=len(verdicts) - len(runs),
        disagreements=_disagreements(scoring, judge, {pk: labels[pk] for _, pk in differing[: limits.INLINE_ITEMS]}),
    )


def _verdicts(scoring: RevisionScores, judge: SealedJudge) -> list[tuple[int, int, bool | None]]:
    """Returns the key of each judged trial and of its case, and the judge's verdict."""

    def read() -> list[tuple[int, int, bool | None]]:
        rows = scoring.card.judgments.filter(scoring.counted, judge=judge.id)
        # A later revision's rows have greater keys, so each replaces its trial's earlier one.
        newest: dict[int, tuple[int, int, bool | None]] = {}
        for _, pk, case, stored in scan(rows, "trial_id", "trial__case_id", "findings"):
            if not stored:
                newest[pk] = (pk, case, None)
            elif scores := Findings.model_validate_json(stored).scores:
                newest[pk] = (pk, case, _overall(scores, judge).passed)
            else:
                # The case is not among the judge's.
                newest.pop(pk, None)
        return sorted(newest.values())

    if scoring.row.finished_at is None:
        return read()
    # A finished revision never changes, so a new label need not cost another read of every judgment.
    return (
        cache.get_or_set(f"verdicts:{scoring.card.id}:{scoring.row.revision}:{judge.digest}", read, timeout=None) or []
    )


def _overall(scores: list[Score], judge: SealedJudge) -> Score:
    return next((score for score in scores if score.metric == judge.metric), None) or not_judged(judge.id, "No score.")


def _disagreements(
    scoring: RevisionScores, judge: SealedJudge, labels: dict[int, tuple[bool, str | None]]
) -> list[Disagreement]:
    judgments = scoring.judgments(labels)
    rows = Trial.objects.filter(pk__in=labels).values_list("pk", "receipt__run_id", "case__key", "number")
    trials = {pk: names for pk, *names in rows}
    found = []
    for pk, (label, note) in labels.items():
        run_id, case_id, number = trials[pk]
        scores = Findings.model_validate_json(judgments[pk][judge.id][1] or "").scores
        about = {"verdict": not label, "label": label, "reason": _reason(_overall(scores, judge)), "note": note}
        found.append(Disagreement(run_id=run_id, case_id=case_id, trial=number, **about))
    tasks = tasks_for_names(scoring.card.dataset_cases, [one.case_id for one in found])
    for one in found:
        one.task = tasks.get(one.case_id)
    return found


def _reason(score: Score) -> str | None:
    detail = score.detail.get("reason", score.detail) if isinstance(score.detail, dict) else score.detail
    return None if detail is None else as_text(detail)


def _chosen(judges: list[SealedJudge], judge_id: str | None) -> SealedJudge:
    if not judges:
        raise BadRequest("This scorecard has no judge to calibrate. `everdict score` adds one.")
    for judge in judges:
        if judge.id == judge_id or (judge_id is None and len(judges) == 1):
            return judge
    problem = f"no judge {judge_id!r}" if judge_id else "several judges"
    raise BadRequest(f"This scorecard has {problem}. {suggest(judge_id or '', (judge.id for judge in judges))}")
