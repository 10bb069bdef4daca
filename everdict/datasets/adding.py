"""This module adds one case to a registered dataset. Versions never change, so it registers the next one."""

from collections.abc import Iterator
from contextlib import suppress

from everdict.core.digests import text_digest
from everdict.datasets import store
from everdict.datasets.cases import refuse_too_many
from everdict.errors import Conflict, Forbidden, NotFound
from everdict.models import Entry
from everdict.registry import entries
from everdict.schemas.cases import DatasetDocument, EvalCase
from everdict.schemas.new_cases import AddedCase
from everdict.schemas.registry import Ref
from everdict.storage.paging import scan
from everdict.workspaces.access import Caller

_TRIES = 5
_NOT_ASKED = {"id", "expected", "first_expected", "tags", "graders", "milestones"}


def add_case(caller: Caller, name: str, case: EvalCase) -> AddedCase:
    """Of two that add at once, one finds its version taken, and starts again from the other's."""
    for _ in range(_TRIES):
        with suppress(Conflict):
            return _add(caller, name, case)
    raise Conflict(f"Others keep changing the dataset {name!r}. Try again.")


def derived_id(case: EvalCase) -> str:
    return text_digest(_asked(case))[-16:]


def _asked(case: EvalCase) -> str:
    return case.model_dump_json(exclude=_NOT_ASKED, exclude_defaults=True)


def _add(caller: Caller, name: str, case: EvalCase) -> AddedCase:
    # The version is chosen first, so that one which is registered meanwhile is either built on or collides.
    version = entries.next_version(caller.workspace, store.KIND, name)
    latest = _latest(caller.workspace, name)
    asked = _asked(case)
    same = next((old for old in _cases_of(latest) if _asked(old) == asked), None)
    if same:
        case = case.model_copy(update={"id": same.id})
    elif latest and latest.cases.filter(key=case.id).exists():
        case = case.model_copy(update={"id": f"{case.id[:200]}-{derived_id(case)[:8]}"})

    def cases() -> Iterator[tuple[str, EvalCase]]:
        for old in _cases_of(latest):
            yield name, case if same and old.id == same.id else old
        if not same:
            yield name, case

    description = DatasetDocument.model_validate_json(latest.document).description if latest else None
    with store.staged_cases(cases(), description) as dataset:
        refuse_too_many(dataset.document.case_count, name)
        entry = store.register_dataset(caller, name, version, dataset)
    return AddedCase(dataset=entry.ref, case_count=dataset.document.case_count, case=case, replaced=same is not None)


def _latest(workspace: str, name: str) -> Entry | None:
    try:
        latest = entries.resolve(workspace, store.KIND, Ref(id=name))
    except NotFound:
        return None
    if latest.workspace_id != workspace:
        raise Forbidden(f"The dataset {name!r} is shared, so no case can be added to it here. Choose another name.")
    return latest


def _cases_of(dataset: Entry | None) -> Iterator[EvalCase]:
    if dataset:
        for _, document in scan(dataset.cases.all(), "document", at_once=200):
            yield EvalCase.model_validate_json(document)
