"""This module says which cases a spot check shows to be fixed."""

from collections import defaultdict
from importlib.metadata import version
from typing import NamedTuple, get_args

from django.core.cache import cache
from django.db.models import Count, Q, QuerySet

from everdict.core import limits
from everdict.datasets.names import tasks_for_names
from everdict.schemas.fixes import CaseFix, Fixes, FixKind
from scorecards.models import Scorecard, Trial

_EARLIER_ONES_READ = 50


class _Tally(NamedTuple):
    digests: tuple[str, ...] = ()
    passed: int = 0
    failed: int = 0
    trials: int = 0


def fixes_of(card: Scorecard) -> Fixes | None:
    if not (card.subset and card.subset.spot_check and card.totals and card.orchestration.decides):
        return None
    earlier = _earlier(card, card.subset.failed_in)
    if earlier is None or earlier.totals is None:
        return None
    # Counting takes as long as the spot check is large, and only a new revision changes the counts.
    key = f"fixes:{version('everdict')}:{card.id}:{card.revision}:{earlier.id}:{earlier.revision}"
    return Fixes.model_validate_json(cache.get_or_set(key, lambda: _count(card, earlier).to_json(), timeout=None) or "")


def _count(card: Scorecard, earlier: Scorecard) -> Fixes:
    now = _tallies(card.trials.all())
    before = _tallies(earlier.trials.filter(case__key__in=card.trials.values("case__key")))
    by_change: dict[FixKind, list[str]] = defaultdict(list)
    for case_id, tally in now.items():
        by_change[_change(before.get(case_id), tally)].append(case_id)
    kinds = [kind for kind in get_args(FixKind) if kind in by_change]
    listed = [(kind, case_id) for kind in kinds for case_id in by_change[kind][: limits.INLINE_ITEMS]]
    tasks = tasks_for_names(card.dataset_cases, [case_id for _, case_id in listed])
    cases = [_fix(key, kind, tasks.get(key), before.get(key, _Tally()), now[key]) for kind, key in listed]
    not_run = 0
    if card.subset and card.subset.failed_in:
        not_run = earlier.trials.filter(state__in=Trial.NOT_PASSED).values("case_id").distinct().count() - len(now)
    counts = {kind: len(by_change[kind]) for kind in kinds}
    return Fixes(since=earlier.id, counts=counts, cases=cases, not_run=max(not_run, 0))


def _earlier(card: Scorecard, failed_in: str | None) -> Scorecard | None:
    cards = Scorecard.objects.filter(workspace_id=card.workspace_id)
    if failed_in:
        return cards.filter(pk=failed_in).first()
    same_eval = cards.filter(dataset__name=card.manifest.dataset.id, harness__name=card.manifest.harness.id)
    whole = same_eval.filter(pk__lt=card.pk, kind=Scorecard.Kind.SCORECARD, status="succeeded", subset=None)
    newest = whole.order_by("-pk")[:_EARLIER_ONES_READ].iterator(1)
    return next((other for other in newest if other.origin.folder == card.origin.folder), None)


def _tallies(trials: QuerySet[Trial]) -> dict[str, _Tally]:
    by_case = trials.values_list("case_id", "case__key", "case__digest", "case__grading_digest").order_by("case_id")
    rows = by_case.annotate(
        passed=Count("pk", Q(state="passed")), failed=Count("pk", Q(state="failed")), trials=Count("pk")
    )
    return {key: _Tally((digest, grading), *counts) for _, key, digest, grading, *counts in rows}


def _change(before: _Tally | None, now: _Tally) -> FixKind:
    """A case is fixed only if it never passed, and now passes every trial."""
    if now.passed < now.trials and not now.failed:
        return "noVerdict"
    if before is None:
        return "new"
    if before.passed == before.trials:
        return "broken" if now.failed else "stillPassing"
    if now.failed:
        return "stillFailing"
    return "fixed" if before.failed and not before.passed else "passesNow"


def _fix(case_id: str, change: FixKind, task: str | None, before: _Tally, now: _Tally) -> CaseFix:
    return CaseFix(
        case_id=case_id,
        task=task,
        change=change,
        passed=now.passed,
        trials=now.trials,
        passed_before=before.passed,
        trials_before=before.trials,
        edited=(bool(before.trials) and before.digests != now.digests) or None,
    )
