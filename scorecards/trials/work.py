"""This module does the work of the `cases` queue."""

import json
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from django.db import connection

from everdict.core.text import counted
from everdict.schemas.scorecards import UNUSABLE, ScorecardError
from everdict.storage.database import DATABASE_TROUBLE
from runners.failures import failure
from runners.reuse.recordings import AGENT, USER
from runners.sandboxes.base import Output
from scorecards.budgets.metering import dollar_limit
from scorecards.judging.queueing import has_whole_evidence, is_judged, queue_judgments
from scorecards.models import Run, Scorecard, Trial
from scorecards.placement.shared_limits import LimitQueue, room_in_workspace
from scorecards.queue import slots
from scorecards.queue.claims import Admitted, Claim, Finished, Paid
from scorecards.queue.ledger import Ledger, open_ledger
from scorecards.queue.recordings import load_recordings
from scorecards.queue.work import Task, Work
from scorecards.scores.revisions import RevisionScores
from scorecards.settlement import endings
from scorecards.trials.attempt import Attempt
from scorecards.trials.context import TrialContext

_EVERY_SEC = 1.0
_RUNS_PER_SEC = 50
if TYPE_CHECKING:
    from scorecards.trials.placer import Placer


class LiveLogs:
    """Stores what running agents have printed, so that a server can show it without reaching their sandboxes."""

    def __init__(self, worker: str) -> None:
        self._worker = worker
        self._stored: dict[str, Output] = {}
        self._due_at = 0.0

    def publish(self, running: list[Attempt]) -> None:
        """A run is stored from its second round on, so a quick one costs nothing."""
        if time.monotonic() < self._due_at:
            return
        stored, written = {}, 0
        for attempt in running:
            run_id = attempt.claim.run_id
            stored[run_id] = output = attempt.output() if run_id in self._stored else Output()
            if any(output) and output != self._stored.get(run_id, output):
                mine = Run.objects.filter(pk=run_id, status="running", worker=self._worker)
                written += mine.update(log=json.dumps(output._asdict()))
        self._stored, self._due_at = stored, time.monotonic() + max(_EVERY_SEC, written / _RUNS_PER_SEC)


def _placer_for(context: TrialContext) -> "Placer | None":
    if not context.plan.pool:
        return None
    from scorecards.trials.placer import Placer

    return Placer(context, context.plan.pool)


