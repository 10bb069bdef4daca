"""This module submits a scorecard's settings afresh. Unlike a retry, it keeps no result."""

from typing import Any

from everdict.errors import BadRequest, Conflict
from everdict.schemas.base import parse
from everdict.schemas.gate_records import GateChoice
from everdict.schemas.harnesses import HarnessRef
from everdict.schemas.platforms import SinkSpec
from everdict.schemas.runtimes import RuntimeSpec
from everdict.schemas.scorecards import Orchestration
from everdict.schemas.submissions import CallerOrigin, CaseSelection, Rerun, Submission
from everdict.workspaces.access import Caller
from ingest.models import TraceSink
from runners.runtimes.store import choose_runtime
from scorecards.gate.reuse import reuse_choice
from scorecards.models import Scorecard
from scorecards.scores.revisions import RevisionScores
from scorecards.submission.submit import submit


class _RerunOrigin(CallerOrigin):
    retry_of: str
    rerun: bool = True


def rerun(caller: Caller, source: Scorecard, changes: Rerun, idempotency_key: str | None) -> Scorecard:
    plan, scoring = source.orchestration, RevisionScores(source)
    if plan.ingest or source.kind == Scorecard.Kind.CONFIRMATION:
        raise Conflict("Neither an ingest nor a gate's extra trials can be run again. Submit it again.")
    if source.status not in ("succeeded", "failed") or source.unfinished:
        status = "still at work" if source.unfinished else source.status
        raise Conflict(f"The scorecard is {status}. Only one that succeeded or failed can be run again.")
    if scoring.policy is None:
        raise BadRequest("The scorecard's verdict policy cannot be resolved, so its critical cases are unknown.")
    origin, subset, gate = source.origin, source.subset, source.gates.filter(submitted=True).first()
    settings: dict[str, Any] = {name: value for name, value in plan if name in Submission.model_fields} | {
        "dataset": source.dataset.ref,
        "harness": HarnessRef(**dict(source.harness.ref), pins=origin.pin_overrides),
        "user": plan.user.choice if plan.user else None,
        "runtime": _runtime(caller, plan),
        "judges": [judge.choice for judge in scoring.judges],
        "cases": CaseSelection(**subset.model_dump(exclude={"total", "selected"})) if subset else None,
        "critical_cases": scoring.policy.critical_cases,
        "gate": GateChoice(
            baseline=gate.baseline_id, policy=gate.policy, confirm=gate.confirm, reuse=reuse_choice(source)
        )
        if gate
        else None,
        "trace_sink": _sink(caller, plan),
        # The pull request is left out, or running an old commit again would supersede the newest one's scorecard.
        "origin": _RerunOrigin(
            repo=origin.repo, sha=origin.sha, ref=origin.ref, folder=origin.folder, retry_of=source.id
        ),
    }
    request = parse(Submission, settings | {name: value for name, value in changes if value is not None})
    kind = Scorecard.Kind.SCORECARD if request.judges else source.kind
    return submit(caller, request, kind=kind, idempotency_key=idempotency_key)


def _runtime(caller: Caller, plan: Orchestration) -> str | RuntimeSpec | list[str]:
    """One that was written inline is stored under the name of its kind, which alone would lose its settings."""
    if plan.pool and (len(plan.pool) > 1 or plan.pool[0].name != plan.pool[0].spec.kind):
        return [member.name for member in plan.pool]
    spec = plan.runtime_spec
    if spec is None or plan.runtime != spec.kind:
        return plan.runtime
    if not spec.config and choose_runtime(caller, plan.runtime).spec == spec:
        return plan.runtime
    return spec


def _sink(caller: Caller, plan: Orchestration) -> str | SinkSpec:
    if plan.trace_sink is None:
        return "none"
    if TraceSink.objects.filter(workspace_id=caller.workspace, name=plan.trace_sink.name).exists():
        return plan.trace_sink.name
    return SinkSpec(**{name: getattr(plan.trace_sink, name) for name in SinkSpec.model_fields})
