"""This module meters a workspace's usage, and says whether its limits leave room for more."""

from collections.abc import Iterable

from django.db.models import Q, Sum
from django.utils import timezone

from everdict.core.ids import new_id
from everdict.errors import BudgetExceeded
from everdict.schemas.budgets import Metered, UsageQuery, WorkspaceBudget, WorkspaceLimits, WorkspaceUsage
from everdict.schemas.judgments import Judgment
from everdict.schemas.submissions import Budget
from scorecards.models import Allowance, Meter


def open_meter(workspace: str, meter_id: str | None = None, *, runs_agents: bool = False, **used: float) -> None:
    day = timezone.now().date()
    Meter.objects.create(id=meter_id or new_id(32), workspace_id=workspace, day=day, runs_agents=runs_agents, **used)


def used_by(judgments: Iterable[Judgment]) -> dict[str, float]:
    calls = [call for judgment in judgments for call in judgment.paid_calls]
    tokens = sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in calls)
    return {
        "judge_calls": len(calls),
        "judge_tokens": tokens,
        "judge_usd": sum(call.usd or 0 for call in calls),
        "judge_unpriced": sum(call.unpriced for call in calls),
    }


def dollar_limit(budget: Budget | None, limits: WorkspaceLimits | None) -> str | None:
    """Returns the name of a limit that an unknown cost would get past."""
    if budget and budget.usd:
        return "budget.usd"
    return "The workspace's limit in dollars" if limits and limits.usd is not None else None


def usage_of_workspace(workspace: str, days: UsageQuery | None = None) -> WorkspaceUsage:
    window = {"day__gte": days.since, "day__lte": days.until} if days else {}
    meters = Meter.objects.filter(workspace_id=workspace, **{bound: day for bound, day in window.items() if day})
    of_agents = ("runs", "agent_usd", "agent_tokens", "agent_unpriced")
    sums = {name: Sum(name, filter=Q(runs_agents=True), default=0) for name in of_agents}
    of_others = (
        "judge_calls",
        "judge_usd",
        "judge_tokens",
        "judge_unpriced",
        "user_usd",
        "user_tokens",
        "user_unpriced",
    )
    sums |= {name: Sum(name, default=0) for name in of_others}
    totals = meters.aggregate(**{f"all_{name}": total for name, total in sums.items()})

    def metered(*spenders: str) -> Metered:
        usd, tokens, unpriced = (
            sum(totals[f"all_{spender}_{unit}"] for spender in spenders) for unit in ("usd", "tokens", "unpriced")
        )
        return Metered(usd=round(usd, 9), tokens=tokens, unpriced=unpriced or None)

    users = metered("user")
    return WorkspaceUsage(
        **dict(metered("agent", "judge", "user")),
        runs=totals["all_runs"],
        agents=metered("agent"),
        judges=metered("judge"),
        simulated_users=None if users == Metered() else users,
        judge_calls=totals["all_judge_calls"],
    )


def limits_of(workspace: str) -> WorkspaceLimits | None:
    limits: WorkspaceLimits | None = Allowance.objects.filter(pk=workspace).values_list("limits", flat=True).first()
    return limits


def set_limits(workspace: str, limits: WorkspaceLimits) -> None:
    Allowance.objects.update_or_create(workspace_id=workspace, defaults={"limits": limits})


def budget_of(workspace: str) -> WorkspaceBudget:
    limits, usage = limits_of(workspace) or WorkspaceLimits(), usage_of_workspace(workspace)
    return WorkspaceBudget(limit=limits, usage=usage, exceeded=reached(limits, usage, running_agents=True))


def reached(limits: WorkspaceLimits, usage: WorkspaceUsage, *, running_agents: bool) -> str | None:
    if limits.usd is not None and usage.usd >= limits.usd:
        return f"The workspace has spent ${usage.usd:,.2f} of its ${limits.usd:,.2f}."
    if limits.tokens is not None and usage.tokens >= limits.tokens:
        return f"The workspace has used {usage.tokens:,} of its {limits.tokens:,} tokens."
    if running_agents and limits.runs is not None and usage.runs >= limits.runs:
        return f"The workspace has used {usage.runs:,} of its {limits.runs:,} runs."
    return None


def require_budget(workspace: str, *, running_agents: bool) -> None:
    limits = limits_of(workspace)
    if why := limits and reached(limits, usage_of_workspace(workspace), running_agents=running_agents):
        raise BudgetExceeded(f"{why} An admin can raise the limit with PUT /budget.")
