"""Submitting an eval that has a matrix: a scorecard for each variant, and either all of them or none."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import IntegrityError, transaction

from everdict.core import limits
from everdict.core.digests import content_digest, text_digest
from everdict.core.ids import new_id
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.harnesses import InlineHarness
from everdict.schemas.matrices import MatrixPlan, VariantPlan
from everdict.schemas.matrix_axes import MATRIX_ID_PREFIX, Combination, Variant, combinations
from everdict.schemas.submissions import Submission
from everdict.workspaces.access import Caller
from judges.store import registered_model
from runners.harnesses.catalog import harness_for
from runners.harnesses.store import find_harness, resolved_spec
from scorecards.models import Matrix, Scorecard
from scorecards.queue import slots
from scorecards.settlement import endings
from scorecards.submission import submit


def submit_matrix(caller: Caller, request: Submission, idempotency_key: str | None = None) -> str:
    """Returns the id of the matrix."""
    key = text_digest(idempotency_key) if idempotency_key else None
    request_digest = content_digest(["matrix", request]) if key else ""
    if earlier := submit.earlier_submit(caller, key, request_digest):
        return str(earlier.matrix_id)
    cards: list[Scorecard] = []
    superseded: list[str] = []
    try:
        with submit.staged_dataset(caller, request) as staged, transaction.atomic():
            matrix = Matrix.objects.create(id=MATRIX_ID_PREFIX + new_id(20), workspace_id=caller.workspace)
            for variant, single in _variants(request):
                with _named_in_errors(variant):
                    _require_model_used(caller, variant)
                    built = submit.build_scorecard(caller, single, Scorecard.Kind.SCORECARD, staged)
                    card = built.card
                    _require_room(card.requested, request)
                    card.matrix = matrix
                    card.origin.variant = Variant(
                        matrix=matrix.id, place=len(cards), name=variant.name, values=variant.values
                    )
                    if not cards:
                        card.idempotency_key, card.request_digest = key, request_digest
                    superseded += submit.store_submitted(caller, single, built)
                cards.append(card)
    except IntegrityError:
        if earlier := submit.earlier_submit(caller, key, request_digest):
            return str(earlier.matrix_id)
        raise
    for card in cards:
        slots.wake(card.id)
    for older in superseded:
        endings.summarize_stopped(older)
    return matrix.id


def plan_matrix(caller: Caller, request: Submission) -> MatrixPlan:
    plans = []
    with submit.staged_dataset(caller, request) as staged:
        for variant, single in _variants(request):
            with _named_in_errors(variant):
                _require_model_used(caller, variant)
                plan = submit.plan_staged(caller, single, staged)
            plans.append(VariantPlan(name=variant.name, values=variant.values, plan=plan))
            _require_room(plan.requested, request)
    return MatrixPlan(variants=plans)


def _variants(request: Submission) -> Iterator[tuple[Combination, Submission]]:
    for variant in combinations(request.harness, request.matrix or {}):
        yield variant, request.model_copy(update={"harness": variant.harness, "matrix": None})


def _require_model_used(caller: Caller, variant: Combination) -> None:
    """Otherwise the table would compare one agent with itself, under the names of several models."""
    if "model" not in variant.values or registered_model(caller.workspace, variant.values["model"]):
        return
    harness = variant.harness
    if isinstance(harness, InlineHarness):
        spec = harness.spec().model_copy(update={"model": variant.values["model"]})
    else:
        spec = resolved_spec(find_harness(caller, harness), harness.pins)
    takes_only_placeholders = spec.kind in ("command", "oracle") or (spec.kind == "service" and not spec.is_chat)
    if takes_only_placeholders and "model" not in harness_for(spec).placeholders:
        raise BadRequest("matrix.model would change nothing: {{model}} is used nowhere in the harness.")


def _require_room(trials: int, request: Submission) -> None:
    if trials * len(combinations(request.harness, request.matrix or {})) > limits.TRIALS_PER_SCORECARD:
        raise TooLarge(f"Cases times trials times variants is over the limit of {limits.TRIALS_PER_SCORECARD:,}.")


@contextmanager
def _named_in_errors(variant: Combination) -> Iterator[None]:
    try:
        yield
    except BadRequest as error:
        raise type(error)(f"With {variant.name}: {error.message}", error.data) from None
