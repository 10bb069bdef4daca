"""These admin pages show what a fleet runs by itself: workers, queues, stuck trials, the outbox and schedules."""

from typing import Any

from django.conf import settings
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import BooleanField, ExpressionWrapper, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.timesince import timesince

from everdict.admin_kit import ReadOnlyAdmin, document, link_to, link_to_list, table
from everdict.core import limits
from scorecards.lifecycle.outbox import failing, give_up, retry_now
from scorecards.models import Judgment, OutboxEntry, Process, Schedule, Scorecard, Trial
from scorecards.models.operations import Queue, StuckTrial
from scorecards.operations import backlog, presence
from scorecards.schedules.store import disable

_FIRES = 30


@admin.register(Process)
class WorkerAdmin(ReadOnlyAdmin):
    list_display = fields = ("name", "queue", "alive", "running", "threads", "version", "started_at", "seen_at")
    list_filter = ["queue"]
    search_fields = ["name"]
    ordering = ["queue", "name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return presence.workers().annotate(heard=ExpressionWrapper(presence.HEARD, BooleanField()))

    @admin.display(boolean=True)
    def alive(self, process: Any) -> bool:
        return bool(process.heard)

    def running(self, process: Process) -> int:
        model = Judgment if process.queue == "judges" else Trial
        held = model.objects.filter(scorecard__in=Scorecard.objects.filter(Scorecard.UNFINISHED), state=model.LEASED)
        return held.filter(worker__startswith=f"{process.name}:").count()


@admin.register(StuckTrial)
class StuckTrialAdmin(ReadOnlyAdmin):
    list_display = fields = ("case", "number", "its_scorecard", "why", "worker", "due_at")
    list_select_related = ["case"]
    search_fields = ["=scorecard__id", "worker"]
    ordering = ["pk"]

    @admin.display(description="Scorecard")
    def its_scorecard(self, trial: Trial) -> str:
        return link_to("scorecards_scorecard", trial.scorecard_id, trial.scorecard_id)

    def why(self, trial: Trial) -> str:
        if trial.leases_lost > 1:
            return f"It has lost its worker {trial.leases_lost} times, and may be what kills them."
        return "Its lease ran out and nothing took it back. Check beat and the control workers."


@admin.register(Queue)
class QueueAdmin(ReadOnlyAdmin):
    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return Queue.objects.none()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        cards, age = backlog.unfinished(), backlog.seconds_since_tick()
        own = "" if settings.FLEET else "this server"
        queues = [
            (
                queue.name,
                *(f"{n:,}" for n in (queue.waiting, queue.running, queue.demand)),
                own or queue.workers,
                own or queue.threads,
            )
            for queue in backlog.queues(cards)
        ]
        rows = [
            (
                link_to("scorecards_scorecard", card.id, card.id),
                card.tenant,
                timesince(card.created_at) + (", paused" if card.paused else ""),
                *(f"{n:,}" for load in (card.cases, card.judges) for n in (load.waiting, load.running)),
            )
            for card in cards[: limits.INLINE_ITEMS]
        ]
        loads = [f"{what} {state}" for what in ("Trials", "Judgments") for state in ("waiting", "running")]
        health = [
            ("Last tick from beat", "never" if age is None else f"{age:,.0f} s ago"),
            ("Stuck trials", link_to_list("scorecards_stucktrial", f"{StuckTrial.objects.count():,}")),
            (
                "Owed outbox entries",
                link_to_list("scorecards_outboxentry", f"{backlog.owed().count():,}", state="owed"),
            ),
        ]
        sections = {
            "Queues": table(["Queue", "Waiting", "Running", "Could run at once", "Workers", "Threads"], queues),
            "Recovery": table(["Sign", "Now"], health),
            f"Unfinished scorecards: {len(cards):,}, oldest first": table(["Id", "Workspace", "Age", *loads], rows),
        }
        context = self.admin_site.each_context(request) | {"title": "Queues", "sections": sections}
        return TemplateResponse(request, "admin/queues.html", context)


class State(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("owed", "Owed"), ("failing", "Owed, and failing"), ("delivered", "Delivered")]

    def queryset(self, request: HttpRequest, entries: QuerySet[OutboxEntry]) -> QuerySet[OutboxEntry]:
        owed, delivered = entries.filter(published_at=None), entries.exclude(published_at=None)
        return {"owed": owed, "failing": failing(entries), "delivered": delivered}.get(self.value() or "", entries)


@admin.register(OutboxEntry)
class OutboxAdmin(ReadOnlyAdmin):
    fields = ("scorecard", "revision", "attempts", "published_at", "due_at", "last_error")
    list_display = ("__str__", "attempts", "published_at", "last_error")
    list_filter = [State, "kind"]
    search_fields = ["=scorecard__id"]
    actions = ["retry", "drop"]

    @admin.action(description="Try again now", permissions=["operate"])
    def retry(self, request: HttpRequest, entries: QuerySet[OutboxEntry]) -> None:
        self.message_user(request, f"{retry_now(entries)} will be tried within seconds.")

    @admin.action(description="Give up on those that keep failing", permissions=["operate"])
    def drop(self, request: HttpRequest, entries: QuerySet[OutboxEntry]) -> None:
        self.message_user(request, f"{give_up(entries)} will never be delivered.")


@admin.register(Schedule)
class ScheduleAdmin(ReadOnlyAdmin):
    list_display = ("__str__", "workspace", "when", "state", "next_fire_at", "created_by")
    list_filter = ["workspace", "alerting", ("next_fire_at", admin.EmptyFieldListFilter)]
    search_fields = ["=id", "created_by"]
    ordering = ["-id"]
    fields = ["id", *list_display[1:], "role", "latest_fires", "settings"]
    actions = ["pause"]

    def when(self, schedule: Schedule) -> str:
        return f"{schedule.spec.cron} ({schedule.spec.timezone})"

    def state(self, schedule: Schedule) -> str:
        if not schedule.spec.enabled:
            return f"disabled: {schedule.disabled_reason}" if schedule.disabled_reason else "paused"
        return "its watch is alerting" if schedule.alerting else "enabled"

    def latest_fires(self, schedule: Schedule) -> str:
        rows = []
        for fire in schedule.fires.defer("spec").order_by("-due_at")[:_FIRES]:
            card = link_to("scorecards_scorecard", fire.scorecard_id, fire.scorecard_id) if fire.scorecard_id else ""
            rows.append((fire, fire.status, fire.decision, card, fire.message))
        return table(["Due", "Status", "Gate", "Scorecard", "Message"], rows)

    def settings(self, schedule: Schedule) -> str:
        return document(schedule.spec)

    @admin.action(description="Pause", permissions=["operate"])
    def pause(self, request: HttpRequest, schedules: QuerySet[Schedule]) -> None:
        for schedule in schedules:
            disable(schedule.id, "")
            self.log_change(request, schedule, "paused")
            self.message_user(request, f"{schedule} is paused.")
