"""This module makes every change to a pass's judgments. As with trials, all happen under the scorecard's row lock."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import QuerySet

from everdict.core.ids import new_id
from everdict.schemas import judgments as shapes
from everdict.schemas.judges import SealedJudge
from everdict.schemas.results import Findings
from everdict.storage.database import insert_rows, stored_time, update_rows
from runners.reuse.recordings import StoredRecording
from scorecards.budgets.metering import used_by
from scorecards.models import Judgment, ModelLimit, Step, Trial
from scorecards.queue.claims import step_for
from scorecards.queue.expiry import UNLEASED_JUDGMENT
from scorecards.queue.ledger import Ledger
from scorecards.queue.recordings import store_recordings
from scorecards.scores.revisions import RevisionScores

# For a model whose spec sets no `maxConcurrent`.
DEFAULT_MODEL_CAP = 512


@dataclass(slots=True)
class JudgeClaim:
    lease: str
    pk: int
    trial_id: int
    judge: str
    number: int
    case_document: str
    evidence: str
    recording: StoredRecording | None = None
    """This is what the judge said of the baseline's trial of the same case and number."""

    @property
    def caller(self) -> str:
        return f"judge:{self.judge}"


@dataclass(slots=True)
class Judged:
    claim: JudgeClaim
    judgment: shapes.Judgment
    recording: StoredRecording | None = None


def _sum(values: list[int | None]) -> int | None:
    return sum(value or 0 for value in values) if any(value is not None for value in values) else None


def model_key(workspace: str, judge: SealedJudge) -> str | None:
    """Each workspace has its own keys at a provider, and so its own limits."""
    return f"{workspace}/{judge.model_key}" if judge.model_key else None


class JudgmentLedger:
    def __init__(self, ledger: Ledger, scoring: RevisionScores) -> None:
        self.ledger = ledger
        self._scoring = scoring

    def _in(self, state: str) -> QuerySet[Judgment]:
        return Judgment.objects.filter(scorecard_id=self.ledger.scorecard_id, state=state)

    def held(self, worker: str) -> set[str | None]:
        return set(self._in(Judgment.LEASED).filter(worker=worker).values_list("lease", flat=True))

    def renew(self, leases: list[str]) -> None:
        self._in(Judgment.LEASED).filter(lease__in=leases).update(due_at=self.ledger.lease_end)

    def has_pending(self) -> bool:
        return self._in(Judgment.PENDING).exists()

    def give_back(self, claims: Sequence[JudgeClaim]) -> None:
        if claims:
            Judgment.objects.filter(pk__in=[claim.pk for claim in claims]).update(
                state=Judgment.PENDING, **UNLEASED_JUDGMENT
            )

    def pause_model(self, key: str, seconds: float) -> None:
        until = self.ledger.now + timedelta(seconds=seconds)
        ModelLimit.objects.filter(pk=key).exclude(closed_until__gte=until).update(closed_until=until)

    def claim(self, count: int, worker: str) -> list[JudgeClaim]:
        keys = {judge.id: model_key(self._scoring.card.workspace_id, judge) for judge in self._scoring.judges}
        room = self._room(keys, count)
        ready = self._in(Judgment.PENDING).exclude(judge__in=[id for id, key in keys.items() if room[key] <= 0])
        columns = ("trial_id", "judge", "trial__number", "trial__case__document", "trial__receipt__run__evidence")
        claims = []
        for row in ready.order_by("pk").values_list("pk", *columns)[: min(count, sum(room.values()))]:
            if room[keys[row[2]]] > 0:
                room[keys[row[2]]] -= 1
                claims.append(JudgeClaim(new_id(32), *row))
        until = stored_time(self.ledger.lease_end)
        leases = ((Judgment.LEASED, claim.lease, worker, until, keys[claim.judge], claim.pk) for claim in claims)
        update_rows(Judgment, ["state", *UNLEASED_JUDGMENT], leases)
        return claims

    def _room(self, keys: dict[str, str | None], wanted: int) -> dict[str | None, int]:
        """Counts the calls that each model has left. A lease is a place under the cap, so a dead worker's runs out."""
        caps: dict[str | None, int] = {}
        for judge in self._scoring.judges:
            cap = judge.max_concurrent or DEFAULT_MODEL_CAP
            caps[keys[judge.id]] = min(cap, caps.get(keys[judge.id], cap))
        now = self.ledger.now
        model_limits = ModelLimit.objects.select_for_update().filter(pk__in=list(filter(None, caps))).order_by("pk")
        for key, closed_until in model_limits.values_list("pk", "closed_until"):
            in_flight = Judgment.objects.filter(model_key=key, due_at__gt=now).count()
            caps[key] = 0 if closed_until and closed_until > now else max(0, caps[key] - in_flight)
        return caps | {None: wanted} if None in caps else caps

    def commit(self, results: Sequence[Judged]) -> None:
        if not results:
            return
        now = stored_time(self.ledger.now)
        columns = ["state", "judged_at", "calls", "input_tokens", "output_tokens", "usd", "findings", "record"]
        update_rows(Judgment, [*UNLEASED_JUDGMENT, *columns], (_row(result, now) for result in results))
        store_recordings(
            self.ledger.scorecard_id,
            ((one.claim.trial_id, one.claim.caller, one.recording) for one in results if one.recording),
        )
        self.ledger.spending.spend(**used_by(result.judgment for result in results))
        if self._scoring.row.revision == 1:
            self._decide({result.claim.trial_id for result in results}, now)

    def _decide(self, trial_ids: set[int], now: object) -> None:
        """Gives an outcome to each trial that has all its judgments. A later revision does this only as it closes."""
        ladder = self._scoring.ladder
        if len(self._scoring.judges) > 1:
            owed = Judgment.objects.filter(trial_id__in=trial_ids, findings=None)
            trial_ids = trial_ids.difference(owed.values_list("trial_id", flat=True))
        outcomes, steps = [], []
        for pk, case_id, _, _, findings in self._scoring.trials(trial_ids):
            assert ladder and findings
            outcomes.append((ladder.decide(findings).outcome, pk))
            steps.append((self.ledger.scorecard_id, now, "judges", case_id, *step_for(outcomes[-1][0], findings)))
        update_rows(Trial, ["state"], outcomes)
        insert_rows(Step, ["scorecard_id", "ts", "phase", "case_id", "status", "message"], steps)


def _row(result: Judged, now: object) -> tuple[object, ...]:
    judgment = result.judgment
    paid = judgment.paid_calls
    tokens = _sum([call.input_tokens for call in paid]), _sum([call.output_tokens for call in paid])
    stored = Findings(scores=judgment.scores).to_json(), judgment.model_copy(update={"scores": []}).to_json()
    return (
        *UNLEASED_JUDGMENT.values(),
        Judgment.DONE,
        now,
        len(paid),
        *tokens,
        judgment.usd,
        *stored,
        result.claim.pk,
    )
