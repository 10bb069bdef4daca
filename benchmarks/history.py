"""A long history to measure against: thousands of small scorecards and one large one, stored without running an agent.

Call `django.setup()` before importing this, and let no worker run meanwhile. Results go through the real ledger and
the real settlement. Most of the small scorecards are then copies of those, spread over the year before.
"""

import random
from datetime import timedelta
from itertools import count, cycle, islice, pairwise
from typing import NamedTuple

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models import Max
from django.utils import timezone

from everdict.schemas.calibration import NewLabel
from everdict.schemas.gate_decisions import GatePolicy
from everdict.schemas.results import Evidence, Findings
from everdict.schemas.submissions import SingleRun, Submission
from everdict.storage.database import insert_rows, stored_time
from everdict.workspaces.access import Caller
from everdict.workspaces.members import ensure_workspace
from scorecards.gate import promotion, stored
from scorecards.models import OutboxEntry, Receipt, Run, Scorecard, ScoringRevision, Step, Synopsis, Trial, TrialGroup
from scorecards.queue.claims import Finished
from scorecards.queue.ledger import open_ledger
from scorecards.records.labels import add_labels
from scorecards.rules.verdicts.ladder import Decision
from scorecards.settlement import endings
from scorecards.submission.matrices import submit_matrix
from scorecards.submission.submit import submit, submit_single_run

SMALL_DATASET, LARGE_DATASET = "small", "large"
_COPIES_OF_EACH = 19
_LARGE_TRIALS_PER_CASE = 5


class History(NamedTuple):
    """The ids of some scorecards. `small` and `other_small` can be compared."""

    large: str
    small: str
    other_small: str