class TrialWork(Work):
    is_open = Scorecard.RUNNING

    def __init__(self, card: Scorecard, worker: str) -> None:
        self._scorecard_id, self._worker = card.id, worker
        self.context = TrialContext(card)
        self._plan = card.orchestration
        self._logs = LiveLogs(worker)
        self._judges = RevisionScores(card, 1).judges if self._plan.judges else []
        self._judges_have_work = False
        self._unpriced: str | None = None
        self._unusable: str | None = None
        self._agent_has_run = False
        # A claim on an ingested trial holds its whole trace.
        self._most_at_once = 100 if self._plan.ingest else sys.maxsize
        self.metered = self._plan.budget is not None
        self._placer = _placer_for(self.context)
        self._noted: set[str] = set()
        self._let_through = False
        self._allowance = self.context.gateway.allowance if self.context.gateway else None

    def start(self, claim: Claim) -> Task:
        if claim.source:
            from scorecards.trials.trace_attempt import TraceAttempt

            return TraceAttempt(self.context, claim)
        # Services have one runtime, whose limits are all that the placer adds.
        placer = None if self.context.harness.spec.services else self._placer
        context = self.context.on(placer.runtime_for(claim)) if placer else self.context
        return Attempt(context, claim, self._save_checkpoint)

    def _save_checkpoint(self, claim: Claim) -> bool:
        try:
            with open_ledger(self._scorecard_id) as ledger:
                if ledger:
                    return ledger.save_checkpoint(claim, self._worker)
        except DATABASE_TROUBLE:
            # The run is let go as if its lease were lost, and adopted from its last checkpoint.
            return False
        finally:
            connection.close()
        claim.abandoned = True
        return False

    def held(self, ledger: Ledger) -> set[str | None]:
        return set(ledger.leased.filter(worker=self._worker).values_list("lease", flat=True))

    def hand_in(
        self, ledger: Ledger, results: list[Finished], unstarted: list[Claim], interrupted: list[Claim]
    ) -> None:
        self._agent_has_run |= any(result.graded for result in results)
        if not self._agent_has_run:
            # An agent that cannot be imported is one fault of the eval, and not an error of every trial.
            for result in results:
                if result.failure and result.failure.code == UNUSABLE:
                    self._unusable = result.failure.message
        if self._unusable:
            return
        if self._placer:
            self._placer.review(ledger, results)
        wanted = []
        for result in results:
            judges = [judge for judge in self._judges if is_judged(judge, result.failure, result.outcome)]
            if judges and not result.goes_again(self._plan.retries):
                wanted += [(result.claim.trial_id, judge.id, result.failure) for judge in judges]
                if has_whole_evidence(result.failure):
                    result.await_judges()
        ledger.commit(results, self._plan.retries)
        if wanted:
            queue_judgments(self._scorecard_id, 1, wanted)
            self._judges_have_work = True
        ledger.unclaim(unstarted)
        self._write_notes(ledger)
        if interrupted:
            ledger.requeue(interrupted, failure("INTERRUPTED", "The run was interrupted."))
        if self._allowance:
            paid: list[Finished | Paid] = [*results, *(claim.paid for claim in interrupted if claim.paid)]
            self._allowance.settle(ledger.spending.of_eval().usd, sum(one.usd for one in paid))
        if self._plan.sees_model_calls and not self._unpriced:
            self._unpriced = self._why_a_limit_cannot_be_kept(ledger, results)
        user_is_unpriced = any(result.user_usage and result.user_usage.unpriced_calls for result in results)
        if user_is_unpriced and (limit := dollar_limit(self._plan.budget, ledger.spending.workspace_limits)):
            self._unpriced = (
                f"{limit} cannot be kept: the cost of the simulated user is unknown. "
                "Its model needs 'prices' (which may be 0) and replies that count tokens."
            )

    def _why_a_limit_cannot_be_kept(self, ledger: Ledger, results: list[Finished]) -> str | None:
        """A trace that is missing now and then stops only a scorecard with a budget of its own."""
        own = self._plan.budget and self._plan.budget.usd
        for result in results:
            # A gateway knows what an agent had spent when its time ran out.
            timed_out = (
                not self._plan.gateway and result.cut_short and result.failure and result.failure.code == "TIMEOUT"
            )
            unknown = (result.cost_unknown or timed_out) if own else (result.unpriced and not self._plan.ingest)
            if unknown and (limit := dollar_limit(self._plan.budget, ledger.spending.workspace_limits)):
                case = result.claim.case_id
                advice = " If a model has no listed price, give it one in 'prices'." if result.unpriced else ""
                return f"{limit} cannot be kept: the trace of the case {case!r} does not say what it cost.{advice}"
        return None

    def renew(self, ledger: Ledger, leases: list[str]) -> None:
        ledger.leased.filter(lease__in=leases).update(due_at=ledger.lease_end)

    def _write_notes(self, ledger: Ledger) -> None:
        while self._placer and self._placer.notes:
            ledger.note("placement", "info", self._placer.notes.popleft())

    def _note_once(self, ledger: Ledger, message: str) -> None:
        if message not in self._noted:
            self._noted.add(message)
            ledger.note("placement", "info", message)

    def _choose(self, ledger: Ledger, count: int, in_hand: set[str]) -> Admitted:
        if self._placer is None:
            return ledger.claimable(count, in_hand), None
        admitted = self._placer.place(ledger, count, in_hand)
        for name in self._placer.full:
            self._note_once(ledger, f"The runtime {name} is at its limit, so trials wait for it.")
        self._write_notes(ledger)
        return admitted

    def _admit(self, ledger: Ledger, count: int, in_hand: set[str]) -> Admitted:
        limits = ledger.spending.workspace_limits
        self.metered = bool(self._plan.budget or (limits and (limits.usd or limits.tokens)))
        line = LimitQueue(ledger, f"workspace:{ledger.workspace_id}") if limits else None
        count = ledger.spending.affordable(count, self._plan.budget)
        if not (line and limits and limits.max_concurrent) or self._plan.self_hosted:
            return self._choose(ledger, count, in_hand) if count else ([], None)
        room = room_in_workspace(ledger, line, limits.max_concurrent)
        claims, headroom = self._choose(ledger, min(count, room), in_hand) if count and room else ([], None)
        capped = len(claims) == room < count and ledger.trials.filter(state=Trial.PENDING)[room:].exists()
        if capped:
            most = counted(limits.max_concurrent, "trial")
            self._note_once(ledger, f"The workspace may run {most} at once, so others wait.")
        line.leave(served=bool(claims), wants_more=capped)
        return claims, min(room - len(claims), room if headroom is None else headroom)

    def claim(self, ledger: Ledger, count: int, in_hand: set[str]) -> list[Claim]:
        if self._allowance:
            self._allowance.settle(ledger.spending.of_eval().usd)
            if self._allowance.is_spent and in_hand:
                # The trials in hand have spent the rest, which the ledger has yet to hear.
                count = 0
        claims, headroom = self._admit(
            ledger, 0 if self._unpriced or self._unusable else min(count, self._most_at_once), in_hand
        )
        self.held_back = headroom == 0
        if headroom != ledger.headroom:
            ledger.changes["headroom"], self._let_through = headroom, ledger.headroom == 0 and bool(claims)
        ledger.lease(claims, self._worker)
        if self._placer and claims:
            self._placer.count_waiting(ledger)
        if claims and self._plan.reuse:
            by_trial = {claim.trial_id: claim for claim in claims}
            found = load_recordings(self._plan.reuse.baseline, by_trial, (AGENT, USER))
            for (trial_id, caller), recording in found.items():
                by_trial[trial_id].recordings[caller] = recording
        if claims and self._plan.ingest:
            from scorecards.trials.trace_attempt import load_traces

            load_traces(self.context.workspace, claims)
        return claims

    def expects_more(self, ledger: Ledger) -> bool:
        return (
            bool(ledger.spending.affordable(1, self._plan.budget))
            and ledger.trials.filter(state=Trial.PENDING).exists()
        )

    def after_sync(self) -> None:
        if message := self._unusable:
            endings.fail(self._scorecard_id, ScorecardError(code=UNUSABLE, message=message, phase="dispatch"))
        elif message := self._unpriced:
            endings.fail(self._scorecard_id, ScorecardError(code="COST_UNKNOWN", message=message, phase="dispatch"))
        elif self._judges_have_work or self._let_through:
            has_work = {slots.JUDGES: self._judges_have_work, slots.CASES: self._let_through}
            self._judges_have_work = self._let_through = False
            slots.wake(self._scorecard_id, queues=[queue for queue in has_work if has_work[queue]])

    def needs_sync(self) -> bool:
        return bool(self._placer and self._placer.notes)

    def tend(self, running: Sequence[Task]) -> None:
        self._logs.publish([task for task in running if isinstance(task, Attempt)])

    def close(self) -> None:
        if not self._plan.ingest:
            self.context.harness.close()
