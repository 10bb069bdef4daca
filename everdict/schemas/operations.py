"""These shapes describe the work that has yet to be done, and each submitter's feed of the work that has ended."""

from datetime import datetime

from pydantic import Field

from everdict.core import limits
from everdict.schemas.base import Count, PageQuery, Shape


class Load(Shape):
    waiting: int = 0
    running: int = 0


class QueueState(Load):
    """Paused scorecards are left out."""

    name: str
    demand: int = Field(description="How many could run at once, given each scorecard's concurrency.")
    workers: int | None = Field(default=None, description="Of the whole fleet. Absent if there is none.")
    threads: int | None = None


class QueuedScorecard(Shape):
    id: str
    tenant: str
    kind: str
    paused: bool
    created_at: datetime
    concurrency: int
    case_concurrency: int = Field(description="What it can use of the workers: less under a limit, none on runners.")
    cases: Load
    judges: Load


class QueueView(Shape):
    queues: list[QueueState]
    unfinished: int
    scorecards: list[QueuedScorecard] = Field(description="The oldest 200 that are unfinished.")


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
