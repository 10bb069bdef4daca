"""State changes driven by hand, with no workers, so that each race comes out the way that the test wants."""

import random
import select
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.db import DatabaseError, IntegrityError, OperationalError, connection
from django.utils import timezone

from scorecards.budgets.spending import Spending
from scorecards.lifecycle import control, outbox, reconciler
from scorecards.models import OutboxEntry, Receipt, Run, Scorecard, Slot, Trial
from scorecards.queue import expiry, slots
from scorecards.queue.ledger import open_ledger
from scorecards.scores import totals
from scorecards.settlement import endings
from scorecards.settlement.faults import failing_scorecard
from scorecards.workers.batcher import WorkBatcher
from scorecards.workers.embedded import workers_in_process
from tests.support.evals import an_eval
from tests.support.services import ON_POSTGRES

LONG_AGO = timezone.now() - timedelta(hours=1)


@pytest.fixture
def submit(idle_api):
    return lambda *args, **options: Scorecard.objects.get(
        pk=idle_api.post("/scorecards", an_eval(*args, **options))["id"]
    )


def desk_for(card):
    return WorkBatcher(card, "cases")


def work_through(batcher):
    while batcher.run_one():
        pass


def expire(card):
    card.trials.filter(state=Trial.LEASED).update(due_at=LONG_AGO)
    reconciler.reconcile()


def together(*actions):
    barrier = threading.Barrier(len(actions))

    def act(action):
        barrier.wait()
        try:
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(act, actions))


def test_a_result_from_a_lost_lease_does_not_count(submit, tmp_path):
    card = submit(f"mkdir {tmp_path}/first || echo {{{{task}}}}", 1, retries=0)
    frozen, healthy = desk_for(card), desk_for(card)
    assert frozen.run_one()
    expire(card)
    assert healthy.run_one()
    work_through(frozen)
    assert not Receipt.objects.exists()
    work_through(healthy)
    assert endings.finalize(card.id)
    assert Scorecard.objects.get().totals.passed == 1
    assert Run.objects.count() == 2
    assert Trial.objects.get().retries_used == 0


def test_a_trial_that_keeps_losing_its_worker_ends_as_an_error(submit):
    card = submit(rows=1)
    for _ in range(expiry.MOST_LOST_LEASES):
        with open_ledger(card.id) as ledger:
            assert ledger.lease(ledger.claimable(1), "doomed")
        expire(card)
    assert endings.finalize(card.id)
    assert Scorecard.objects.get().rollup.infra.by_code == {"LEASE_LOST": 1}


def test_the_database_refuses_a_second_receipt(submit):
    card = submit(rows=1)
    work_through(desk_for(card))
    other = Run.objects.create(id="other", scorecard=card, trial=Trial.objects.get(), created_at=LONG_AGO)
    with pytest.raises(IntegrityError):
        Receipt.objects.create(trial=other.trial, run=other, committed_at=LONG_AGO)


def test_a_message_delivered_twice_runs_its_slot_once(submit):
    slot = submit(concurrency=1).slots.get()
    assert sorted(together(*[lambda: slots.begin(slot.pk, slot.seq)] * 4)) == [False, False, False, True]


def test_workers_never_claim_the_same_trial(submit, tmp_path):
    card = submit(f"mkdir {tmp_path}/{{{{case_id}}}} && echo {{{{task}}}}", 60)
    together(*[lambda: work_through(desk_for(card))] * 4)
    assert endings.finalize(card.id)
    assert Scorecard.objects.get().totals.passed == 60
    assert Run.objects.count() == 60


def test_a_result_survives_a_database_outage(submit, monkeypatch):
    batcher = desk_for(submit(rows=1))
    batcher.run_one()
    with monkeypatch.context() as outage, pytest.raises(OperationalError):
        outage.setattr(Spending, "affordable", lambda *_: (_ for _ in ()).throw(OperationalError()))
        batcher.run_one()
    assert not Receipt.objects.exists()
    work_through(batcher)
    assert Receipt.objects.count() == 1
    assert Run.objects.count() == 1


def test_an_early_callback_settles_nothing_and_late_ones_settle_once(submit):
    card = submit()
    batcher = desk_for(card)
    batcher.run_one()
    assert not endings.finalize(card.id)
    work_through(batcher)
    assert sum(together(*[lambda: endings.finalize(card.id)] * 3)) == 1
    assert card.scoring.exclude(finished_at=None).count() == 1
    assert card.outbox.count() == 1


