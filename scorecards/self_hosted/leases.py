"""This is the server's side of a runner's work. Its claims and results go through the same ledger as a worker's."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice
from typing import IO

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from everdict.core.metric_names import is_of_a_judge
from everdict.errors import BadRequest, Conflict, NotFound
from everdict.models import Blob, Runner
from everdict.schemas.cases import EvalCase
from everdict.schemas.leases import PROTOCOL, Heartbeat, JobResult, Lease, LeasedJob, LeaseRequest
from everdict.schemas.results import Findings
from everdict.schemas.runners import Machine
from everdict.schemas.scorecards import ScorecardError
from everdict.storage.blobs import open_blob
from everdict.workspaces.access import Caller
from runners.case_files import git_token
from scorecards.models import Run, Scorecard, Trial
from scorecards.placement.needs import machine_lacks
from scorecards.placement.runners import ONLINE, RUNNER_PREFIX, machine_of, provenance_of, runners_for
from scorecards.placement.shared_limits import count_by_scorecard, leased_in
from scorecards.queue import sharing, slots
from scorecards.queue.claims import Admitted, Claim, Finished
from scorecards.queue.ledger import Ledger, open_ledger
from scorecards.rules.placement.second_chances import blames_runtime, preferred, spills_over
from scorecards.settlement import endings
from scorecards.settlement.faults import failing_scorecard
from scorecards.trials.context import TrialContext
from scorecards.trials.work import TrialWork

LOOK_AHEAD = 100
# A home or office connection may drop for longer than a cluster's would.
_TIMES_A_WORKERS_LEASE = 6
_NO_RUNNER = timedelta(seconds=300)


def suits(context: TrialContext, claim: Claim, machine: Machine) -> bool:
    return not any(machine_lacks(context.needs(EvalCase.model_validate_json(claim.case_document)), machine))


class RunnerWork(TrialWork):
    """A trial that a runner's own fault has failed goes to another, as it would between runtimes."""

    def __init__(self, card: Scorecard, runner_id: str) -> None:
        super().__init__(card, RUNNER_PREFIX + runner_id)
        online = runners_for(card.workspace_id, self._plan.runtime).filter(seen_at__gt=timezone.now() - ONLINE)
        self._machines = {RUNNER_PREFIX + runner.id: machine_of(runner) for runner in online}

    def _able(self, claim: Claim) -> list[str]:
        return [name for name, machine in self._machines.items() if suits(self.context, claim, machine)]

    def _choose(self, ledger: Ledger, count: int, in_hand: set[str]) -> Admitted:
        count = max(0, min(count, self._plan.concurrency - sharing.trials_under_way(ledger)))
        waiting = ledger.in_sight(count + LOOK_AHEAD) if count else []
        failed_on = _failed_on(waiting)
        mine = (c for c in waiting if self._worker in preferred(self._able(c), failed_on[c.trial_id], ()))
        return list(islice(mine, count)), None

    def hand_in(
        self, ledger: Ledger, results: list[Finished], unstarted: list[Claim], interrupted: list[Claim]
    ) -> None:
        for result in (result for result in results if result.failure):
            failed_on = {*_failed_on([result.claim])[result.claim.trial_id], self._worker}
            if spills_over(result.failure, self._able(result.claim), failed_on):
                result.second_chance = "goes to another runner"
        super().hand_in(ledger, results, unstarted, interrupted)


def _failed_on(claims: list[Claim]) -> dict[int, set[str]]:
    failed_on = defaultdict(set)
    runs = Run.objects.filter(trial_id__in=[claim.trial_id for claim in claims], status="failed")
    for trial_id, worker, findings in runs.values_list("trial_id", "worker", "findings"):
        if blames_runtime(Findings.model_validate_json(findings or "").failure):
            failed_on[trial_id].add(worker)
    return failed_on


@contextmanager
def _runners_ledger(scorecard_id: str) -> Iterator[Ledger | None]:
    with open_ledger(scorecard_id, Scorecard.RUNNING) as ledger:
        if ledger:
            ledger.lease_sec *= _TIMES_A_WORKERS_LEASE
        yield ledger


def lease(caller: Caller, request: LeaseRequest) -> Lease:
    if request.protocol != PROTOCOL:
        raise Conflict("This runner and its server are different releases of everdict. Install the server's.")
    me = Runner.objects.filter(pk=caller.subject)
    me.update(os=request.os, capabilities=request.capabilities, seen_at=timezone.now())
    jobs: list[LeasedJob] = []
    for card in _open_scorecards(caller):
        if len(jobs) < request.count and runners_for(caller.workspace, card.orchestration.runtime) & me:
            with failing_scorecard(card.id, "dispatch"):
                jobs += _lease_from(card, caller.subject, request.count - len(jobs))
    return Lease(jobs=jobs, lease_sec=settings.LEASE_SEC * _TIMES_A_WORKERS_LEASE)


def _open_scorecards(caller: Caller) -> list[Scorecard]:
    """Those with the fewest trials under way come first."""
    running = Scorecard.objects.filter(Scorecard.UNFINISHED, Scorecard.RUNNING, owner_process="", paused=False)
    cards = [card for card in running.filter(workspace_id=caller.workspace) if card.orchestration.self_hosted]
    holding = count_by_scorecard(leased_in(caller.workspace)) if cards else {}
    return sorted(cards, key=lambda card: (holding.get(card.id, 0), card.updated_at))


