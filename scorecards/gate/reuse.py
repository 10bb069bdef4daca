"""This module decides whether a scorecard reuses its baseline's replies, and reads what its trials reused."""

from collections import defaultdict
from collections.abc import Iterator

from pydantic import ConfigDict

from everdict.schemas.base import Shape
from everdict.schemas.gate_decisions import GateStep
from everdict.schemas.reuse import ReusePlan, TrialReuse, Waits
from everdict.storage.paging import scan
from runners.reuse.recordings import AGENT, CHAINED
from scorecards.models import Scorecard
from scorecards.rules.gate.reuse import MarkedTrial


def plan_reuse(baseline: Scorecard, card: Scorecard, choice: bool | None) -> ReusePlan | None:
    """A schedule asks how good the agent is today, so it is always live."""
    if choice is False or card.origin.schedule_id or card.orchestration.ingest or not baseline.recordings.exists():
        return None
    # Leaving out only the trials that did so would redraw those that took one path, and so favour the others.
    is_chained = baseline.recordings.filter(caller=AGENT, chained=True).exists()
    return ReusePlan(baseline=baseline.id, any_endpoint=bool(choice), refusal=CHAINED if is_chained else None)


def reuse_choice(card: Scorecard) -> bool | None:
    """Returns the `gate.reuse` that would have a later scorecard reuse as this one did."""
    plan = card.orchestration.reuse
    return (plan.any_endpoint or None) if plan else False


def harmless_waits(candidate: Scorecard, step: GateStep) -> Waits | None:
    """The first trials had their replies at the recorded pace. Those that ended as before met no deadline."""
    plan = candidate.orchestration.reuse
    if plan is None or not any(request.paired for request in step.requests):
        return None
    agents = [trial.agent for trial in marked_trials(candidate, plan.baseline) if trial.agent]
    waits = [agent.waits for agent in agents if agent.waits]
    if not waits or any(agent.gave_up for agent in agents):
        return None
    return Waits(longest_ms=max(one.longest_ms for one in waits), total_ms=max(one.total_ms for one in waits))


class _Marks(Shape):
    """These are the parts of a run's findings, or of a judgment's record, that tell of reuse."""

    model_config = ConfigDict(extra="ignore")

    reuse: TrialReuse | None = None
    user_reuse: TrialReuse | None = None


def marked_trials(card: Scorecard, baseline_id: str) -> Iterator[MarkedTrial]:
    """Yields each trial that has a result. What it reused of another baseline counts as live."""
    judges: dict[int, dict[str, TrialReuse | None]] = defaultdict(dict)
    asked = card.judgments.filter(revision=1).exclude(record=None)
    for _, trial_id, judge, calls, record in scan(asked, "trial_id", "judge", "calls", "record", at_once=200):
        marks = _Marks.model_validate_json(record).reuse
        if marks or calls:
            judges[trial_id][f"the judge {judge}"] = marks
    columns = ("case__key", "number", "state", "receipt__run__findings")
    for pk, case_id, number, state, findings in scan(card.trials.exclude(receipt=None), *columns, at_once=200):
        own = _Marks.model_validate_json(findings)
        user = {"the simulated user": own.user_reuse} if own.user_reuse else {}
        agent, *_ = _against(baseline_id, {"": own.reuse}).values()
        yield MarkedTrial(case_id, number, state == "passed", agent, _against(baseline_id, user | judges[pk]))


def _against(baseline_id: str, marks: dict[str, TrialReuse | None]) -> dict[str, TrialReuse | None]:
    return {caller: one if one and one.baseline == baseline_id else None for caller, one in marks.items()}
