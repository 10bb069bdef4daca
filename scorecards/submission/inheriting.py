"""Giving a new scorecard the results of an earlier one. They are copies, so deleting either leaves the other whole."""

from collections.abc import Mapping

from django.utils import timezone

from everdict.database import insert_rows, stored_time
from everdict.ids import new_id
from everdict.paging import heavy_batches
from scorecards.analytics.traits import Traits
from scorecards.models import Receipt, Run, Scorecard, Trial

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
