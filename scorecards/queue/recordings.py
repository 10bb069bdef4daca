"""This module stores a scorecard's recordings with its results, and loads its baseline's with its claims."""

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import timedelta

from django.utils import timezone

from everdict.core import limits
from everdict.storage.paging import scan
from runners.reuse.checks import checks_of
from runners.reuse.recordings import StoredRecording
from runners.reuse.replay import Reuse
from scorecards.models import Recording, Scorecard, Trial

_COPIED_AT_ONCE = 20


def reuse_of(card: Scorecard, mask: Callable[[str], str]) -> Reuse | None:
    plan = card.orchestration
    if not (plan.reuse or plan.record):
        return None
    return Reuse(plan.reuse, bool(plan.record), checks_of(card.parent_id or card.id), mask)


def store_recordings(scorecard_id: str, recordings: Iterable[tuple[int, str, StoredRecording]]) -> None:
    """Each comes with its trial's key and its caller. A retry's judge replaces the one that the trial inherited."""
    rows = [
        Recording(scorecard_id=scorecard_id, trial_id=trial_id, caller=caller, **one._asdict())
        for trial_id, caller, one in recordings
    ]
    Recording.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["trial", "caller"], update_fields=StoredRecording._fields
    )


def load_recordings(
    baseline_id: str, trial_ids: Collection[int], callers: Collection[str]
) -> dict[tuple[int, str], StoredRecording]:
    """Finds, for each trial and caller, what the baseline recorded for the same case and trial number."""
    places = Trial.objects.filter(pk__in=trial_ids).values_list("pk", "case__key", "number")
    wanted = {(case_id, number): pk for pk, case_id, number in places}
    baseline = Scorecard.objects.filter(pk=baseline_id).only("dataset_id").first()
    if baseline is None:
        return {}
    cases = dict(baseline.dataset_cases.filter(key__in={case_id for case_id, _ in wanted}).values_list("pk", "key"))
    theirs = baseline.trials.filter(case_id__in=cases, number__in={number for _, number in wanted})
    partners = {
        pk: wanted[cases[case], number]
        for pk, case, number in theirs.values_list("pk", "case_id", "number")
        if (cases[case], number) in wanted
    }
    rows = Recording.objects.filter(trial_id__in=partners, caller__in=callers)
    return {
        (partners[trial_id], caller): StoredRecording(bytes(content), recorded_at)
        for trial_id, caller, content, recorded_at in rows.values_list("trial_id", "caller", "content", "recorded_at")
    }


def delete_expired_recordings(workspace: str) -> None:
    """No gate would reuse them, and a CI cache would grow with each promotion."""
    oldest = timezone.now() - timedelta(days=limits.RECORDING_DAYS)
    Recording.objects.filter(scorecard__workspace_id=workspace, recorded_at__lt=oldest).delete()


def copy_recordings(source: Scorecard, card: Scorecard, heirs: Mapping[int, int]) -> None:
    """`heirs` maps the key of a trial of `source` to the key of the trial of `card` that takes its run."""
    columns = ("trial_id", "caller", "content", "recorded_at", "chained")
    for _, trial_id, caller, content, *rest in scan(source.recordings.all(), *columns, at_once=_COPIED_AT_ONCE):
        if trial_id in heirs:
            store_recordings(card.id, [(heirs[trial_id], caller, StoredRecording(bytes(content), *rest))])
