"""This module finds a case whose id changed, as when rows are renumbered, by what its agent is given."""

from collections import Counter
from collections.abc import Collection

from everdict.schemas.cases import EvalCase
from everdict.storage.paging import scan
from scorecards.gate.measures import Measure, given_to_agent
from scorecards.models import Scorecard
from scorecards.scores.revisions import RevisionScores


def renamed_cases(source: Measure, target: Measure) -> dict[str, str]:
    """Maps ids of the source to those that the same cases have in the target. Ids that stayed are left out."""
    if source.card.dataset_id == target.card.dataset_id or source.agent_reads_id or target.agent_reads_id:
        return {}
    old_digests, new_digests = _digests(source), _digests(target)
    old_ids = {case_id for case_id, digest in old_digests.items() if new_digests.get(case_id) != digest}
    new_ids = {case_id for case_id, digest in new_digests.items() if old_digests.get(case_id) != digest}
    if not (old_ids and new_ids):
        return {}
    old, new = _inputs(source, old_ids, target), _inputs(target, new_ids, source)
    in_place = {case_id for case_id, given in old.items() if new.get(case_id) == given}
    before, after = _ids_by_input(old, in_place), _ids_by_input(new, in_place)
    renamed = {before[given]: after[given] for given in before.keys() & after.keys()}
    # A case that is gone, and whose id another one took, needs an id under which it can be listed as removed.
    displaced = (set(renamed.values()) & old.keys()) - renamed.keys()
    return renamed | {case_id: f"formerly {case_id}" for case_id in displaced}


def stored_id(baseline: Scorecard, candidate: Scorecard, case_id: str) -> str:
    """Returns the baseline's own id for a compared case, or "" for a new case that took a renamed one's id."""
    renamed = renamed_cases(Measure(RevisionScores(baseline)), Measure(RevisionScores(candidate)))
    return stored_ids(renamed, [case_id]).get(case_id, "")


def stored_ids(renamed: dict[str, str], case_ids: Collection[str]) -> dict[str, str]:
    """Leads back from the ids of a comparison to the source's own, for the cases that the source may have."""
    ids = {case_id: case_id for case_id in case_ids if case_id not in renamed}
    return ids | {new_id: old_id for old_id, new_id in renamed.items() if new_id in case_ids}


def _digests(measure: Measure) -> dict[str, str]:
    return {case_id: digest for _, case_id, digest in scan(measure.card.dataset.cases.all(), "key", "digest")}


def _inputs(measure: Measure, case_ids: Collection[str], other: Measure) -> dict[str, str]:
    rows = scan(measure.card.dataset.cases.all(), "key", "document", at_once=500)
    return {
        case_id: given_to_agent(EvalCase.model_validate_json(document), measure, other)
        for _, case_id, document in rows
        if case_id in case_ids
    }


def _ids_by_input(inputs: dict[str, str], in_place: set[str]) -> dict[str, str]:
    """Cases that are given the same cannot be told apart, so none of them is followed to another id."""
    moved = {case_id: given for case_id, given in inputs.items() if case_id not in in_place}
    counts = Counter(moved.values())
    return {given: case_id for case_id, given in moved.items() if counts[given] == 1}
