from contextlib import suppress

from everdict.api.operations import Routes
from everdict.core.disk import disk_watch
from everdict.errors import Conflict
from everdict.schemas.matrices import MatrixCases, MatrixCasesQuery, MatrixQuery, MatrixRecord
from everdict.schemas.scorecards import Progress
from everdict.workspaces.access import Caller
from scorecards.analytics.matrices import find_variants, matrix_progress, matrix_record
from scorecards.lifecycle import control

routes = Routes()
READ, RUN = "scorecards:read", "scorecards:run"


@routes.add("GET", "/matrices/{id}", needs=READ)
def get_matrix(caller: Caller, id: str, query: MatrixQuery) -> MatrixRecord:
    """The variants of an eval with a `matrix`: pass rate, difference from the best, cost and latency."""
    return matrix_record(find_variants(caller, id), query.inline)


@routes.add("GET", "/matrices/{id}/cases", needs=READ)
def list_matrix_cases(caller: Caller, id: str, query: MatrixCasesQuery) -> MatrixCases:
    """Cases with each variant's result and answer. By default, only those where the variants differ."""
    from scorecards.analytics.matrix_cases import matrix_cases

    return matrix_cases(find_variants(caller, id), query)


@routes.add("GET", "/matrices/{id}/progress", needs=READ, no_tool="wait_for_scorecard takes the id of a matrix.")
def get_matrix_progress(caller: Caller, id: str) -> Progress:
    """The status and a few counts over all the variants, cheap enough to poll."""
    disk_watch.raise_noted(f"Stored trials are kept. To go on: everdict resume {id}")
    return matrix_progress(find_variants(caller, id))


@routes.add("POST", "/matrices/{id}/cancel", needs=RUN)
def cancel_matrix(caller: Caller, id: str) -> MatrixRecord:
    """Stop every variant for good. Finished trials are kept."""
    unfinished = [card for card in find_variants(caller, id) if card.unfinished]
    if not unfinished:
        raise Conflict("Every variant has already ended, so there is nothing to cancel.")
    # Otherwise a variant that was waiting would start agents in the room that a cancelled one left.
    for card in reversed(unfinished):
        if card.stage == "trials":
            control.pause(card)
    for card in unfinished:
        with suppress(Conflict):
            control.cancel(card)
    return matrix_record(find_variants(caller, id))


@routes.add("POST", "/matrices/{id}/pause", needs=RUN)
def pause_matrix(caller: Caller, id: str) -> Progress:
    """Stop every variant's agents until the matrix is resumed."""
    for card in reversed(find_variants(caller, id)):
        control.pause(card)
    return matrix_progress(find_variants(caller, id))


@routes.add("POST", "/matrices/{id}/resume", needs=RUN)
def resume_matrix(caller: Caller, id: str) -> Progress:
    """Carry on with every variant that was paused, or whose embedded process died."""
    for card in find_variants(caller, id):
        control.resume(card)
    return matrix_progress(find_variants(caller, id))
