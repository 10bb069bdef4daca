"""Every change to a scorecard's trials (claims, results, receipts, leases) is made here, under its row lock."""

import random
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from everdict.core.ids import new_id
from everdict.core.text import counted
from everdict.schemas.results import Failure
from everdict.schemas.scorecards import Orchestration
from everdict.storage.database import insert_rows, stored_time, update_rows
from scorecards.budgets.spending import Spending
from scorecards.models import Receipt, Run, Scorecard, Step, Trial
from scorecards.queue.claims import Claim, Finished, Place, Traits, abandoned
from scorecards.queue.recordings import store_recordings

# Work that takes its worker down every time must not go round for ever.
MOST_LOST_LEASES = 5
_NOT_SEEN_TO_THE_END = ("LEASE_LOST", "INTERRUPTED", "CANCELLED")
_LEDGER_COLUMNS = (
    "now",
    "workspace_id",
    "status",
    "owner_process",
    "paused",
    "gating",
    "headroom",
    "revision",
    "matrix_id",
)
_SPENDING_COLUMNS = ("runs_started", "spent_usd", "unpriced")
_CLAIM_COLUMNS = ("pk", "lease", "case__key", "number", "retries_used", "source")


@contextmanager
def open_ledger(
    scorecard_id: str, only_if: Q = Scorecard.RUNNING, *, skip_locked: bool = False
) -> Iterator["Ledger | None"]:
    """Yields None unless `only_if` holds. By default that is once it has settled, when no trial may change any more."""
    with transaction.atomic():
        wanted = Scorecard.objects.filter(only_if, pk=scorecard_id)
        locked = wanted.select_for_update(no_key=True, skip_locked=skip_locked).annotate(now=Now())
        rows = list(locked.values(*_LEDGER_COLUMNS, *_SPENDING_COLUMNS))
        if not rows:
            yield None
            return
        row = rows[0]
        spent = {column: row.pop(column) for column in _SPENDING_COLUMNS}
        spending = Spending(scorecard_id, row["workspace_id"], row["revision"], row["matrix_id"], **spent)
        ledger = Ledger(scorecard_id, spending=spending, **row)
        yield ledger
        if changes := ledger.changes | spending.changes:
            spending.update_meter()
            Scorecard.objects.filter(pk=scorecard_id).update(updated_at=ledger.now, **changes)


