"""This part of the ledger counts, under the scorecard's lock, what it has spent and may still spend."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from django.db.models import Sum

from everdict.schemas.budgets import WorkspaceLimits, WorkspaceUsage
from everdict.schemas.submissions import Budget
from everdict.storage.database import add_to_row
from scorecards.budgets import metering
from scorecards.models import Matrix, Meter, Scorecard

_WorkspaceBudget = tuple[WorkspaceLimits, WorkspaceUsage]


class Spent(NamedTuple):
    runs: int
    usd: float


@dataclass
class Spending:
    scorecard_id: str
    workspace_id: str
    revision: int
    matrix_id: str | None
    runs_started: int
    spent_usd: float
    unpriced: int
    changes: dict[str, float] = field(default_factory=dict)
    """These go into the scorecard's row."""
    _unmetered: dict[str, float] = field(default_factory=dict)

    def spend(self, **used: float) -> None:
        """The names are those of a Meter's columns."""
        self.runs_started += int(used.get("runs", 0))
        self.spent_usd += sum(amount for name, amount in used.items() if name.endswith("_usd"))
        self.unpriced += int(sum(amount for name, amount in used.items() if name.endswith("_unpriced")))
        self.changes = {"runs_started": self.runs_started, "spent_usd": self.spent_usd, "unpriced": self.unpriced}
        for name, amount in used.items():
            self._unmetered[name] = self._unmetered.get(name, 0) + amount

    def update_meter(self) -> None:
        add_to_row(Meter, self.scorecard_id, {name: amount for name, amount in self._unmetered.items() if amount})
        self._unmetered.clear()

    @cached_property
    def workspace_limits(self) -> WorkspaceLimits | None:
        return metering.limits_of(self.workspace_id)

    def _workspace_budget(self) -> _WorkspaceBudget | None:
        limits = self.workspace_limits
        if limits is None or (limits.usd, limits.tokens, limits.runs) == (None, None, None):
            return None
        self.update_meter()
        return limits, metering.usage_of_workspace(self.workspace_id)

    def of_eval(self) -> Spent:
        """Returns the runs and the dollars that count against the eval's budget, which a matrix's variants share."""
        if self.matrix_id is None:
            return Spent(self.runs_started, self.spent_usd)
        others = Scorecard.spenders_of(self.matrix_id).exclude(pk=self.scorecard_id)
        spent = others.aggregate(runs=Sum("runs_started", default=0), usd=Sum("spent_usd", default=0))
        return Spent(self.runs_started + spent["runs"], self.spent_usd + spent["usd"])

    def workspace_shortage(self) -> str | None:
        shared = self._workspace_budget()
        return shared and metering.reached(*shared, running_agents=True)

    def out_of_money(self, budget: Budget | None) -> bool:
        """Budgets hold until the first scoring is done. A later pass is checked only as it starts."""
        return not self.revision and self._has_spent(budget, self._workspace_budget())

    def _has_spent(self, budget: Budget | None, shared: _WorkspaceBudget | None) -> bool:
        own = budget and budget.usd and round(self.of_eval().usd, 9) >= budget.usd
        return bool(own or (shared and metering.reached(*shared, running_agents=False)))

    def _runs_agents(self) -> bool:
        return Meter.objects.filter(pk=self.scorecard_id, runs_agents=True).exists()

    def affordable(self, runs: int, budget: Budget | None) -> int:
        if not runs:
            return 0
        shared = self._workspace_budget()
        if not self.revision and self._has_spent(budget, shared):
            return 0
        if budget and budget.runs:
            if self.matrix_id:
                # Otherwise two variants could each take the last run.
                Matrix.lock(self.matrix_id)
            runs = min(runs, budget.runs - self.of_eval().runs)
        limits, usage = shared or (None, None)
        if limits and usage and limits.runs is not None and self._runs_agents():
            runs = min(runs, limits.runs - usage.runs)
        return max(0, runs)
