"""Each submitter's feed is read off their scorecards, so no notice can be lost or come twice."""

from django.db.models import QuerySet
from django.utils import timezone

from everdict.core.text import counted
from everdict.schemas.base import Page
from everdict.schemas.operations import Notification, NotificationFilter
from everdict.storage.paging import page_rows
from everdict.wording.explanations import rate_in_words
from everdict.workspaces.access import Caller
from scorecards.models import Gate, Scorecard


def _ended(caller: Caller) -> QuerySet[Scorecard]:
    """One that waits for its gate has not ended, and whoever cancels or supersedes one knows of it."""
    own = Scorecard.objects.filter(workspace_id=caller.workspace, created_by=caller.subject, parent=None)
    return own.filter(status__in=("succeeded", "failed"), rollup__isnull=False, gating=False)


def feed(caller: Caller, query: NotificationFilter) -> Page[Notification]:
    ended = _ended(caller).filter(read_at=None) if query.unread else _ended(caller)
    cards, cursor = page_rows(ended, query, newest_first=True)
    gates = {gate.candidate_id: gate for gate in Gate.objects.filter(candidate__in=cards, submitted=True)}
    return Page(items=[_notification(card, gates.get(card.id)) for card in cards], next_cursor=cursor)


def mark_read(caller: Caller, ids: list[str] | None) -> int:
    unread = _ended(caller).filter(read_at=None)
    return (unread if ids is None else unread.filter(pk__in=ids)).update(read_at=timezone.now())


def _notification(card: Scorecard, gate: Gate | None) -> Notification:
    single = card.kind == Scorecard.Kind.RUN
    batch = "schedule" if card.origin.schedule_id else "scorecard"
    subject = "run" if single else batch
    could_not_run = single and card.rollup and card.rollup.outcomes and card.rollup.outcomes.infra_failed
    ending = "failed" if card.status == "failed" or could_not_run else "completed"
    return Notification(
        id=card.id,
        workspace=card.workspace_id,
        recipient=card.created_by,
        kind=f"{subject}_{ending}",
        title=f"{card.manifest.harness.id} on {'one case' if single else card.manifest.dataset.id} {ending}",
        body=_body(card, gate),
        link=f"/{'runs' if single else 'scorecards'}/{card.id}",
        created_at=card.settled_at or card.updated_at,
        read_at=card.read_at,
    )


def _body(card: Scorecard, gate: Gate | None) -> str | None:
    sentences = [card.error.message] if card.error else []
    if gate:
        sentences.append(gate.decision.summary if gate.decision else "Its gate did not decide.")
    if card.orchestration.decides and (totals := card.totals):
        sentences.append(f"Pass rate {rate_in_words(totals)}; {counted(totals.errors, 'error')}.")
    return " ".join(sentences) or None
