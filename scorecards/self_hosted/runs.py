"""Finding the runs of one self-hosted runner."""

from django.db.models import Q

from everdict.models import Runner
from scorecards.models import Run, Scorecard
from scorecards.self_hosted.workers import RUNNER_PREFIX


def ran_on(workspace: str, name: str) -> Q:
    """`name` is a label or an id. Only the id finds a runner that has been revoked."""
    labelled = Runner.objects.filter(workspace_id=workspace, label=name).first()
    worker = RUNNER_PREFIX + (labelled.id if labelled else name)
    # A single run's public record names no worker: its attempts do.
    attempts = Run.objects.filter(scorecard__workspace_id=workspace, scorecard__kind=Scorecard.Kind.RUN, worker=worker)
    return Q(worker=worker) | Q(pk__in=attempts.values("scorecard_id"))
