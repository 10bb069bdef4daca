"""This module does the work of the `judges` queue."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from django.db.models import Exists, Q

from everdict.schemas.cases import EvalCase
from everdict.schemas.judgments import Judgment
from everdict.schemas.results import Evidence
from everdict.schemas.scorecards import ScorecardError
from judges.evidence import JudgeEvidence, evidence_of
from judges.providers import reused
from judges.runner import JudgeRunner
from runners.failures import Interrupted
from runners.reuse.replay import Replay, Reuse
from runners.sandboxes.base import Sandbox
from scorecards.budgets.metering import dollar_limit
from scorecards.judging.ledger import JudgeClaim, Judged, JudgmentLedger, model_key
from scorecards.judging.queueing import hosted_sandbox
from scorecards.models import ModelLimit, Scorecard, Trial
from scorecards.models.scoring import JudgeHost
from scorecards.placement import orphans
from scorecards.queue.ledger import Ledger
from scorecards.queue.recordings import load_recordings, reuse_of
from scorecards.queue.work import Work
from scorecards.scores.revisions import RevisionScores
from scorecards.settlement import endings

# While results stream in, waiting for the next is cheaper than being sent out again.
_LINGER_SEC = 1.0

_this_thread = threading.local()


def stored_evidence(case_document: str, stored: str, trial: int) -> JudgeEvidence:
    """This is the one way from a stored run to a judge's input, for judging and for the preview alike."""
    case, evidence = EvalCase.model_validate_json(case_document), Evidence.model_validate_json(stored)
    cut = "stdout" in (evidence.truncated or ())
    if not case.task:
        case.task = next((e.text for e in evidence.trace if e.kind == "message" and e.role == "user"), "")
    return evidence_of(case, evidence.trace, evidence.snapshot, evidence.evidence, trial=trial, answer_cut=cut)


class _Pause:
    """A pause is a model's wish to be left alone. It binds this process at once, and the others from their next sync.

    The cap itself needs no permit here, since each claim holds a place under it.
    """

    def __init__(self) -> None:
        self.until = 0.0

    @contextmanager
    def __call__(self, stop: threading.Event, /) -> Iterator[None]:
        while (left := self.until - time.monotonic()) > 0:
            if stop.wait(left):
                raise Interrupted
        yield

    def back_off(self, seconds: float, /) -> None:
        self.until = max(self.until, time.monotonic() + seconds)


class Judging:
    def __init__(self, runner: JudgeRunner, claim: JudgeClaim, reuse: Reuse | None) -> None:
        self.claim = claim
        self.sandboxes: list[Sandbox] = []
        self.opened = 0
        self._runner, self._reuse = runner, reuse
        self._stop = threading.Event()

    def interrupt(self, *, leave_running: bool = False) -> None:
        self._stop.set()
        for sandbox in self.sandboxes[:]:
            sandbox.interrupt()

    def run(self) -> Judged | None:
        claim, _this_thread.judging = self.claim, self
        try:
            evidence = stored_evidence(claim.case_document, claim.evidence, claim.number)
            if not self._runner.sealed.spec.applies_to(evidence.case):
                return Judged(claim, Judgment(scores=[]))
            replay = Replay(self._reuse, claim.recording) if self._reuse else None
            with reused.replaying(replay):
                judgment = self._runner.judge(evidence, self._stop)
            judgment.reuse, recording = reused.finish(replay, judgment.calls)
            return Judged(claim, judgment, recording)
        except Interrupted:
            return None


def _open_sandbox(host: JudgeHost, *_: str | None) -> AbstractContextManager[Sandbox]:
    """The sandbox is named after the lease, so that the sweep for orphans knows whose it is."""
    judging: Judging = _this_thread.judging
    judging.opened += 1
    return hosted_sandbox(host, f"{judging.claim.lease}-{judging.opened}", judging.sandboxes)


