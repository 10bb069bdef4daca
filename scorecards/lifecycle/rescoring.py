"""This module judges a finished scorecard's runs again. No agent runs, and earlier revisions stay as they were."""

from collections.abc import Callable, Iterator, Sequence

from django.db import transaction
from django.utils import timezone

from everdict.core.metric_names import is_of_a_judge, judge_metric
from everdict.core.text import counted
from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.judges import JudgeChoice, SealedJudge
from everdict.schemas.results import Failure, Findings
from everdict.schemas.scores import Score
from everdict.schemas.scoring import UnmeasuredRescore
from everdict.storage.paging import scan
from everdict.workspaces.access import Caller
from judges.sealing import load_secrets
from scorecards.budgets.metering import require_budget
from scorecards.judging.queueing import is_judged, queue_judgments, require_judged_values, seal_panel
from scorecards.lifecycle import control, revisions
from scorecards.models import Scorecard, Step
from scorecards.models.scoring import Panel
from scorecards.queue import owners, slots
from scorecards.scores.revisions import RevisionScores
from scorecards.trials.context import agent_of

Wanted = Callable[[str, list[Score]], bool]
"""This says whether a judge should look at a trial that has these scores."""


def rescore(caller: Caller, card: Scorecard, choices: Sequence[JudgeChoice]) -> None:
    """The chosen judges replace their own earlier scores, and every other score is kept."""
    image = agent.image if (agent := agent_of(card)) else None
    with transaction.atomic():
        panel = seal_panel(caller, choices, card.orchestration, image)
        documents = scan(card.trials.filter(number=card.first_trial), "case__document", at_once=200)
        require_judged_values(panel, (EvalCase.model_validate_json(document) for _, document in documents))
    _start(caller, card, panel, lambda judge, scores: True)


def rescore_unmeasured(caller: Caller, card: Scorecard) -> UnmeasuredRescore:
    scoring = RevisionScores(card)
    gaps = {
        score.grader_id: score.metric
        for trial in scoring.trials()
        for score in (trial.findings.scores if trial.findings else ())
        if score.status != "measured" and score.metric != "error" and (_may_heal(score) or not _by_judge(score))
    }
    judges = [judge for judge in scoring.judges if judge.metric in gaps]
    for judge in judges:
        load_secrets(card.workspace_id, judge)
    if judges:
        selected = scoring.row.panel.only([judge.id for judge in judges])
        selected.fills_gaps = True
        _start(caller, card, selected, _has_gap)
    skipped = sorted({metric for grader, metric in gaps.items() if not is_of_a_judge(grader)})
    return UnmeasuredRescore(id=card.id, rescored_judges=[judge.id for judge in judges], skipped=skipped)


def _has_gap(judge_id: str, scores: list[Score]) -> bool:
    return any(score.grader_id == judge_metric(judge_id) and _may_heal(score) for score in scores)


def _by_judge(score: Score) -> bool:
    return is_of_a_judge(score.grader_id)


def _may_heal(score: Score) -> bool:
    return score.status != "measured" and (bool(score.retryable) or score.reason == "missing_secret")


def _start(caller: Caller, card: Scorecard, selected: Panel, wanted: Wanted) -> None:
    if _resumes_the_same_pass(card, selected):
        control.resume(card)
        return
    revisions.require_scorable(card)
    require_budget(card.workspace_id, running_agents=False)
    scoring, ids = RevisionScores(card), selected.selected
    with revisions.opening(caller, card, scoring.row.panel.replacing(selected)) as revision:
        queue_judgments(card.id, revision, _worklist(scoring, selected.judges, wanted))
        count = card.judgments.filter(revision=revision).count()
        if not count:
            raise BadRequest("There is nothing to judge: in every trial the agent crashed or could not run.")
        slots.create(card, slots.JUDGES, count)
        message = f"Revision {revision}: {counted(count, 'judgment')} by {', '.join(ids)}."
        Step.objects.create(scorecard=card, ts=timezone.now(), phase="judges", status="started", message=message)
    slots.wake(card.id)


def _resumes_the_same_pass(card: Scorecard, selected: Panel) -> bool:
    if not (card.stage == "scoring" and owners.is_interrupted(card)):
        return False
    panel = RevisionScores(card, card.open_revision).row.panel
    return panel.only(panel.selected).judges == selected.judges


def _worklist(
    scoring: RevisionScores, judges: list[SealedJudge], wanted: Wanted
) -> Iterator[tuple[int, str, Failure | None]]:
    for trial in scoring.trials():
        if trial.findings is None:
            continue
        failure, scores = trial.findings.failure, trial.findings.scores
        # A crash that a judge failed before is judged again, so only the graders say whether it is settled.
        by_graders = Findings(scores=[score for score in scores if not _by_judge(score)], failure=failure)
        outcome = scoring.ladder.decide(by_graders).outcome if failure and scoring.ladder else trial.state
        for judge in judges:
            if is_judged(judge, failure, outcome) and wanted(judge.id, scores):
                yield trial.pk, judge.id, failure
