"""This module splits the trials that a judge failed by the judge's reasons. A model does it, and only on request."""

from collections import defaultdict
from contextlib import closing

from django.db import transaction

from everdict.core.text import as_text, one_line, storable
from everdict.errors import BadRequest, Conflict
from everdict.schemas.groups import CAUSE, GroupedReasons, ReasonGrouping
from everdict.schemas.judgments import JudgeCall, Judgment
from everdict.schemas.model_specs import ModelSpec
from everdict.workspaces.access import Caller
from judges import themes as asking
from judges.graders.base import CannotMeasure
from judges.hosting import NoCap
from judges.masking import Redactor
from judges.providers.client import ModelClient
from judges.store import api_key, seal_model
from scorecards.budgets import metering
from scorecards.groups.causes import described
from scorecards.groups.store import save_groups, stored_groups, table_of
from scorecards.models import Scorecard
from scorecards.scores.revisions import RevisionScores

MOST_REASONS = 300
_REASON_CHARS = 400
_CHARS_IN_A_TOKEN = 4
_AT_ONCE = 500


def group_reasons(caller: Caller, card: Scorecard, request: ReasonGrouping) -> GroupedReasons:
    if card.unfinished:
        raise Conflict("The scorecard is still at work. Group its reasons when it has finished.")
    scoring = RevisionScores(card)
    judged = [group for group in stored_groups(card).filter(by=CAUSE) if group.summary.kind == "judge"]
    themes = {pk: group.summary.name for group in judged if group.summary.by_model for pk in group.trial_ids}
    waiting = sorted(pk for group in judged if not group.summary.by_model for pk in group.trial_ids)
    if not waiting:
        raise BadRequest("No trial is left that only a judge's reason explains, so there is nothing to group.")
    model = _model(caller, scoring, request)
    trials_of, left = _reasons(scoring, waiting)
    reasons, size = list(trials_of), asking.REASONS_IN_A_CALL
    batches = [reasons[start : start + size] for start in range(0, len(reasons), size)]
    trials = sum(map(len, trials_of.values()))
    report = GroupedReasons(model=model.model, trials=trials, left=left, estimated=request.dry_run, calls=len(batches))
    if request.dry_run:
        _estimate(report, model, batches)
        return report
    metering.require_budget(caller.workspace, running_agents=False)
    named = _ask(caller, model, batches, list(themes.values()), report)
    found = {pk: name for reason, name in named.items() for pk in trials_of[reason]}
    report.grouped = len(found)
    if found:
        _store(scoring, themes | found)
    return report


def _model(caller: Caller, scoring: RevisionScores, request: ReasonGrouping) -> ModelSpec:
    if request.model:
        return seal_model(caller.workspace, request.model).spec
    of_judges = [judge.model.spec for judge in scoring.judges if judge.model and judge.spec.kind == "model"]
    if not of_judges:
        raise BadRequest("No judge of this scorecard is a model. Name the model that should group the reasons.")
    return of_judges[0]


def _reasons(scoring: RevisionScores, trial_ids: list[int]) -> tuple[dict[str, list[int]], int]:
    """Returns the trials of each of the first distinct reasons, and how many trials have further ones."""
    assert scoring.ladder
    trials_of: dict[str, list[int]] = defaultdict(list)
    left = 0
    for start in range(0, len(trial_ids), _AT_ONCE):
        for trial in scoring.trials(trial_ids[start : start + _AT_ONCE]):
            assert trial.findings
            details = [score.detail for score in scoring.ladder.decide(trial.findings).scores if score.passed is False]
            said = (detail.get("reason", detail) if isinstance(detail, dict) else detail for detail in details)
            reason = one_line(" ".join(as_text(text) for text in said if text), _REASON_CHARS)
            if reason not in trials_of and len(trials_of) == MOST_REASONS:
                left += 1
            elif reason:
                trials_of[reason].append(trial.pk)
    return trials_of, left


def _estimate(report: GroupedReasons, model: ModelSpec, batches: list[list[str]]) -> None:
    report.input_tokens = sum(len(asking.prompt_for(batch, ()).encode()) for batch in batches) // _CHARS_IN_A_TOKEN
    report.output_tokens = asking.REPLY_TOKENS_FOR_A_REASON * sum(map(len, batches))
    report.usd = model.prices.usd(report.input_tokens, 0, report.output_tokens) if model.prices else None


def _ask(
    caller: Caller, model: ModelSpec, batches: list[list[str]], names: list[str], report: GroupedReasons
) -> dict[str, str]:
    """What the model placed before a failure is kept, since it has been paid for."""
    key = api_key(caller.workspace, model)
    redactor = Redactor([key or ""])
    calls: list[JudgeCall] = []
    named: dict[str, str] = {}
    with closing(ModelClient(model, key, NoCap())) as client:
        try:
            for batch in batches:
                found = asking.ask_for_themes(client, batch, [*names, *named.values()], calls, model.params.max_tokens)
                named |= {reason: storable(redactor.kept(name)) for reason, name in found.items()}
        except CannotMeasure as error:
            report.problem = redactor.kept(error.detail)
    metering.open_meter(
        caller.workspace, None, runs_agents=False, **metering.used_by([Judgment(scores=[], calls=calls)])
    )
    report.calls = len(calls)
    report.input_tokens = sum(call.input_tokens or 0 for call in calls)
    report.output_tokens = sum(call.output_tokens or 0 for call in calls)
    if not any(call.unpriced for call in calls):
        report.usd = sum(call.usd or 0 for call in calls)
    return named


def _store(scoring: RevisionScores, themes: dict[int, str]) -> None:
    table = table_of(scoring)
    causes = described(table, table.finder.causes(themes), table.columns())
    with transaction.atomic():
        unchanged = Scorecard.objects.filter(pk=scoring.card.pk, revision=scoring.card.revision)
        if not unchanged.select_for_update(no_key=True).values_list("pk"):
            raise Conflict("The scorecard was scored again or deleted while its reasons were being grouped.")
        scoring.card.groups.filter(by=CAUSE).delete()
        save_groups(scoring, causes)
