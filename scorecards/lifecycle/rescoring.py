"""This module opens a finished scorecard's next scoring revision. No agent runs, and history is never rolled back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from everdict.core.metric_names import is_of_a_judge, judge_metric
from everdict.core.text import counted
from everdict.errors import BadRequest, Conflict, listed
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
from scorecards.lifecycle import control
from scorecards.models import Scorecard, Step
from scorecards.models.scoring import Panel
from scorecards.queue import owners, slots
from scorecards.records.analysis import open_analysis
from scorecards.rules.verdicts import policy as policies
from scorecards.scores.revisions import RevisionScores
from scorecards.trials.context import agent_of

Wanted = Callable[[str, list[Score]], bool]
"""This says whether a judge should look at a trial that has these scores."""


def require_scorable(card: Scorecard) -> None:
    if card.status != "succeeded":
        raise Conflict(f"The scorecard is {card.status}. Only one that succeeded can be scored.")
    if card.kind == Scorecard.Kind.CONFIRMATION or card.gating:
        raise Conflict("A gate is confirming with this scorecard, so its scores must stay as they are.")
    if card.stage == "scoring":
        raise Conflict(f"A scoring pass is under way. Wait for it, resume it, or cancel it: everdict cancel {card.id}")
    if card.policy is None:
        raise BadRequest("The scorecard's stamped verdict policy cannot be resolved.")


@contextmanager
def opening(caller: Caller, card: Scorecard, panel: Panel) -> Iterator[int]:
    """Yields the new revision's number, inside the transaction that opens it."""
    # The bundle reads the trials' present outcomes, which the new revision will change.
    open_analysis(card, card.revision).close()
    revision = card.revision + 1
    stamp = policies.stamp(policies.LADDER) if card.kind == Scorecard.Kind.EXPERIMENT else card.policy_stamp
    with transaction.atomic():
        unchanged = Scorecard.objects.filter(pk=card.pk, revision=card.revision, open_revision=None, gating=False)
        if not unchanged.update(
            open_revision=revision, scoring_error=None, owner_process=owners.current(), updated_at=timezone.now()
        ):
            raise Conflict("Another scoring pass has just started on this scorecard.")
        card.scoring.create(revision=revision, panel=panel, policy_stamp=stamp, created_by=caller.subject)
        yield revision


def remove_judges(caller: Caller, card: Scorecard, ids: list[str]) -> None:
    require_scorable(card)
    panel = RevisionScores(card).row.panel
    present = [judge.id for judge in panel.judges]
    for judge_id in ids:
        if judge_id not in present:
            raise BadRequest(f"The scorecard has no judge {judge_id!r}. It has: {listed(present) or 'none'}.")
    ids = list(dict.fromkeys(ids))
    _revise(caller, card, panel.without(ids), f"without {', '.join(ids)}")


def restore(caller: Caller, card: Scorecard, revision: int) -> None:
    require_scorable(card)
    if revision >= card.revision:
        raise BadRequest(f"Revision {card.revision} is the current one, and only an earlier one can be restored.")
    earlier = RevisionScores(card, revision).row.panel
    undone = [*earlier.undone, *range(revision + 1, card.revision + 1)]
    panel = Panel(judges=earlier.judges, hosts=earlier.hosts, restored=revision, undone=undone)
    _revise(caller, card, panel, f"the scores of revision {revision}")


def _revise(caller: Caller, card: Scorecard, panel: Panel, change: str) -> None:
    with opening(caller, card, panel) as revision:
        message = f"Revision {revision}: {change}."
        card.steps.create(ts=timezone.now(), phase="judges", status="started", message=message)
    # No judgment is owed, so all that is left is to add up the totals.
    slots.send(slots.finalizer(card.id), card.id)


def rescore(caller: Caller, card: Scorecard, choices: Sequence[JudgeChoice]) -> None:
    """The chosen judges replace their own earlier scores, and every other score is kept."""
    image = agent.image if (agent := agent_of(card)) else None
    with transaction.atomic():
        panel = seal_panel(caller, choices, card.orchestration, image)
        documents = scan(card.trials.filter(number=card.first_trial), "case__document", at_once=200)
        cases = (EvalCase.model_validate_json(document) for _, document in documents)
        require_judged_values(panel, card.dataset, cases)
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
    require_scorable(card)
    require_budget(card.workspace_id, running_agents=False)
    scoring, ids = RevisionScores(card), selected.selected
    with opening(caller, card, scoring.row.panel.replacing(selected)) as revision:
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
