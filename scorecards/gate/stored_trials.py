"""This module reads a scorecard's trials for a comparison, a few whole cases at a time."""

import math
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache

from everdict.core.digests import SequenceDigest
from everdict.core.metric_names import LATENCY
from everdict.schemas.results import Findings
from everdict.schemas.trace import ModelUsage, StoredUsage
from everdict.storage.paging import heavy_batches
from scorecards.gate.measures import Measure
from scorecards.gate.skimming import Execution, location_of, without_details
from scorecards.models import Trial
from scorecards.queue.claims import result_digest
from scorecards.rules.gate.sides import TOKENS
from scorecards.scores.revisions import decided, seal_scores, with_scores

_AT_ONCE = 1000
_FEW_CASES = 500
_OF_THE_CASE = ("case__key", "case__digest", "case__grading_digest", "number")
_OF_THE_RUN = tuple(f"receipt__run__{column}" for column in ("findings", "usd", "usage", "trace_ms", "model"))
_TO_VERIFY = ("receipt__result_digest", "receipt__run__evidence")

_Judgments = tuple[tuple[str, bytes | None], ...]


@dataclass(slots=True)
class StoredTrial:
    pk: int
    number: int
    findings: Findings
    """Its scores have no details. Trials that are alike share one, so replace it and never change it."""
    usage: dict[str, float | None]
    stored_usd: float | None
    undercounted: bool

    def repriced_findings(self) -> Findings:
        """The `cost` grader measured the cost at its own scorecard's prices, and not at those of the comparison."""
        usd, stored = self.usage.get("usd"), self.stored_usd
        if usd is None or stored is None or usd == stored:
            return self.findings
        scores = list(self.findings.scores)
        for index, score in enumerate(scores):
            is_cost = score.metric == "usd" or score.grader_id == "cost"
            if is_cost and score.value is not None and math.isclose(score.value, stored, abs_tol=1e-9):
                scores[index] = score.model_copy(update={"value": usd})
        return self.findings.model_copy(update={"scores": scores})


@dataclass(slots=True)
class StoredCase:
    id: str
    """This is the id that it goes by in the comparison."""
    stored_id: str
    content_digest: str
    grading_digest: str
    trials: list[StoredTrial]
    """These are the trials that have a result."""
    requested: int = 0


class TrialReader:
    """Reading a whole scorecard also checks each result against its receipt, and all scores against their digest."""

    def __init__(self, measure: Measure, only: Collection[str] | None = None) -> None:
        """`only` holds stored ids."""
        self._measure, self._only = measure, only
        self._scores = SequenceDigest()
        self.matches_receipts = True
        self.places: set[Execution] = set()
        self.commits: dict[str, set[str]] = {}
        self._findings = lru_cache(maxsize=_AT_ONCE)(self._parsed)

    def batches(self) -> Iterator[list[StoredCase]]:
        scoring, only = self._measure.scoring, self._only
        rows = scoring.card.trials.all()
        if only is not None and len(only) <= _FEW_CASES:
            rows = rows.filter(case__key__in=only)
        columns = (*_OF_THE_CASE, *_OF_THE_RUN, *(_TO_VERIFY if only is None else ()))
        cases: list[StoredCase] = []
        for batch in heavy_batches(rows, *columns, size=Trial.SIZE, at_once=_AT_ONCE):
            judged = scoring.judgments([row[0] for row in batch])
            for pk, case_id, content, grading, number, stored, usd, usage, trace_ms, model, *to_verify in batch:
                if only is not None and case_id not in only:
                    continue
                if not cases or cases[-1].stored_id != case_id:
                    # The other side has the same strings, and they are most of a case's memory.
                    compared_id = sys.intern(self._measure.compared_id(case_id))
                    cases.append(StoredCase(compared_id, case_id, sys.intern(content), grading, []))
                cases[-1].requested += 1
                if stored is None:
                    continue
                findings, sealed = self._findings(without_details(stored), _without_details(judged.get(pk)))
                used = StoredUsage.model_validate_json(usage) if usage else None
                figures, undercounted = self._usage(usd, used, trace_ms, model), bool(used and used.undercounted)
                cases[-1].trials.append(StoredTrial(pk, number, findings, figures, usd, undercounted))
                if to_verify:
                    seal_scores(self._scores, case_id, number, sealed)
                    self._read_evidence(cases[-1].id, stored, *to_verify)
            # The last case may go on in the next batch.
            yield cases[:-1]
            cases = cases[-1:]
        yield cases
        if only is None and scoring.row.finished_at and str(self._scores) != scoring.row.score_plane_digest:
            self.matches_receipts = False

    def _parsed(self, stored: bytes, judgments: _Judgments) -> tuple[Findings, str]:
        findings = with_scores(stored, self._measure.scoring.scores_of(judgments))
        return findings, decided(findings)

    def _usage(
        self, usd: float | None, used: StoredUsage | None, trace_ms: float | None, model: str | None
    ) -> dict[str, float | None]:
        # Every event of a trace with no clock is at 0.
        trace_ms = trace_ms or None
        if used is None:
            return {LATENCY: trace_ms}
        # A run whose cost is unknown although each call has one has lost a part of its trace.
        if used.models and (usd is not None or used.unpriced_calls):
            usd = self._measure.prices.usd(used.models)
        elif usd is not None:
            # 0.1.0 stored only a run's totals.
            tokens = {"input_tokens": used.prompt_tokens, "output_tokens": used.completion_tokens}
            usd = self._measure.prices.usd([ModelUsage(model=model, usd=usd, prices=None, **tokens)])
        return {LATENCY: trace_ms, "usd": usd, TOKENS: used.total_tokens or None}

    def _read_evidence(self, case_id: str, stored: str, digest: str, evidence: str) -> None:
        if result_digest(stored, evidence) != digest:
            self.matches_receipts = False
        where = location_of(evidence)
        if where.execution:
            self.places.add(where.execution)
        if where.snapshot and where.snapshot.head_sha:
            self.commits.setdefault(case_id, set()).add(where.snapshot.head_sha)


def _without_details(by_judge: dict[str, tuple[int, str | None]] | None) -> _Judgments:
    if not by_judge:
        return ()
    return tuple((judge, without_details(stored) if stored else None) for judge, (_, stored) in by_judge.items())
