from everdict.schemas.results import EVIDENCE_VERSION, Evidence, EvidenceStatus, Failure


def evidence_status(evidence: Evidence, failure: Failure | None) -> EvidenceStatus:
    """Evidence is complete only if the producer vouched for it, in a version of the format that this release knows."""
    snapshot = evidence.snapshot
    whole = bool(snapshot.output) if snapshot.kind == "prompt" else snapshot.problem is None
    status = EvidenceStatus(trace="partial", snapshot="complete" if whole else "missing")
    if not evidence.trace or (failure and failure.fault != "agent" and failure.stage not in ("collect", "grade")):
        status.trace = "missing"
    elif evidence.trace_ref:
        status.trace = "deferred"
    elif evidence.trace_sealed and evidence.evidence_version == EVIDENCE_VERSION and not evidence.truncated:
        status.trace = "complete"
    return status
