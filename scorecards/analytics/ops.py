"""This module reports how well the platform did, as against the agents."""

from collections import Counter
from typing import Any

from pydantic_core import from_json

from everdict.schemas.analytics import BatchCounts, EvidenceCounts, OpsRates, OpsReport
from everdict.schemas.gate_records import Period
from everdict.schemas.scorecards import UNSETTLED
from everdict.workspaces.access import Caller
from scorecards.analytics.history import STAMP, batches, unresolvable_stamps
from scorecards.rules.statistics.rollup import outcomes_of

_OUTCOMES = {
    "passed": "passed",
    "failed": "failed",
    "unmeasured": "unmeasured",
    "error": "infra_failed",
    "cancelled": "cancelled",
}


def ops_report(caller: Caller, period: Period) -> OpsReport:
    in_synopsis = (f"synopsis__{name}" for name in (*_OUTCOMES.values(), "decides", "health"))
    cards = batches(caller, period).annotate(stamp=STAMP)
    rows: list[Any] = list(
        cards.values_list("id", "status", "spent_usd", "requested", "stamp", *in_synopsis, named=True)
    )
    unresolvable = unresolvable_stamps({row.stamp: row.id for row in rows})
    settled = [row for row in rows if row.synopsis__health and row.stamp not in unresolvable]
    counts = {outcome: sum(getattr(row, f"synopsis__{name}") for row in settled) for outcome, name in _OUTCOMES.items()}
    cases = outcomes_of(counts, sum(row.requested for row in settled))
    # An experiment's trials have no verdict because none was asked for, which is nobody's fault.
    owed = sum(row.synopsis__unmeasured for row in settled if row.synopsis__decides)
    traces, snapshots, codes = _health(Counter(row.synopsis__health for row in settled))
    statuses = Counter("unsettled" if row.status in UNSETTLED else row.status for row in rows)
    return OpsReport(
        batches=BatchCounts(**{name: statuses[name] for name in BatchCounts.model_fields} | {"total": len(rows)}),
        cases=cases,
        evidence=EvidenceCounts(trace=traces, snapshot=snapshots),
        rates=OpsRates(
            infra_failure=_share(cases.infra_failed, cases.executed),
            unmeasured=_share(owed, owed + cases.verdicted),
            trace_complete=_share(traces.get("complete", 0), cases.executed),
        ),
        failure_codes=codes,
        spent_usd=round(sum(row.spent_usd for row in rows), 9),
    )


def _health(stored: Counter[str]) -> list[dict[str, int]]:
    totals = [Counter[str]() for _ in range(3)]
    for text, scorecards in stored.items():
        for total, counts in zip(totals, from_json(text), strict=True):
            for name, count in counts.items():
                total[name] += count * scorecards
    return [dict(total.most_common()) for total in totals]


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
