from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, cast

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest

from everdict.admin_kit import ReadOnlyAdmin, block, document, table
from everdict.core.text import as_text, clip
from everdict.schemas.results import Evidence, Findings, TrialVerdict
from everdict.wording.explanations import in_one_line
from scorecards.models import Run, Step
from scorecards.records.results import ResultReader
from scorecards.scores.revisions import with_scores

_EVENTS = 500
_TRACE_CHARS = 500_000


def _counts(run: Run) -> bool:
    receipt = getattr(run.trial, "receipt", None)
    return run.trial is None or (receipt is not None and receipt.run_id == run.pk)


def _verdicts(runs: Iterable[Run]) -> dict[str, TrialVerdict]:
    """Returns the verdicts of those that have finished, in two queries for each scorecard."""
    by_card = defaultdict(list)
    for run in runs:
        by_card[run.scorecard_id].append(run)
    verdicts = {}
    for alike in by_card.values():
        reader = ResultReader(alike[0].scorecard)
        judged = reader.scoring.judge_scores([run.trial_id for run in alike if run.trial_id])
        for run in alike:
            if run.findings:
                more = judged.get(run.trial_id or 0) if _counts(run) else None
                case_id, number = (run.trial.case.key, run.trial.number) if run.trial else ("", 0)
                verdicts[run.pk] = reader.verdict(case_id, number, run.pk, with_scores(run.findings, more))
    return verdicts


def described(runs: Collection[Run]) -> Collection[Any]:
    """Gives each run its `verdict`, its `outcome`, and `why` it did not pass."""
    verdicts = _verdicts(runs)
    for run in cast(Collection[Any], runs):
        run.verdict = verdict = verdicts.get(run.pk)
        run.outcome = (verdict.outcome or "withheld") if verdict else run.status
        if verdict and not _counts(run):
            run.outcome += " (does not count)"
        run.why = in_one_line(verdict) if verdict else ""
    return runs


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    list_display = ["case_and_trial", "outcome", "why", "scorecard", "created_at"]
    list_filter = ["trial__state", "status", "created_at"]
    search_fields = ["=id", "=scorecard__id", "trial__case__key"]
    search_help_text = "By run id, scorecard id or case id."
    ordering = ["-id"]
    list_per_page = 50
    list_select_related = ()
    fields = ["scorecard", "trial", "outcome", "why", "trace", "scores", "created_at", "finished_at", "worker"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        runs = Run.objects.select_related("trial__case", "trial__receipt").prefetch_related("scorecard")
        return runs.defer("evidence", "trial__case__document")

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        page = super().get_changelist_instance(request)
        described(page.result_list)
        return page

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        run = super().get_object(request, object_id, from_field)
        described([run] if run else [])
        return run

    def case_and_trial(self, run: Run) -> str:
        return str(run.trial or "single run")

    def outcome(self, run: Any) -> str:
        return str(run.outcome)

    def why(self, run: Any) -> str:
        return str(run.why or "-")

    def scores(self, run: Any) -> str:
        return document(run.verdict and Findings(scores=run.verdict.scores, failure=run.verdict.failure))

    def trace(self, run: Run) -> str:
        events = Evidence.model_validate_json(run.evidence).trace if run.evidence else []
        rows = []
        room = _TRACE_CHARS // max(min(len(events), _EVENTS), 1)
        for event in events[: _EVENTS - 10] + events[_EVENTS - 10 :][-10:]:
            rest = event.model_dump(mode="json", exclude={"t", "kind"}, exclude_none=True)
            who = rest.pop("role", None) if event.kind == "message" else rest.pop("stream", None)
            rows.append((f"{event.t:,.0f}", who or event.kind, block(clip(as_text(rest.get("text", rest)), room))))
        if len(events) > _EVENTS:
            rows.insert(-10, ("", "…", f"{len(events) - _EVENTS:,} more events, which the API serves."))
        return table(["ms", "Event", "Content"], rows)


@admin.register(Step)
class StepAdmin(ReadOnlyAdmin):
    list_display = fields = ("ts", "scorecard", "phase", "status", "case_id", "message")
    list_select_related = ["scorecard"]
    search_fields = ["=scorecard__id", "case_id", "message"]
    list_filter = ["ts"]
    ordering = ["-id"]
