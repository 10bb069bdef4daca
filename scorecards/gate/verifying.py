"""This module checks a scorecard's seal, facet by facet, against what is stored today."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from everdict.core.digests import SequenceDigest, content_digest
from everdict.datasets import store as datasets
from everdict.errors import EverdictError, NotFound, listed
from everdict.models import Entry
from everdict.registry import entries
from everdict.schemas.cases import EvalCase
from everdict.schemas.gate_records import ManifestCheck, ManifestReport
from everdict.schemas.model_specs import ModelRef
from everdict.schemas.registry import Ref
from everdict.schemas.scorecards import IDENTITY_VERSION
from everdict.storage.paging import scan
from judges.graders.catalog import GraderCatalog
from judges.graders.plans import grading_digest
from judges.sealing import drift, part_drift
from judges.store import seal_model
from runners.harnesses import store as harnesses
from scorecards.gate.measures import Measure
from scorecards.gate.sides import load_side
from scorecards.models import Scorecard
from scorecards.scores.revisions import RevisionScores

_CAVEAT = (
    "A match is SHA-256 evidence that a document is the one that was sealed. It does not cover what lies outside the "
    "documents, such as files under {{root}} or what a provider serves under a model's name, nor someone who can "
    "rewrite both a document and its digest in the database."
)


def verify_manifest(card: Scorecard) -> ManifestReport:
    if card.manifest.identity_version != IDENTITY_VERSION:
        note = "It was sealed by a version of everdict that this one does not know."
        checks = [ManifestCheck(subject="manifest", status="unverifiable", stored="", note=note)]
    else:
        checks = [*_dataset(card), *_harness(card), *_graders(card), *_judges(card), _policy(card), *_results(card)]
    return ManifestReport(id=card.id, checks=checks, caveat=_CAVEAT)


def _check(subject: str, stored: str, current: str | None, note: str | None = None) -> ManifestCheck:
    if current is None:
        return ManifestCheck(subject=subject, status="missing", stored=stored, note=note)
    status: Literal["match", "drifted"] = "match" if current == stored else "drifted"
    return ManifestCheck(subject=subject, status=status, stored=stored, current=current, note=note)


def _registered(card: Scorecard, kind: str, sealed: Ref) -> Entry | None:
    try:
        return entries.resolve(card.workspace_id, kind, sealed)
    except NotFound:
        return None


def _dataset(card: Scorecard) -> Iterator[ManifestCheck]:
    sealed, plan = card.manifest.dataset, card.orchestration
    entry = _registered(card, datasets.KIND, sealed)
    if not plan.uses_case_graders:
        yield _check("grading", card.manifest.grading, grading_digest(plan, ""))
    if entry is None:
        yield _check("dataset", sealed.digest, None, f"{sealed} is no longer in the registry.")
        return
    ran = {key: digest for _, key, digest in scan(card.trials.all(), "case__key", "case__digest")}
    as_run, content, grading, changed = SequenceDigest(), SequenceDigest(), SequenceDigest(), set(ran)
    for digest in ran.values():
        as_run.add(digest)
    for _, key, document in scan(entry.cases.all(), "key", "document", at_once=200):
        if key in ran:
            digest, own_graders = datasets.case_digests(EvalCase.model_validate_json(document))
            content.add(digest)
            grading.add(own_graders)
            changed -= {key} if digest == ran[key] else set()
    # A gate's extra trials carry the seal of the scorecard that they came from, so only cases can be checked.
    whole = card.kind != Scorecard.Kind.CONFIRMATION
    if whole:
        yield _check("dataset", sealed.digest, str(content))
    yield _check("cases", str(as_run), str(content), f"Changed: {listed(sorted(changed))}." if changed else None)
    if plan.uses_case_graders and whole:
        yield _check("grading", card.manifest.grading, grading_digest(plan, str(grading)))


def _harness(card: Scorecard) -> Iterator[ManifestCheck]:
    sealed = card.manifest.harness
    if card.orchestration.ingest:
        return
    if entry := _registered(card, harnesses.KIND, sealed):
        yield _check(
            "harness", sealed.spec_digest, content_digest(harnesses.resolved_spec(entry, card.origin.pin_overrides))
        )
    else:
        yield _check("harness", sealed.spec_digest, None, f"{sealed} is no longer in the registry.")
    models = {f"harness:{name}:model": model for name, model in card.orchestration.service_models.items()}
    if user := card.orchestration.user:
        models["user:model"] = user.model
        yield _check("user", card.manifest.user or "", user.digest)
    for subject, model in {"harness:model": card.orchestration.model, **models}.items():
        if model and model.ref:
            facet = part_drift(subject, model, partial(seal_model, card.workspace_id, ModelRef(ref=model.ref.id)))
            yield _check(facet.facet, facet.sealed, facet.current, facet.detail)


def _graders(card: Scorecard) -> Iterator[ManifestCheck]:
    catalog = GraderCatalog(card.orchestration.grader_folder)
    for kind, sealed in (card.orchestration.grader_sources or {}).items():
        try:
            yield _check(f"grader:{kind}", sealed, catalog.source_of(kind))
        except EverdictError as error:
            yield _check(f"grader:{kind}", sealed, None, error.message)


def _judges(card: Scorecard) -> Iterator[ManifestCheck]:
    for judge in RevisionScores(card).judges:
        for facet in drift(card.workspace_id, judge):
            yield _check(facet.facet, facet.sealed, facet.current, facet.detail)


def _policy(card: Scorecard) -> ManifestCheck:
    document = card.policy or card.manifest.verdict_policy
    return _check("verdict_policy", card.policy_stamp.digest, content_digest(document) if document else None)


def _results(card: Scorecard) -> Iterator[ManifestCheck]:
    if card.revision:
        stored = RevisionScores(card).row.score_plane_digest
        if load_side(Measure(RevisionScores(card))).matches_receipts:
            yield _check("results", stored, stored)
        else:
            yield ManifestCheck(subject="results", status="drifted", stored=stored, note="A stored result was changed.")
