"""This module acts on an unfinished scorecard. Each act covers its scoring pass, its gate and that gate's trials."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models.functions import Now

from everdict.errors import Conflict
from runners.failures import failure
from scorecards.lifecycle.outbox import drain
from scorecards.models import Scorecard, Slot
from scorecards.placement import orphans
from scorecards.queue import owners, slots
from scorecards.queue.expiry import expire_judgments
from scorecards.queue.ledger import open_ledger
from scorecards.settlement import endings
from scorecards.settlement.faults import failing_scorecard
from scorecards.settlement.passes import abandon_pass, finish_pass
from scorecards.trials.context import require_runnable
from scorecards.trials.edits import agent_was_edited

_being_finished: list[str] = []


def _family(card: Scorecard) -> list[Scorecard]:
    """Returns what is unfinished of a scorecard and its gate's children, in the order of their locks: parent first."""
    head = card.parent_id or card.id
    unfinished = Scorecard.objects.filter(Scorecard.UNFINISHED)
    return [*unfinished.filter(pk=head), *unfinished.filter(parent_id=head).order_by("pk")]


def cancel(card: Scorecard) -> None:
    if not abandon_pass(card.id, "The scoring pass was cancelled."):
        _call_off(card)
    if card.owner_process and not owners.is_alive(card.owner_process):
        orphans.clear_after(card)


def _call_off(card: Scorecard) -> None:
    stopped = endings.call_off(card.parent_id or card.id, "cancelled") if card.unfinished else []
    if not stopped:
        card.refresh_from_db()
        raise Conflict(f"It has already ended ({card.status}), so there is nothing to cancel.")
    for scorecard_id in stopped:
        endings.summarize_stopped(scorecard_id)


def pause(card: Scorecard) -> None:
    """Stops its agents and keeps every finished trial, until `resume`."""
    with transaction.atomic(), open_ledger(card.parent_id or card.id, Scorecard.UNFINISHED):
        for member in _family(card):
            with open_ledger(member.id, Scorecard.UNFINISHED) as ledger:
                if ledger and not ledger.paused:
                    ledger.changes["paused"] = True
                    ledger.note("dispatch", "info", "Interrupted.")


def resume(card: Scorecard) -> None:
    """Does nothing to a scorecard that has ended, or that this process or its fleet is already running."""
    family = _family(card)
    for member in family:
        require_runnable(member)
    with transaction.atomic():
        if family:
            _note_edits(family[0])
        for member in family:
            _take_up(member)
    for member in family:
        slots.wake(member.id)
        finish(member.id)


def _note_edits(card: Scorecard) -> None:
    """The trials that remain would run another agent than those that are done, and no gate may take them as one."""
    runs_agents = card.stage in ("trials", "gate")
    has_results = card.runs.filter(receipt__isnull=False).exists()
    if runs_agents and has_results and owners.is_interrupted(card) and agent_was_edited(card):
        Scorecard.objects.filter(pk=card.pk).update(origin=card.origin.model_copy(update={"mixed_agents": True}))


def _take_up(card: Scorecard) -> None:
    with open_ledger(card.id, Scorecard.UNFINISHED) as ledger:
        if ledger is None:
            return
        taking_over = ledger.owner_process != owners.current()
        if taking_over and not ledger.owner_process:
            raise Conflict("A server is running this scorecard. Set EVERDICT_URL to reach it.")
        if taking_over and owners.is_alive(ledger.owner_process):
            raise Conflict("Another everdict process is still running this scorecard.")
        if taking_over:
            ledger.requeue(ledger.claims(ledger.leased), failure("LEASE_LOST", "The process that ran it died."))
            expire_judgments(card.id, None)
            card.slots.update(state=Slot.State.IDLE)
        if taking_over or ledger.paused:
            ledger.changes |= {"owner_process": owners.current(), "paused": False}
            ledger.note("dispatch", "info", "Resumed.")


def is_being_finished(scorecard_id: str) -> bool:
    """Says whether a thread of this process is finishing it."""
    return scorecard_id in _being_finished


@contextmanager
def _finishing(scorecard_id: str) -> Iterator[None]:
    _being_finished.append(scorecard_id)
    try:
        with failing_scorecard(scorecard_id, "persist"):
            yield
    finally:
        _being_finished.remove(scorecard_id)


def finish(scorecard_id: str) -> None:
    """Takes the scorecard as far toward its end as its stored results allow, and publishes what that owes."""
    with _finishing(scorecard_id):
        settled = endings.finalize(scorecard_id)
        card = Scorecard.objects.filter(pk=scorecard_id).first()
        if card is None or card.rollup is None:
            return
        settled = settled or (card.stage == "scoring" and finish_pass(card))
        candidate = card.parent or card
        if candidate.gating:
            from scorecards.gate.confirming import advance

            # Deciding reads both sides whole, and the reconciler must not start on the same meanwhile.
            Scorecard.objects.filter(pk=candidate.pk).update(updated_at=Now())
            with _finishing(candidate.id):
                advance(candidate)
        if settled and card.owner_process:
            orphans.clear_after(card)
        if settled:
            drain(scorecard_id)