@dataclass
class Ledger:
    """`now` is the database's time, so that leases do not depend on the workers' clocks."""

    scorecard_id: str
    now: datetime
    workspace_id: str
    status: str
    owner_process: str
    paused: bool
    gating: bool
    headroom: int | None
    revision: int
    matrix_id: str | None
    spending: Spending
    changes: dict[str, Any] = field(default_factory=dict)
    lease_sec: float = field(default_factory=lambda: settings.LEASE_SEC)

    @property
    def trials(self) -> QuerySet[Trial]:
        return Trial.objects.filter(scorecard_id=self.scorecard_id)

    @property
    def leased(self) -> QuerySet[Trial]:
        return self.trials.filter(state=Trial.LEASED)

    @property
    def started(self) -> QuerySet[Trial]:
        """Returns those with a run under way, whether a worker has it or it waits to be adopted."""
        return self.trials.filter(state__in=Trial.OPEN, lease__isnull=False)

    @property
    def lease_end(self) -> datetime:
        return self.now + timedelta(seconds=self.lease_sec)

    def note(self, phase: str, status: str, message: str) -> None:
        Step.objects.create(scorecard_id=self.scorecard_id, ts=self.now, phase=phase, status=status, message=message)

    def touch(self) -> None:
        """Tells the reconciler that someone is at work on the scorecard."""
        self.changes.setdefault("status", self.status)

    def claimable(self, count: int, in_hand: Collection[str] = (), after: int = 0) -> list[Claim]:
        """A run that waits to be adopted is among them, unless this worker has yet to let go of it (`in_hand`)."""
        ready = self.trials.filter(
            Q(due_at=None) | Q(due_at__lte=self.now), state=Trial.PENDING, pk__gt=after
        ).order_by("pk")
        rows = [row for row in ready.values_list(*_CLAIM_COLUMNS, "case__document")[:count] if row[1] not in in_hand]
        claims = [Claim(trial_id, lease or new_id(32), *rest) for trial_id, lease, *rest in rows]
        for claim, row in zip(claims, rows, strict=True):
            claim.adopted = row[1] is not None
        _add_checkpoints([claim for claim in claims if claim.adopted])
        return claims

    def in_sight(self, count: int, in_hand: Collection[str] = ()) -> list[Claim]:
        """Returns the first `count` and as many from anywhere behind, so that blocked trials hold up no others."""
        first = self.claimable(count, in_hand)
        last = self.trials.filter(state=Trial.PENDING).order_by("-pk").values_list("pk", flat=True).first()
        if not first or not last or last <= first[-1].trial_id:
            return first
        return first + self.claimable(count, in_hand, random.randrange(first[-1].trial_id, last))

    def lease(self, claims: list[Claim], worker: str) -> list[Claim]:
        if not claims:
            return []
        if adopted := [claim.run_id for claim in claims if claim.adopted]:
            Run.objects.filter(pk__in=adopted).update(worker=worker)
        now, until = stored_time(self.now), stored_time(self.lease_end)
        leases = ((Trial.LEASED, claim.run_id, worker, until, claim.trial_id) for claim in claims)
        update_rows(Trial, ["state", "lease", "worker", "due_at"], leases)
        fresh = (claim for claim in claims if not claim.adopted)
        runs = (
            (claim.run_id, self.scorecard_id, claim.trial_id, "running", worker, now, *claim.place) for claim in fresh
        )
        insert_rows(Run, ["id", "scorecard_id", "trial_id", "status", "worker", "created_at", *Place._fields], runs)
        self.spending.spend(runs=len(claims))
        if self.status == "queued":
            self.status = self.changes["status"] = "running"
            self.note("dispatch", "started", "Started.")
        return claims

    def commit(self, results: Sequence[Finished], retries: int = 0) -> None:
        """The caller has checked each result's lease."""
        if not results:
            return
        again = [result for result in results if result.goes_again(retries)]
        final = [result for result in results if not result.goes_again(retries)]
        for result in again:
            if result.second_chance:
                self.trials.filter(pk=result.claim.trial_id).update(**_UNLEASED)
                result.step_status, result.step_message = "info", f"{result.step_message} · {result.second_chance}"
                continue
            used = result.claim.retries_used + 1
            due = self.now + timedelta(seconds=used)
            self.trials.filter(pk=result.claim.trial_id).update(**_UNLEASED | {"due_at": due, "retries_used": used})
            result.step_status, result.step_message = "info", f"{result.step_message} · retry {used} of {retries}"
        self._store_runs(results)
        now = stored_time(self.now)
        receipts = (
            (result.claim.trial_id, result.claim.run_id, "executed" if result.graded else "failed", result.digest, now)
            for result in final
        )
        insert_rows(Receipt, ["trial_id", "run_id", "kind", "result_digest", "committed_at"], receipts)
        outcomes = ((result.state, None, None, None, result.claim.trial_id) for result in final)
        update_rows(Trial, ["state", "lease", "worker", "due_at"], outcomes)
        self._store_reuse(results, final)

    def _count_costs(self, results: Sequence[Finished]) -> None:
        self.spending.spend(
            agent_usd=sum(result.usd for result in results),
            agent_tokens=sum(result.tokens for result in results),
            agent_unpriced=sum(map(self._lacks_cost, results)),
            user_unpriced=sum(map(self._lacks_users_cost, results)),
        )
        for usage in filter(None, (result.user_usage for result in results)):
            self.spending.spend(
                user_usd=usage.usd, user_tokens=usage.total_tokens, user_unpriced=usage.unpriced_calls or 0
            )

    def _store_reuse(self, results: Sequence[Finished], final: list[Finished]) -> None:
        if free := sum(result.is_free for result in results):
            # A budget counts what was paid.
            self.spending.spend(runs=-free)
        if reused := sum(result.reused_calls > 0 for result in final):
            self.changes["reused_runs"] = self.changes.get("reused_runs", F("reused_runs")) + reused
        store_recordings(
            self.scorecard_id,
            ((result.claim.trial_id, caller, one) for result in final for caller, one in result.recordings.items()),
        )

    @cached_property
    def _plan(self) -> Orchestration:
        return Scorecard.objects.only("orchestration").get(pk=self.scorecard_id).orchestration

    def _lacks_cost(self, result: Finished) -> bool:
        if result.is_free:
            return False
        if result.cost_unknown or not (result.cut_short and result.failure):
            return result.cost_unknown
        if self._plan.gateway:
            # The gateway knows what an agent has spent, unless the run's worker did not see it to the end.
            return result.failure.code in _NOT_SEEN_TO_THE_END
        return self._plan.tracing is not None and self._plan.ingest is None

    def _lacks_users_cost(self, result: Finished) -> bool:
        """A call of the simulated user may have been under way, or its worker may never have reported."""
        return bool(result.failure and result.failure.code in _NOT_SEEN_TO_THE_END and self._plan.user)

    def _store_runs(self, results: Sequence[Finished]) -> None:
        self._count_costs(results)
        runs, starts, steps = [], [], []
        for result in results:
            claim, ended = result.claim, stored_time(result.finished_at)
            status = "succeeded" if result.graded else "failed"
            runs.append(
                (status, ended, None, result.usage, result.findings, result.evidence, *result.traits, claim.run_id)
            )
            steps.append((self.scorecard_id, ended, "dispatch", result.step_status, claim.case_id, result.step_message))
            # A claimed run may have waited its turn for a moment, and its duration should not include that.
            if result.started_at:
                starts.append((stored_time(result.started_at), None, *runs.pop()))
        columns = ["status", "finished_at", "checkpoint", "usage", "findings", "evidence", *Traits._fields]
        update_rows(Run, columns, runs)
        update_rows(Run, ["created_at", "log", *columns], starts)
        insert_rows(Step, ["scorecard_id", "ts", "phase", "status", "case_id", "message"], steps)

    def unclaim(self, claims: Sequence[Claim]) -> None:
        """This is for runs that never started, which so leave no trace."""
        if claims := self._offer(claims):
            self.trials.filter(pk__in=[claim.trial_id for claim in claims]).update(**_UNLEASED)
            Run.objects.filter(pk__in=[claim.run_id for claim in claims]).delete()
            self.spending.spend(runs=-len(claims))

    def requeue(self, claims: Sequence[Claim], cause: Failure, *, lost: bool = False) -> None:
        """This is for runs that were cut short through no fault of the trial, which so use up none of its retries."""
        if lost:
            self.trials.filter(pk__in=[claim.trial_id for claim in claims]).update(leases_lost=F("leases_lost") + 1)
        if claims := self._offer(claims, cause):
            results = [abandoned(claim, cause) for claim in claims]
            for result in results:
                result.step_status, result.step_message = (
                    "info",
                    f"{result.claim.lost or cause.message} The trial will run again.",
                )
            self._store_runs(results)
            self.trials.filter(pk__in=[claim.trial_id for claim in claims]).update(**_UNLEASED)

    def _offer(self, claims: Sequence[Claim], cause: Failure | None = None) -> list[Claim]:
        """Leaves the runs whose sandboxes live on for another worker to adopt, and returns the others."""
        if alive := [claim for claim in claims if claim.checkpoint]:
            trials = self.trials.filter(pk__in=[claim.trial_id for claim in alive])
            trials.update(state=Trial.PENDING, worker=None, due_at=self.now)
            # Claiming them counts them again.
            self.spending.spend(runs=-len(alive))
            if cause:
                self.note(
                    "dispatch", "info", f"{cause.message} {counted(len(alive), 'running trial')} will be adopted."
                )
        return [claim for claim in claims if not claim.checkpoint]

    def save_checkpoint(self, claim: Claim, worker: str) -> bool:
        """Returns False if that worker no longer holds the lease."""
        held = self.leased.filter(pk=claim.trial_id, lease=claim.run_id, worker=worker).exists()
        return held and bool(
            Run.objects.filter(pk=claim.run_id).update(checkpoint=claim.checkpoint, runtime=claim.place.runtime)
        )

    def claims(self, trials: QuerySet[Trial]) -> list[Claim]:
        return _add_checkpoints([Claim(*row) for row in trials.values_list(*_CLAIM_COLUMNS)])


def _add_checkpoints(claims: list[Claim]) -> list[Claim]:
    if not claims:
        return []
    by_run = {claim.run_id: claim for claim in claims}
    for run_id, checkpoint, *place in Run.objects.filter(pk__in=by_run).values_list("pk", "checkpoint", *Place._fields):
        by_run[run_id].checkpoint, by_run[run_id].place = checkpoint, Place(*place)
    return claims


_UNLEASED: dict[str, Any] = {"state": Trial.PENDING, "lease": None, "worker": None, "due_at": None}
