"""Each submitter's feed of the work that has ended."""

from datetime import datetime

from pydantic import Field

from everdict.core import limits
from everdict.schemas.base import Count, PageQuery, Shape


class Notification(Shape):
    id: str = Field(description="That of the scorecard or the run.")
    workspace: str
    recipient: str
    kind: str = Field(description="`run_`, `scorecard_` or `schedule_`, then `completed` or `failed`.")
    title: str
    body: str | None = None
    link: str
    created_at: datetime
    read_at: datetime | None = None


class NotificationFilter(PageQuery):
    unread: bool = False


class NotificationsRead(Shape):
    ids: list[str] | None = Field(default=None, max_length=limits.PAGE_ITEMS, description="Default: all.")


class ReadCount(Shape):
    read: Count = Field(description="How many of them were unread.")
