"""This module adds up the scores of a revision, and closes the revision."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from django.db.models import Sum

from everdict.core import limits
from everdict.core.digests import SequenceDigest
from everdict.schemas.judges import SealedJudge
from everdict.schemas.results import Findings
from everdict.schemas.scorecards import JudgeUsage, MovedVerdict, Movement
from everdict.schemas.summaries import Rollup
from everdict.storage.database import update_rows
from scorecards.models import OutboxEntry, Scorecard, Trial
from scorecards.rules.statistics.rollup import roll_up
from scorecards.rules.verdicts.ladder import verdict_of
from scorecards.scores.revisions import RevisionScores, decided, seal_scores
from scorecards.scores.synopses import agent_models, judge_models, record_synopsis


class Totals:
    """Totals take one pass over the stored results, outside any lock. Its methods that write need the scorecard's."""

    def __init__(self, scoring: RevisionScores) -> None:
        self._scoring = scoring
        self._digest = SequenceDigest()
        self._outdated: list[tuple[str, int]] = []
        self._moves: Counter[tuple[bool | None, bool | None]] = Counter()
        self._moved: list[MovedVerdict] = []
        self._scorers: set[str] = set()
        self._deciders: set[str] = set()
        self.rollup = roll_up(self._results(), scoring.policy, scoring.card.requested) if scoring.policy else Rollup()
        self.rollup.models, self.rollup.judge_models = agent_models(scoring.card), judge_models(scoring.judges)

    def _results(self) -> Iterator[tuple[str, Findings]]:
        ladder = self._scoring.ladder
        for pk, case_id, number, state, findings in self._scoring.trials():
            if findings is None:
                continue
            seal_scores(self._digest, case_id, number, decided(findings))
            if ladder and (self._scoring.judges or self._scoring.row.revision > 1):
                decision = ladder.decide(findings)
                self._scorers.update(score.grader_id for score in findings.scores)
                self._deciders.update(score.grader_id for score in decision.scores)
                if decision.outcome != state:
                    self._outdated.append((decision.outcome, pk))
                    self._note_move(case_id, number, verdict_of(state), decision.verdict)
            yield case_id, findings

    def _note_move(self, case_id: str, number: int, before: bool | None, after: bool | None) -> None:
        self._moves[before, after] += 1
        if before != after and len(self._moved) < limits.INLINE_ITEMS:
            self._moved.append(MovedVerdict(case_id=case_id, trial=number, before=before, after=after))

    def update_indexes(self) -> None:
        """Updates the trials' states and the synopsis, which only repeat what the results say."""
        update_rows(Trial, ["state"], self._outdated)
        record_synopsis(self._scoring, self.rollup, self._deciding_judges())

    @property
    def anything_decides(self) -> bool:
        """Holds for a revision after the first. A grader counts even if it could not measure."""
        return bool(self._scoring.judges or self._deciders)

    def _deciding_judges(self) -> list[SealedJudge] | None:
        """Returns None if a judge saw no trial, since nothing then shows whether it would have decided."""
        judges = self._scoring.judges
        if any(judge.metric not in self._scorers for judge in judges):
            return None
        return [judge for judge in judges if judge.metric in self._deciders or judge.spec.required]

    def close_revision(self, now: datetime) -> None:
        card, row = self._scoring.card, self._scoring.row
        self.update_indexes()
        row.score_plane_digest, row.rollup, row.finished_at = str(self._digest), self.rollup, now
        if row.revision > 1:
            row.moved = Movement(
                to_pass=self._moves[False, True],
                to_fail=self._moves[True, False],
                gained=self._moves[None, True] + self._moves[None, False],
                lost=self._moves[True, None] + self._moves[False, None],
                trials=self._moved,
            )
        if row.panel.selected:
            used = card.judgments.filter(revision=row.revision)
            sums = used.aggregate(**{f"all_{name}": Sum(name) for name in JudgeUsage.model_fields})
            row.usage = JudgeUsage(**{name: sums[f"all_{name}"] for name in JudgeUsage.model_fields})
        row.save()
        if card.kind != Scorecard.Kind.RUN:
            plan = card.orchestration
            for kind, owed in {"analysis": True, "export": plan.trace_sink, "webhook": plan.webhook}.items():
                if owed:
                    OutboxEntry.objects.create(scorecard=card, kind=kind, revision=row.revision, due_at=now)
