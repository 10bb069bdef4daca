from everdict.api.operations import Routes
from everdict.schemas.base import Page
from everdict.schemas.operations import Notification, NotificationFilter, NotificationsRead, ReadCount
from everdict.workspaces.access import Caller
from scorecards.operations import notifications

routes = Routes()


@routes.add("GET", "/notifications", needs="scorecards:read")
def list_notifications(caller: Caller, query: NotificationFilter) -> Page[Notification]:
    """Your own scorecards, runs and scheduled scorecards that have ended, the last to start first."""
    return notifications.feed(caller, query)


@routes.add("POST", "/notifications/read", needs="scorecards:run")
def read_notifications(caller: Caller, body: NotificationsRead) -> ReadCount:
    """Mark your notifications as read."""
    return ReadCount(read=notifications.mark_read(caller, body.ids))