def _lease_from(card: Scorecard, runner_id: str, count: int) -> list[LeasedJob]:
    work, policy = RunnerWork(card, runner_id), card.policy
    assert policy
    with _runners_ledger(card.id) as ledger:
        claims = work.claim(ledger, count, set()) if ledger and not ledger.paused else []
        spent_usd = ledger.spending.of_eval().usd if ledger and card.orchestration.gateway else None
    # Where results are sent is none of a runner's business.
    plan = card.orchestration.model_copy(update={"webhook": None, "trace_sink": None})
    sealed = {
        "harness": work.context.harness.spec,
        "orchestration": plan,
        "policy": policy,
        "secrets": work.context.secrets,
    }
    return [
        LeasedJob(
            job_id=claim.run_id,
            scorecard_id=card.id,
            case_id=claim.case_id,
            trial=claim.number,
            case_document=claim.case_document,
            spent_usd=spent_usd,
            repo_token=_repo_token(card, claim),
            **sealed,
        )
        for claim in claims
    ]


def _repo_token(card: Scorecard, claim: Claim) -> str | None:
    env = EvalCase.model_validate_json(claim.case_document).env
    return git_token(card.workspace_id, env.source) if env and env.kind == "repo" else None


def _held_by(caller: Caller) -> QuerySet[Trial]:
    return leased_in(caller.workspace).filter(worker=RUNNER_PREFIX + caller.subject)


def heartbeat(caller: Caller, request: Heartbeat) -> list[str]:
    """Renews the leases that it still holds, and returns the others."""
    Runner.objects.filter(pk=caller.subject).update(seen_at=timezone.now())
    mine, kept = _held_by(caller).filter(lease__in=request.jobs), set[str | None]()
    for scorecard_id in set(mine.values_list("scorecard_id", flat=True)):
        with _runners_ledger(scorecard_id) as ledger:
            if ledger and not ledger.paused:
                mine.filter(scorecard_id=scorecard_id).update(due_at=ledger.lease_end)
                kept.update(mine.filter(scorecard_id=scorecard_id).values_list("lease", flat=True))
    for job_id, printed in request.jobs.items():
        if printed and job_id in kept:
            Run.objects.filter(pk=job_id, status="running").update(log=json.dumps(dict(printed)))
    return [job_id for job_id in request.jobs if job_id not in kept]


def hand_in(caller: Caller, job_id: str, result: JobResult | None) -> bool:
    """Returns False if the lease is stale. With no result, the trial is given back."""
    trial = _held_by(caller).filter(lease=job_id).select_related("scorecard", "case").first()
    if trial is None:
        return False
    card, work = trial.scorecard, RunnerWork(trial.scorecard, caller.subject)
    if result:
        _vet(work.context, EvalCase.model_validate_json(trial.case.document), result)
        result.evidence.provenance = provenance_of(trial.worker or "")
    with _runners_ledger(card.id) as ledger:
        if ledger is None or not (claims := ledger.claims(_held_by(caller).filter(pk=trial.pk, lease=job_id))):
            return False
        if result:
            claims[0].case_document = trial.case.document
            decision = work.context.ladder.decide(result.findings)
            finished = Finished(claims[0], result.findings, result.evidence, decision)
            work.hand_in(ledger, [finished], [], [])
        else:
            work.hand_in(ledger, [], [], claims)
        last = not ledger.leased.exists() and not work.expects_more(ledger)
    work.after_sync()
    if last:
        slots.send(slots.finalizer(card.id), card.id)
    return True


def _vet(context: TrialContext, case: EvalCase, result: JobResult) -> None:
    """A runner's scores are taken on trust, but it cannot speak for a judge or leave a grader out."""
    scores, expected = result.findings.scores, {grader.grader_id for grader in context.graders(case)}
    given = {score.grader_id for score in scores}
    ungraded = given == {"dispatch"} and result.findings.failure and all(s.status != "measured" for s in scores)
    if any(is_of_a_judge(score.metric) for score in scores) or not (ungraded or given == expected):
        raise BadRequest(f"The result must have the scores of the case's graders, and no others: {sorted(expected)}.")
    context.masker.make_storable(result.findings, result.evidence)


def job_file(caller: Caller, job_id: str, sha256: str) -> IO[bytes]:
    """Opens only a file of the harness or the case that it holds."""
    if trial := _held_by(caller).filter(lease=job_id).first():
        card, named = trial.scorecard, json.dumps(sha256)
        for document, owner in ((card.harness.document, card.harness), (trial.case.document, card.dataset)):
            stored = Blob.objects.filter(workspace_id=owner.workspace_id, sha256=sha256)
            if f'"blob":{named}' in document and (blob := stored.first()):
                return open_blob(blob)
    raise NotFound("The job is not this runner's, or has no such file.")


def fail_if_stranded(card: Scorecard) -> None:
    """Its finished trials are kept, and a retry runs the others."""
    since = timezone.now() - _NO_RUNNER
    if card.settled or card.paused or card.trials.filter(state=Trial.LEASED).exists():
        return
    if (card.steps.order_by("pk").values_list("ts", flat=True).last() or card.created_at) > since:
        return
    online = runners_for(card.workspace_id, card.orchestration.runtime).filter(seen_at__gt=since)
    context, machines = TrialContext(card), [machine_of(runner) for runner in online]
    with open_ledger(card.id) as ledger:
        waiting = ledger.in_sight(LOOK_AHEAD) if ledger else []
    if waiting and not any(suits(context, claim, machine) for claim in waiting for machine in machines):
        message = f"For 5 minutes, no runner that can run the case {waiting[0].case_id!r} has been online."
        endings.fail(card.id, ScorecardError(code="NO_RUNNER", message=message, phase="dispatch"))
