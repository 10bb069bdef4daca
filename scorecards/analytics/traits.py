from collections import Counter
from typing import NamedTuple

from everdict.schemas.results import Evidence, Failure
from everdict.text import storable
from scorecards.verdicts.evidence import evidence_status


class Traits(NamedTuple):
    """The columns of a run that spare its readers the evidence."""

    model: str | None
    usd: float | None
    trace_status: str
    snapshot_status: str
    trace_ms: float | None
    size: int


def traits_of(evidence: Evidence, failure: Failure | None, usd: float | None, size: int) -> Traits:
    models = Counter(event.model for event in evidence.trace if event.kind == "llm_call" and event.model)
    status = evidence_status(evidence, failure)
    model = storable(models.most_common(1)[0][0][:200]) if models else None
    took = max(evidence.trace[-1].t - evidence.trace[0].t, 0) if evidence.trace else None
    return Traits(model, usd, status.trace, status.snapshot, evidence.traced_ms or took, size)
