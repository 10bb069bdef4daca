"""These routes report the queue, notifications and health."""

import hmac
from collections.abc import Callable

from django.conf import settings
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse

from everdict.api.operations import Routes
from everdict.api.views import error_response
from everdict.errors import Forbidden, Unauthenticated, Unavailable
from everdict.schemas.base import Page
from everdict.schemas.operations import Notification, NotificationFilter, NotificationsRead, QueueView, ReadCount
from everdict.storage.database import DATABASE_TROUBLE
from everdict.workspaces.access import Caller
from scorecards.operations import backlog, notifications

routes = Routes()


@routes.add("GET", "/queue", needs="scorecards:read")
def get_queue(caller: Caller) -> QueueView:
    """The workspace's waiting and running work, and the workers that there are to do it."""
    return backlog.queue_view(caller.workspace)


def _from_database(answer: Callable[[], HttpResponse]) -> HttpResponse:
    try:
        return answer()
    except DATABASE_TROUBLE:
        return error_response(Unavailable("The database is unavailable."))


def readiness(request: HttpRequest) -> HttpResponse:
    """Redis is left out: without it a server still reads and takes submits, which start when it is back."""

    def answer() -> HttpResponse:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
        return JsonResponse({"ok": True})

    return _from_database(answer)


def metrics(request: HttpRequest) -> HttpResponse:
    """They span all workspaces, so no workspace's key opens them."""
    if not settings.METRICS_TOKEN:
        return error_response(Forbidden("Metrics are off. An operator turns them on with EVERDICT_METRICS_TOKEN."))
    if not hmac.compare_digest(
        request.headers.get("Authorization", "").encode(), f"Bearer {settings.METRICS_TOKEN}".encode()
    ):
        return error_response(Unauthenticated("Send EVERDICT_METRICS_TOKEN, as `Authorization: Bearer TOKEN`."))
    from prometheus_client import generate_latest

    from scorecards.operations.metrics import FleetMetrics

    return _from_database(lambda: HttpResponse(generate_latest(FleetMetrics()), "text/plain; version=0.0.4"))


@routes.add("GET", "/notifications", needs="scorecards:read")
def list_notifications(caller: Caller, query: NotificationFilter) -> Page[Notification]:
    """Your own scorecards, runs and scheduled scorecards that have ended, the last to start first."""
    return notifications.feed(caller, query)


@routes.add("POST", "/notifications/read", needs="scorecards:run")
def read_notifications(caller: Caller, body: NotificationsRead) -> ReadCount:
    """Mark your notifications as read."""
    return ReadCount(read=notifications.mark_read(caller, body.ids))
