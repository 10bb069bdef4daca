from everdict.api.operations import Routes
from everdict.schemas.base import Page
from everdict.schemas.diffs import ScorecardDiff
from everdict.schemas.gate_records import (
    BaselineFilter,
    BaselineRecord,
    DiffQuery,
    GateAudit,
    GateRecord,
    GateRequest,
    ManifestReport,
    OverrideRequest,
    Period,
    Promotion,
)
from everdict.schemas.scorecards import ScorecardRecord
from everdict.storage.paging import page_of
from everdict.workspaces.access import Caller
from scorecards.gate import baselines, promotion, stored, verifying
from scorecards.records import gates
from scorecards.records.scorecards import record_of
from scorecards.scores.lookup import find_scorecard

routes = Routes()
READ, RUN = "scorecards:read", "scorecards:run"


@routes.add("GET", "/scorecards/diff", needs=READ)
def diff_scorecards(caller: Caller, query: DiffQuery) -> ScorecardDiff:
    """What changed from the baseline to the candidate, and whether they are the same experiment."""
    candidate = find_scorecard(caller, query.candidate)
    return stored.diff(baselines.find_baseline(caller, query.baseline, candidate), candidate, query.z)


@routes.add("POST", "/scorecards/gate", needs=RUN)
def gate_scorecards(caller: Caller, body: GateRequest) -> GateRecord:
    """Decide from stored results whether the candidate may ship. The reply is 200 whatever the decision."""
    candidate = find_scorecard(caller, body.candidate)
    baseline = baselines.find_baseline(caller, body.baseline, candidate)
    return gates.gate_record(stored.decide(caller, baseline, candidate, body.policy))


@routes.add("POST", "/scorecards/{id}/gate/override", needs="gates:override")
def override_scorecard_gate(caller: Caller, id: str, body: OverrideRequest) -> GateRecord:
    """Record that the candidate ships despite a decision, and why."""
    return gates.gate_record(stored.override(caller, find_scorecard(caller, id), body))


@routes.add("POST", "/scorecards/{id}/verify-manifest", needs=READ)
def verify_scorecard_manifest(caller: Caller, id: str) -> ManifestReport:
    """Check what a scorecard sealed against the registry and the stored results as they are now."""
    return verifying.verify_manifest(find_scorecard(caller, id))


@routes.add("POST", "/baselines", needs=RUN, status=201)
def set_baseline(caller: Caller, body: Promotion) -> BaselineRecord:
    """Make a scorecard the `latest` baseline of its dataset id and harness id."""
    return gates.baseline_record(promotion.promote(caller, find_scorecard(caller, body.scorecard), body.force))


@routes.add("POST", "/scorecards/{id}/top-up", needs=RUN, status=202)
def top_up_scorecard(caller: Caller, id: str) -> ScorecardRecord:
    """Make a new scorecard with this one's trials and as many more as it lacks to replace the present baseline."""
    return record_of(promotion.top_up(caller, find_scorecard(caller, id)), 0)


@routes.add("GET", "/baselines", needs=READ)
def list_baselines(caller: Caller, query: BaselineFilter) -> Page[BaselineRecord]:
    """Every promotion, newest first."""
    filters = {"scorecard__dataset__name": query.dataset, "scorecard__harness__name": query.harness}
    rows = gates.promotions(caller.workspace).filter(**{name: value for name, value in filters.items() if value})
    return page_of(rows, query, gates.baseline_record, newest_first=True)


@routes.add("GET", "/workspace/audit/gates", needs=READ)
def get_workspace_gate_audit(caller: Caller, query: Period) -> GateAudit:
    """How gates decided, who overrode them, and which promotions were forced."""
    return gates.audit(caller.workspace, query)
