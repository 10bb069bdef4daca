"""This module finds what is waiting, stuck or owed. /queue, /metrics, the admin and the doctor all read it here."""

from operator import attrgetter

from django.conf import settings
from django.db.models import Count, Min, QuerySet, Sum
from django.utils import timezone

from everdict.core import limits
from everdict.schemas.operations import Load, QueuedScorecard, QueueState, QueueView
from everdict.schemas.scorecards import Orchestration
from scorecards.models import Judgment, OutboxEntry, Process, Scorecard, Trial
from scorecards.operations import presence
from scorecards.workers.celery_worker import QUEUES


def _loads(model: type[Trial] | type[Judgment], cards: QuerySet[Scorecard]) -> dict[str, Load]:
    loads: dict[str, Load] = {}
    rows = model.objects.filter(scorecard__in=cards, state__in=model.OPEN)
    for scorecard_id, state, count in rows.values_list("scorecard_id", "state").annotate(Count("pk")).order_by():
        setattr(loads.setdefault(scorecard_id, Load()), "running" if state == model.LEASED else "waiting", count)
    return loads


def _usable(plan: Orchestration, running: int, headroom: int | None) -> int:
    if plan.self_hosted:
        return 0
    return plan.concurrency if headroom is None else min(plan.concurrency, max(1, running + headroom))


def unfinished(workspace: str | None = None) -> list[QueuedScorecard]:
    """Returns them oldest first."""
    cards = Scorecard.objects.filter(Scorecard.UNFINISHED)
    if workspace:
        cards = cards.filter(workspace_id=workspace)
    # A scorecard that stopped and is being scored again keeps the trials that it never ran.
    trials, judgments = _loads(Trial, cards.filter(Scorecard.RUNNING)), _loads(Judgment, cards)
    columns = ("pk", "workspace_id", "kind", "paused", "created_at", "orchestration", "headroom")
    return [
        QueuedScorecard(
            id=pk,
            tenant=tenant,
            kind=kind,
            paused=paused,
            created_at=created_at,
            concurrency=plan.concurrency,
            case_concurrency=_usable(plan, trials.get(pk, Load()).running, headroom),
            cases=trials.get(pk, Load()),
            judges=judgments.get(pk, Load()),
        )
        for pk, tenant, kind, paused, created_at, plan, headroom in cards.order_by("pk").values_list(*columns)
    ]


def queues(cards: list[QueuedScorecard]) -> list[QueueState]:
    alive = presence.workers().filter(presence.HEARD).values_list("queue").annotate(Count("pk"), Sum("threads"))
    staff = {queue: {"workers": count, "threads": threads} for queue, count, threads in alive.order_by()}
    states = []
    for queue in QUEUES:
        most = attrgetter("case_concurrency" if queue == "cases" else "concurrency")
        loads = [(card, getattr(card, queue, Load())) for card in cards if not card.paused]
        states.append(
            QueueState(
                name=queue,
                waiting=sum(load.waiting for _, load in loads),
                running=sum(load.running for _, load in loads),
                demand=sum(min(most(card), load.waiting + load.running) for card, load in loads),
                **staff.get(queue, {"workers": 0, "threads": 0} if settings.FLEET else {}),
            )
        )
    return states


def queue_view(workspace: str) -> QueueView:
    cards = unfinished(workspace)
    return QueueView(queues=queues(cards), unfinished=len(cards), scorecards=cards[: limits.INLINE_ITEMS])


def owed() -> QuerySet[OutboxEntry]:
    return OutboxEntry.objects.filter(published_at=None)


def seconds_since_tick() -> float | None:
    last = Process.objects.filter(queue=Process.BEAT).aggregate(at=Min("seen_at"))["at"]
    return max(0, (timezone.now() - last).total_seconds()) if last else None