def test_a_cancel_that_beats_the_finalizer_leaves_nothing_to_publish(submit, monkeypatch):
    card = submit()
    work_through(desk_for(card))
    roll_up = totals.roll_up
    monkeypatch.setattr(totals, "roll_up", lambda *args: (endings.stop(card.id, "cancelled"), roll_up(*args))[1])
    assert not endings.finalize(card.id)
    Scorecard.objects.update(updated_at=LONG_AGO)
    reconciler.reconcile()
    card.refresh_from_db()
    assert card.status == "cancelled"
    assert card.totals.passed == 2
    assert card.outbox.count() == 0


def test_the_reconciler_leaves_a_large_scorecard_longer_to_its_finalizer(submit, monkeypatch):
    small, large = submit(), submit()
    finished = []
    monkeypatch.setattr(reconciler, "finish", finished.append)
    Scorecard.objects.filter(pk=large.pk).update(requested=1_000_000)
    Scorecard.objects.update(updated_at=timezone.now() - timedelta(seconds=10))
    reconciler.reconcile()
    assert finished == [small.id]
    Scorecard.objects.update(updated_at=LONG_AGO)
    reconciler.reconcile()
    assert large.id in finished


def test_the_reconciler_does_not_add_up_what_its_own_process_is_adding_up(submit, monkeypatch):
    card, passes, roll_up = submit(), [], totals.roll_up
    work_through(desk_for(card))

    def slow_roll_up(*args):
        passes.append(args)
        Scorecard.objects.update(updated_at=LONG_AGO)
        if len(passes) == 1:
            reconciler.reconcile()
        return roll_up(*args)

    monkeypatch.setattr(totals, "roll_up", slow_roll_up)
    control.finish(card.id)
    card.refresh_from_db()
    assert card.status == "succeeded"
    assert len(passes) == 1


def test_the_reconciler_sends_lost_messages_again(submit, idle_api):
    card = submit(rows=6)
    Slot.objects.update(seq=99, due_at=LONG_AGO)
    with workers_in_process():
        reconciler.reconcile()
        assert idle_api.settled(card.id)["casePass"] == {"pass": 6, "total": 6}


def test_a_failed_publication_stays_owed_and_is_then_made_once(submit, monkeypatch):
    card = submit()
    work_through(desk_for(card))
    endings.finalize(card.id)
    with monkeypatch.context() as full:
        full.setattr(default_storage, "save", lambda *_: (_ for _ in ()).throw(OSError("disk full")))
        outbox.drain()
        outbox.drain()
    entry = OutboxEntry.objects.get()
    assert entry.attempts == 1
    assert entry.published_at is None
    assert entry.last_error == "OSError: disk full"
    assert Scorecard.objects.get().status == "succeeded"
    OutboxEntry.objects.update(due_at=LONG_AGO)
    together(outbox.drain, outbox.drain)
    entry.refresh_from_db()
    assert entry.attempts == 2
    assert bool(entry.published_at) is True
    assert default_storage.exists(f"analyses/{card.id}.json")


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_events_ends_with_one_receipt_for_each_trial(submit, seed):
    rng, card = random.Random(seed), submit(rows=8, trials=2, retries=0)
    batchers = [desk_for(card) for _ in range(3)]
    for _ in range(25):
        index, event = rng.randrange(3), rng.choice(["run"] * 6 + ["die", "halt", "expire", "finalize"])
        if event == "run":
            batchers[index].run_one()
        elif event == "halt":
            batchers[index].halt()
            batchers[index].run_one()
        elif event == "expire":
            expire(card)
        elif event == "finalize" and endings.finalize(card.id):
            assert Receipt.objects.count() == 16
        if event in ("die", "halt"):
            batchers[index] = desk_for(card)
    expire(card)
    work_through(desk_for(card))
    endings.finalize(card.id)
    card.refresh_from_db()
    assert card.status == "succeeded"
    assert card.totals.passed == 16
    assert Receipt.objects.count() == 16
    assert not Run.objects.filter(status="running").exists()


@pytest.mark.skipif(not ON_POSTGRES, reason="only PostgreSQL ends a transaction that has been left idle")
def test_a_worker_that_thaws_inside_a_transaction_does_not_fail_the_scorecard(submit):
    card = submit()
    with pytest.raises(DatabaseError), failing_scorecard(card.id, "persist"), open_ledger(card.id) as ledger:
        connection.cursor().execute("SET LOCAL idle_in_transaction_session_timeout = 1")
        assert select.select([connection.connection.fileno()], [], [], 10)[0]
        ledger.lease(ledger.claimable(1), "thawed")
    connection.close()
    assert Scorecard.objects.get().status == "queued"
