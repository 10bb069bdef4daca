"""This module finds the baseline that a scheduled pull is gated against.

`everdict ingest --eval FILE` names its harness, and cases that are written out, after the eval file. A schedule's pull
has no such file, so it takes the names that it lacks from the ingest that was promoted.
"""

from everdict.datasets.files import file_stem
from everdict.errors import BadRequest, listed
from everdict.schemas.cases import InlineDataset
from everdict.schemas.ingests import TRACES, Pull
from everdict.schemas.registry import LATEST
from runners.harnesses import store as harnesses
from scorecards.models import Baseline


def name_after_baseline(workspace: str, request: Pull) -> None:
    """Changes the request in place. Where nothing was promoted, it is left to the gate to say so."""
    if request.gate is None or request.gate.baseline != LATEST:
        return
    promoted = _promoted_ingests(workspace, request)
    if not promoted:
        return
    if len(promoted) > 1:
        choices = listed(f"{harness} on {dataset}" for harness, dataset in promoted)
        raise BadRequest(
            f"Several ingests have a baseline that this pull could be gated against: {choices}. "
            "Say which, with runTemplate.harness.id or runTemplate.dataset.id."
        )
    [(harness, dataset)] = promoted
    request.harness.id = harness
    if isinstance(request.dataset, InlineDataset):
        request.dataset.id = dataset


def _promoted_ingests(workspace: str, request: Pull) -> list[tuple[str, str]]:
    """Returns the names of the harness and the dataset of each one that agrees with the names that are given."""
    rows = Baseline.objects.filter(scorecard__workspace_id=workspace).exclude(scorecard__harness__kind=harnesses.KIND)
    if dataset := _dataset_named_in(request):
        rows = rows.filter(scorecard__dataset__name=dataset)
    else:
        rows = rows.exclude(scorecard__dataset__name=TRACES)
    # A baseline that was promoted from the schedule's own scorecards has no harness's name either, and comes first.
    same_harness = rows.filter(scorecard__harness__name=request.harness.id)
    if request.harness.id != TRACES or same_harness.exists():
        rows = same_harness
    return sorted(rows.values_list("scorecard__harness__name", "scorecard__dataset__name").distinct())


def _dataset_named_in(request: Pull) -> str | None:
    dataset = request.dataset
    if dataset is None:
        return TRACES
    if isinstance(dataset, InlineDataset) and dataset.file and not dataset.id:
        return file_stem(dataset.file.path).strip()
    return dataset.id
