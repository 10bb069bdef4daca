"""A new push to a pull request stops the unfinished scorecards of its earlier commits."""

from everdict.core.digests import content_digest
from everdict.models import Workspace
from everdict.schemas.scorecards import Origin
from scorecards.models import Scorecard
from scorecards.settlement import endings


def supersede_key(card: Scorecard) -> str:
    origin = card.origin
    if not (origin.repo and origin.pr_number) or (card.subset and card.subset.failed_in):
        return ""
    which_eval = [card.kind, card.dataset.name, card.harness.name, origin.eval_file]
    if origin.variant:
        which_eval.append(origin.variant.name)
    return content_digest([origin.repo.casefold(), origin.pr_number, *which_eval])


def supersede_older(card: Scorecard) -> list[str]:
    """Returns the ids of the scorecards that it stopped."""
    if not card.supersede_key:
        return []
    # Without this lock, two pushes at once would each miss the other's uncommitted scorecard.
    Workspace.objects.select_for_update(no_key=True).get(pk=card.workspace_id)
    same_eval = Scorecard.objects.filter(workspace_id=card.workspace_id, supersede_key=card.supersede_key)
    others = same_eval.exclude(pk=card.pk)
    rivals = list(others.filter(Scorecard.UNFINISHED).values_list("pk", "origin", "harness_id"))
    if not rivals:
        return []
    commits = [origin.sha for origin in others.order_by("created_at").values_list("origin", flat=True)]
    commits.append(card.origin.sha)

    stopped = []
    for pk, origin, harness_id in rivals:
        if origin.sha and origin.sha == card.origin.sha:
            # Different agents of one commit, as in a matrix, are not each other's successors.
            is_replaced = harness_id == card.harness_id
        else:
            is_replaced = _was_pushed_before(origin, card.origin, commits)
        if is_replaced:
            stopped += endings.call_off(pk, "superseded", superseded_by=card.id)
    return stopped


def _was_pushed_before(theirs: Origin, ours: Origin, commits: list[str | None]) -> bool:
    """The time of a submit does not tell, since the job of an old commit may start late or be run again.

    `commits` holds the commit of each submit so far, oldest first.
    """
    if theirs.pipeline_id and ours.pipeline_id:
        return theirs.pipeline_id < ours.pipeline_id
    if theirs.sha and ours.sha:
        return commits.index(theirs.sha) < commits.index(ours.sha)
    return True