def seed(workspace: str, scorecards: int = 5_000, trials: int = 100_000) -> History:
    """The small scorecards all run one dataset, which is the most that a trend or a leaderboard can have to read."""
    ensure_workspace(workspace)
    caller, chance = Caller(workspace, "admin", "benchmark"), random.Random(0)
    originals = [
        _scorecard(caller, chance, SMALL_DATASET, cases=10, trials=2, agent=agent)
        for agent in range(max(2, scorecards // (_COPIES_OF_EACH + 1)))
    ]
    _copy(originals, scorecards - len(originals), chance)
    for baseline, candidate in islice(pairwise(originals), 120):
        stored.decide(caller, baseline, candidate, GatePolicy())
        promotion.promote(caller, candidate, "For the benchmark.")
        single = SingleRun(harness={"command": "true"}, case={"id": "one", "task": candidate.id})
        _finish(submit_single_run(caller, single), chance, "model-0", 1)
    large = _scorecard(caller, chance, LARGE_DATASET, trials // _LARGE_TRIALS_PER_CASE, _LARGE_TRIALS_PER_CASE, 0)
    labelled = Receipt.objects.filter(trial__scorecard=large).values_list("run_id", flat=True)[:200]
    add_labels(caller, large, [NewLabel(run_id=run_id, passed=True) for run_id in labelled])
    # Or a server that starts on this data would first be busy with these.
    OutboxEntry.objects.update(published_at=timezone.now())
    _update_statistics()
    return History(large.id, originals[-1].id, originals[-2].id)


def seed_matrix(workspace: str, trials: int) -> str:
    """Five variants share the trials. Returns the id of the matrix."""
    caller, chance, models = Caller(workspace, "admin", "benchmark"), random.Random(2), list("abcde")
    # With fewer cases, the dataset's health might have nothing to list, and would skip the queries that list it.
    cases = max(60, trials // len(models))
    rows = [{"task": f"Say {number}.", "expected": "yes"} for number in range(cases)]
    request = Submission(
        dataset={"id": "compared", "cases": rows},
        harness={"id": "compared", "command": "echo {{model}}"},
        graders=[{"id": "answer-match"}],
        matrix={"model": models},
    )
    matrix_id = submit_matrix(caller, request)
    _update_statistics()
    for card in Scorecard.objects.filter(matrix_id=matrix_id):
        _finish(card, chance, card.manifest.harness.model, chance.uniform(0.5, 0.95))
    return matrix_id


def _update_statistics() -> None:
    """PostgreSQL does this by itself as data arrives, but not within seconds. Until then it plans for tiny tables."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")


def _scorecard(caller: Caller, chance: random.Random, dataset: str, cases: int, trials: int, agent: int) -> Scorecard:
    rows = [{"id": f"case-{number}", "task": f"Say {number}.", "expected": "yes"} for number in range(cases)]
    request = Submission(
        dataset={"id": dataset, "cases": rows},
        harness={"id": f"agent-{agent % 5}", "command": f"echo {agent}"},
        graders=[{"id": "answer-match"}],
        trials=trials,
    )
    card = submit(caller, request)
    if card.requested > 1000:
        _update_statistics()
    return _finish(card, chance, f"model-{agent % 7}", chance.uniform(0.5, 0.95))


def _finish(card: Scorecard, chance: random.Random, model: str, rate: float) -> Scorecard:
    results = {passed: _result(passed, model) for passed in (True, False)}
    for _ in range(0, card.requested, 5_000):
        with open_ledger(card.id) as ledger:
            claims = ledger.lease(ledger.claimable(5_000), "seed")
            ledger.commit([Finished(claim, *results[chance.random() < rate]) for claim in claims])
    assert endings.finalize(card.id)
    card.refresh_from_db()
    return card


def _result(passed: bool, model: str) -> tuple[Findings, Evidence, Decision]:
    answer = "yes" if passed else "no"
    score = {"graderId": "answer-match", "metric": "answer_match", "value": passed, "pass": passed}
    trace = [
        {"kind": "llm_call", "model": model, "cost": {"inputTokens": 900, "outputTokens": 40, "usd": 0.002}},
        {"kind": "message", "role": "assistant", "text": answer},
    ]
    return (
        Findings(scores=[score | {"detail": {"expected": "yes", "extracted": answer}}]),
        Evidence(trace=trace, snapshot={"kind": "prompt", "output": answer}, trace_sealed=True),
        Decision("passed" if passed else "failed"),
    )


def _copy(originals: list[Scorecard], copies: int, chance: random.Random) -> None:
    tables = (Scorecard, ScoringRevision, Synopsis, TrialGroup, Step, Trial, Run, Receipt)
    rows = {card.id: {model: _raw_rows(model, card.id) for model in tables} for card in originals}
    trial_ids = count(Trial.objects.aggregate(last=Max("pk"))["last"] + 1)
    made = {model: [] for model in tables}
    for number, card in enumerate(islice(cycle(originals), copies)):
        moment = timezone.now() - timedelta(days=1 + 364 * (1 - number / copies))
        prefix = f"{int(moment.timestamp() * 1000):011x}"
        copy_id = f"{prefix}{chance.getrandbits(36):09x}"
        trials = {row["id"]: next(trial_ids) for row in rows[card.id][Trial]}
        runs = {row["id"]: f"{prefix}{chance.getrandbits(84):021x}" for row in rows[card.id][Run]}
        own_keys = {Scorecard: {card.id: copy_id}, Trial: trials, Run: runs}
        times = dict.fromkeys(("created_at", "updated_at", "settled_at", "finished_at", "ts"), stored_time(moment))
        for model, stored_rows in rows[card.id].items():
            for row in stored_rows:
                changes = times | {"scorecard_id": copy_id, "id": own_keys.get(model, {}).get(row.get("id"))}
                changes |= {"trial_id": trials.get(row.get("trial_id")), "run_id": runs.get(row.get("run_id"))}
                kept = (name for name in row if name != "id" or model in own_keys)
                made[model].append({name: changes.get(name, row[name]) for name in kept})
    with transaction.atomic(), connection.cursor() as cursor:
        for model, new_rows in made.items():
            insert_rows(model, list(new_rows[0]) if new_rows else [], (list(row.values()) for row in new_rows))
        for statement in connection.ops.sequence_reset_sql(no_style(), [Trial]):
            cursor.execute(statement)
        # Before the commit checks every foreign key.
        _update_statistics()


def _raw_rows(model: type, scorecard_id: str) -> list[dict]:
    lookup = {Scorecard: "pk", Receipt: "trial__scorecard_id"}.get(model, "scorecard_id")
    with connection.cursor() as cursor:
        cursor.execute(*model.objects.filter(**{lookup: scorecard_id}).order_by("pk").query.sql_with_params())
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
