"""This module copies an earlier scorecard's results to a new one, so deleting either leaves the other whole."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.utils import timezone

from everdict.core.ids import new_id
from everdict.schemas.registry import Ref
from everdict.storage.database import insert_rows, stored_time
from everdict.storage.paging import heavy_batches
from scorecards.budgets import metering
from scorecards.models import Receipt, Run, Scorecard, Trial
from scorecards.models.scoring import Panel
from scorecards.queue import owners, slots
from scorecards.queue.claims import Traits
from scorecards.queue.recordings import copy_recordings

_SEALED = (
    "workspace_id",
    "kind",
    "dataset",
    "harness",
    "case_count",
    "requested",
    "orchestration",
    "origin",
    "subset",
    "policy_stamp",
    "manifest",
)


NewTrial = tuple[int, int, str, str | None]
"""This is a case's key, the trial's number, its state, and the link to its trace if it runs no agent."""


def like(source: Scorecard, **changes: Any) -> Scorecard:
    """Returns an unsaved scorecard with all that `source` sealed."""
    return Scorecard(**{name: getattr(source, name) for name in _SEALED} | changes)


def store(card: Scorecard, trials: Iterable[NewTrial], panel: Panel, owner_process: str | None = None) -> None:
    card.id, card.owner_process = new_id(20), owners.current() if owner_process is None else owner_process
    card.open_revision = 1 if panel.judges else None
    card.orchestration.judges = [Ref(id=judge.id, version=judge.version) for judge in panel.judges]
    plan = card.orchestration
    if card.parent is None and (plan.judges or not plan.ingest):
        # A gate's extra trials are not refused here: they run out of budget, and the gate then says so.
        metering.require_budget(card.workspace_id, running_agents=not plan.ingest)
    card.save(force_insert=True)
    metering.open_meter(card.workspace_id, card.id, runs_agents=not plan.ingest)
    if plan.pool and len(plan.pool) > 1:
        shares = ", ".join(f"{member.name} {member.weight:g}" for member in plan.pool)
        card.steps.create(ts=card.created_at, phase="placement", status="info", message=f"Shard weights: {shares}.")
    card.scoring.create(revision=1, panel=panel.whole(), policy_stamp=card.policy_stamp, created_by=card.created_by)
    insert_rows(
        Trial, ["scorecard_id", "case_id", "number", "state", "source"], ((card.id, *trial) for trial in trials)
    )
    slots.create(card, slots.CASES, 0 if plan.self_hosted else card.requested)
    slots.create(card, slots.JUDGES, card.requested * len(panel.judges))


_RUN_COLUMNS = (
    "status",
    "worker",
    "created_at",
    "finished_at",
    "runtime",
    "usage",
    "findings",
    "evidence",
    *Traits._fields,
)


def copy_runs(source: Scorecard, card: Scorecard, heirs: Mapping[int, int]) -> None:
    """`heirs` maps the key of a trial of `source` to the key of the trial of `card` that takes its run."""
    now = stored_time(timezone.now())
    if card.orchestration.record:
        copy_recordings(source, card, heirs)
    if source.reused_runs:
        Scorecard.objects.filter(pk=card.pk).update(reused_runs=source.reused_runs)
    stored = ["receipt__result_digest", *(f"receipt__run__{column}" for column in _RUN_COLUMNS)]
    for originals in heavy_batches(source.trials.all(), *stored, size=Trial.SIZE, at_once=100):
        runs, receipts = [], []
        for pk, digest, status, worker, created_at, finished_at, *result in originals:
            if pk in heirs:
                run_id = new_id(32)
                times = stored_time(created_at), stored_time(finished_at)
                runs.append((run_id, card.id, heirs[pk], status, worker, *times, *result))
                receipts.append((heirs[pk], run_id, "inherited", digest, now))
        insert_rows(Run, ["id", "scorecard_id", "trial_id", *_RUN_COLUMNS], runs)
        insert_rows(Receipt, ["trial_id", "run_id", "kind", "result_digest", "committed_at"], receipts)