class JudgeWork(Work):
    def __init__(self, card: Scorecard, worker: str) -> None:
        self._worker = worker
        self._scoring = scoring = RevisionScores(card, card.open_revision)
        self.is_open = Q(open_revision=card.open_revision or 0)
        if scoring.row.revision > 1:
            # A cancelled pass leaves its number to the next one, whose judgments these judges must not make.
            self.is_open &= Q(Exists(card.scoring.filter(pk=scoring.row.pk)))
        self._budget = card.orchestration.budget if scoring.row.revision == 1 else None
        self.metered = bool(self._budget and self._budget.usd)
        self._unpriced: str | None = None
        self._pauses: dict[str | None, _Pause] = {}
        self._runners = {}
        self._claimed_at = time.monotonic()
        for judge in scoring.judges:
            if judge.id in scoring.row.panel.selected:
                host = scoring.row.panel.hosts.get(judge.id, JudgeHost(runtime="local"))
                orphans.remember(host.spec)
                pause = self._pauses.setdefault(model_key(card.workspace_id, judge), _Pause())
                self._runners[judge.id] = JudgeRunner(
                    card.workspace_id, judge, partial(_open_sandbox, host), pause, card.orchestration.prices
                )
        model_limits = [ModelLimit(key=key) for key in self._pauses if key]
        ModelLimit.objects.bulk_create(model_limits, ignore_conflicts=True)

    def _judgments(self, ledger: Ledger) -> JudgmentLedger:
        return JudgmentLedger(ledger, self._scoring)

    def start(self, claim: JudgeClaim) -> Judging:
        runner, card = self._runners[claim.judge], self._scoring.card
        # Scoring again asks what the judge says today.
        return Judging(runner, claim, reuse_of(card, runner.mask) if self._scoring.row.revision == 1 else None)

    def held(self, ledger: Ledger) -> set[str | None]:
        return self._judgments(ledger).held(self._worker)

    def hand_in(
        self, ledger: Ledger, results: list[Judged], unstarted: list[JudgeClaim], interrupted: list[JudgeClaim]
    ) -> None:
        judgments = self._judgments(ledger)
        judgments.commit(results)
        judgments.give_back(unstarted + interrupted)
        judge = next((r.claim.judge for r in results if any(call.unpriced for call in r.judgment.paid_calls)), None)
        if judge and not ledger.revision and (limit := dollar_limit(self._budget, ledger.spending.workspace_limits)):
            self._unpriced = (
                f"{limit} cannot be kept: the cost of the judge {judge!r} is unknown. "
                "A model judge needs 'prices' (which may be 0) and replies that count tokens. Other kinds have none."
            )
        for key in sorted(filter(None, self._pauses)):
            if (left := self._pauses[key].until - time.monotonic()) > 0:
                judgments.pause_model(key, left)

    def after_sync(self) -> None:
        if message := self._unpriced:
            endings.fail(self._scoring.card.id, ScorecardError(code="COST_UNKNOWN", message=message, phase="judges"))

    def needs_sync(self) -> bool:
        return any(pause.until > time.monotonic() for pause in self._pauses.values())

    def renew(self, ledger: Ledger, leases: list[str]) -> None:
        self._judgments(ledger).renew(leases)

    def claim(self, ledger: Ledger, count: int, in_hand: set[str]) -> list[JudgeClaim]:
        if self._unpriced or ledger.spending.out_of_money(self._budget):
            return []
        if claims := self._judgments(ledger).claim(count, self._worker):
            self._claimed_at = time.monotonic()
            self._add_recordings(claims)
        return claims

    def _add_recordings(self, claims: list[JudgeClaim]) -> None:
        if plan := self._scoring.card.orchestration.reuse:
            found = load_recordings(plan.baseline, {one.trial_id for one in claims}, {one.caller for one in claims})
            for claim in claims:
                claim.recording = found.get((claim.trial_id, claim.caller))

    def expects_more(self, ledger: Ledger) -> bool:
        if ledger.spending.out_of_money(self._budget):
            return False
        streaming = time.monotonic() - self._claimed_at < _LINGER_SEC
        return self._judgments(ledger).has_pending() or (
            streaming and ledger.trials.filter(state__in=Trial.OPEN).exists()
        )

    def close(self) -> None:
        for runner in self._runners.values():
            runner.close()
