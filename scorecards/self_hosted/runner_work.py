"""This is one runner's share of one scorecard."""

from collections import defaultdict
from itertools import islice

from django.utils import timezone

from everdict.schemas.cases import EvalCase
from everdict.schemas.results import Findings
from everdict.schemas.runners import Machine
from scorecards.models import Run, Scorecard
from scorecards.placement.needs import machine_lacks
from scorecards.placement.runners import ONLINE, RUNNER_PREFIX, machine_of, runners_for
from scorecards.queue.claims import Admitted, Claim, Finished
from scorecards.queue.ledger import Ledger
from scorecards.rules.placement.breaker import blames_runtime
from scorecards.rules.placement.second_chances import preferred, spills_over
from scorecards.trials.context import TrialContext
from scorecards.trials.work import TrialWork

LOOK_AHEAD = 100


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
        count = max(0, min(count, self._plan.concurrency - ledger.leased.count()))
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
