"""This module reads the scores at one revision: each run's own, and each judge's latest judgment up to then."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from django.db.models import Q

from everdict.core.digests import SequenceDigest, canonical_json
from everdict.core.metric_names import judge_metric
from everdict.errors import NotFound
from everdict.schemas.results import Findings
from everdict.schemas.scores import Score
from everdict.storage.paging import scan
from scorecards.models import Judgment, Scorecard
from scorecards.rules.verdicts.ladder import Ladder
from scorecards.rules.verdicts.policy import resolve

_AT_ONCE = 500


class ScoredTrial(NamedTuple):
    pk: int
    case_id: str
    number: int
    state: str
    findings: Findings | None
    """This is none until it has a receipt."""


def not_judged(judge_id: str, detail: str) -> Score:
    metric = judge_metric(judge_id)
    return Score(grader_id=metric, metric=metric, status="unmeasured", reason="missing_evidence", detail=detail)


class RevisionScores:
    def __init__(self, card: Scorecard, revision: int | None = None) -> None:
        row = card.scoring.filter(revision=revision or card.revision or 1).first()
        if row is None:
            raise NotFound(f"The scorecard has no scoring revision {revision}.")
        self.card, self.row = card, row
        self.judges = row.panel.judges
        self._required = {judge.metric for judge in self.judges if judge.spec.required}
        current = row.revision == (card.revision or 1)
        self.stamp = card.policy_stamp if current else row.policy_stamp
        self.policy = resolve(self.stamp, card.manifest.verdict_policy)
        self.ladder = Ladder(self.policy) if self.policy else None

    @property
    def counted(self) -> Q:
        """Returns the judgments that this revision builds on. Of one judge's on one trial, the latest is in force."""
        ids = [judge.id for judge in self.judges]
        return Q(judge__in=ids, revision__lte=self.row.revision) & ~Q(revision__in=self.row.panel.undone)

    def judgments(self, trial_ids: Collection[int]) -> dict[int, dict[str, tuple[int, str | None]]]:
        """Returns, for each trial and judge, the key and the stored findings of the judgment in force."""
        found: dict[int, dict[str, tuple[int, str | None]]] = {}
        if self.judges and trial_ids:
            rows = Judgment.objects.filter(self.counted, trial_id__in=trial_ids).order_by("revision")
            for trial_id, judge, pk, stored in rows.values_list("trial_id", "judge", "pk", "findings"):
                found.setdefault(trial_id, {})[judge] = (pk, stored)
        return found

    def judge_scores(self, trial_ids: Collection[int]) -> dict[int, list[Score]]:
        return {
            trial_id: self.scores_of((judge, stored) for judge, (_, stored) in by_judge.items())
            for trial_id, by_judge in self.judgments(trial_ids).items()
        }

    def scores_of(self, judgments: Iterable[tuple[str, str | bytes | None]]) -> list[Score]:
        """Takes each judge's id and stored findings. One that is still owed holds its place as unmeasured."""
        scores: list[Score] = []
        for judge, stored in sorted(judgments):
            if stored:
                scores += Findings.model_validate_json(stored).scores
            else:
                scores.append(not_judged(judge, "Not judged yet."))
        for score in scores:
            if score.metric in self._required:
                score.required = True
        return scores

    def findings(self, trial_id: int, stored: str) -> Findings:
        return with_scores(stored, self.judge_scores([trial_id]).get(trial_id))

    def trials(self, only: Collection[int] | None = None, after: int = 0) -> Iterator[ScoredTrial]:
        trials = self.card.trials.all() if only is None else self.card.trials.filter(pk__in=only)
        rows = scan(trials.filter(pk__gt=after), "case__key", "number", "state", "receipt__run__findings")
        while batch := list(islice(rows, _AT_ONCE)):
            judged = self.judge_scores([row[0] for row in batch])
            for pk, case_id, number, state, stored in batch:
                yield ScoredTrial(pk, case_id, number, state, with_scores(stored, judged.get(pk)) if stored else None)


def with_scores(stored: str | bytes, more: list[Score] | None) -> Findings:
    findings = Findings.model_validate_json(stored)
    if more:
        findings.scores += more
    return findings


def decided(findings: Findings) -> str:
    """Returns what was decided, and none of the prose around it."""
    return canonical_json([(s.metric, s.status, s.value, s.passed, s.label, s.reason) for s in findings.scores])


def seal_scores(digest: SequenceDigest, case_id: str, number: int, what_was_decided: str) -> None:
    digest.add(f"[{canonical_json(case_id)},{number},{what_was_decided}]")
