from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from everdict.admin_kit import ReadOnlyAdmin, document, link_to, link_to_list, table
from everdict.errors import EverdictError
from everdict.wording.explanations import percent, rate_in_words
from everdict.workspaces.access import Caller
from scorecards.admin.runs import described
from scorecards.lifecycle import control
from scorecards.models import Baseline, Gate, Scorecard
from scorecards.queue.owners import is_interrupted
from scorecards.records.scorecards import progress
from scorecards.submission.retry import retry

_ROWS = 20


@admin.register(Scorecard)
class ScorecardAdmin(ReadOnlyAdmin):
    list_display = ["id", "workspace", "what_ran", "state", "pass_rate", "errors", "created_at"]
    list_filter = ["status", "kind", "workspace", "created_at"]
    list_select_related = ["workspace", "harness", "dataset"]
    search_fields = ["id", "harness__name", "dataset__name", "created_by"]
    search_help_text = "By id, harness, dataset or author."
    ordering = ["-id"]
    actions = ["cancel", "retry_errors", "resume"]
    fieldsets = [
        (None, {"fields": ["state", "result", "harness", "dataset", "workspace", "created_by", "created_at"]}),
        ("Runs", {"fields": ["first_runs"]}),
        ("Steps", {"fields": ["latest_steps"]}),
        (
            "Record",
            {
                "classes": ["collapse"],
                "fields": ["settled_at", "all_totals", "settings", "sealed_manifest", "came_from"],
            },
        ),
    ]

    @admin.display(description="Status", ordering="status")
    def state(self, card: Scorecard) -> str:
        if card.superseded_by:
            return link_to("scorecards_scorecard", card.superseded_by, "superseded")
        if card.error:
            return f"failed in {card.error.phase}: {card.error.message}"
        return "interrupted" if is_interrupted(card) else card.status

    def what_ran(self, card: Scorecard) -> str:
        return f"{card.harness.name} on {card.dataset.name}"

    def pass_rate(self, card: Scorecard) -> str:
        totals = card.totals
        return (
            f"{percent(totals.pass_rate)} of {totals.verdicted:,}" if totals and totals.pass_rate is not None else "-"
        )

    @admin.display(description="No verdict")
    def errors(self, card: Scorecard) -> str:
        return f"{card.totals.errors:,}" if card.totals else "-"

    def result(self, card: Scorecard) -> str:
        if card.policy is None:
            return "Withheld: the stamped verdict policy cannot be resolved."
        if card.totals:
            return f"{rate_in_words(card.totals)}. With no verdict: {card.totals.errors:,} of {card.requested:,}."
        now = progress(card)
        return f"{now.done:,} of {now.requested:,} trials done: {now.passed:,} passed, {now.failed:,} failed."

    @admin.display(description="Those that did not pass come first")
    def first_runs(self, card: Scorecard) -> str:
        runs = card.runs.exclude(trial=None).select_related("trial__case", "trial__receipt").defer("evidence")
        shown = list(runs.exclude(trial__state="passed").order_by("pk")[:_ROWS])
        shown += runs.filter(trial__state="passed").order_by("pk")[: _ROWS - len(shown)]
        rows = [(link_to("scorecards_run", run.pk, run.trial), run.outcome, run.why) for run in described(shown)]
        every = link_to_list("scorecards_run", "All runs", scorecard__id__exact=card.pk)
        return format_html("{}<p>{}</p>", table(["Case and trial", "Outcome", "Why"], rows), every)

    @admin.display(description="Newest first")
    def latest_steps(self, card: Scorecard) -> str:
        steps = card.steps.order_by("-pk")[:_ROWS]
        rows = [(f"{step.ts:%H:%M:%S}", step.phase, step.case_id or "", step.message) for step in steps]
        every = link_to_list("scorecards_step", "All steps", scorecard__id__exact=card.pk)
        return format_html("{}<p>{}</p>", table(["Time", "Phase", "Case", "Message"], rows), every)

    def all_totals(self, card: Scorecard) -> str:
        return document(card.rollup if card.policy else None)

    def settings(self, card: Scorecard) -> str:
        return document(card.orchestration)

    def sealed_manifest(self, card: Scorecard) -> str:
        return document(card.manifest)

    def came_from(self, card: Scorecard) -> str:
        return document(card.origin)

    @admin.action(description="Cancel", permissions=["operate"])
    def cancel(self, request: HttpRequest, cards: QuerySet[Scorecard]) -> None:
        self._to_each(request, cards, control.cancel, "cancelled")

    @admin.action(description="Resume", permissions=["operate"])
    def resume(self, request: HttpRequest, cards: QuerySet[Scorecard]) -> None:
        self._to_each(request, cards, control.resume, "will go on if it was interrupted")

    @admin.action(description="Retry the trials with no verdict", permissions=["operate"])
    def retry_errors(self, request: HttpRequest, cards: QuerySet[Scorecard]) -> None:
        def start(card: Scorecard) -> None:
            retry(Caller(card.workspace_id, "admin", request.user.get_username(), source="admin"), card, None)

        self._to_each(request, cards, start, "is being retried, as a new scorecard")

    def _to_each(self, request: HttpRequest, cards: QuerySet[Scorecard], act: Callable[..., Any], done: str) -> None:
        for card in cards:
            try:
                act(card)
            except EverdictError as error:
                self.message_user(request, f"{card}: {error.message}", messages.WARNING)
            else:
                self.log_change(request, card, done)
                self.message_user(request, f"{card} {done}.", messages.SUCCESS)


@admin.register(Gate)
class GateAdmin(ReadOnlyAdmin):
    list_display = ("id", "candidate", "baseline", "status", "ruling", "decided_at", "override_by")
    list_filter = ["ruling", "status", "candidate__workspace"]
    list_select_related = ["candidate", "baseline"]
    search_fields = ["=id", "=candidate__id", "=baseline__id"]
    ordering = ["-id"]
    fields = [*list_display, "override_reason", "created_by", "summary", "whole_decision"]

    def summary(self, gate: Gate) -> str:
        return gate.decision.summary if gate.decision else "-"

    def whole_decision(self, gate: Gate) -> str:
        return document(gate.decision)


@admin.register(Baseline)
class BaselineAdmin(ReadOnlyAdmin):
    list_display = fields = ("promoted_at", "scorecard", "promoted_by", "forced", "despite")
    list_filter = ["scorecard__workspace"]
    list_select_related = ["scorecard"]
    search_fields = ["scorecard__dataset__name", "scorecard__harness__name"]
