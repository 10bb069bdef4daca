from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from everdict.admin_kit import ReadOnlyAdmin
from scorecards.lifecycle.outbox import failing, give_up, retry_now
from scorecards.models import OutboxEntry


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

    def has_operate_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("scorecards.change_outboxentry")

    @admin.action(description="Try again now", permissions=["operate"])
    def retry(self, request: HttpRequest, entries: QuerySet[OutboxEntry]) -> None:
        self.message_user(request, f"{retry_now(entries)} will be tried within seconds.")

    @admin.action(description="Give up on those that keep failing", permissions=["operate"])
    def drop(self, request: HttpRequest, entries: QuerySet[OutboxEntry]) -> None:
        self.message_user(request, f"{give_up(entries)} will never be delivered.")
