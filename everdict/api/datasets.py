from everdict.api.registry import ref_in_path, registry_routes
from everdict.datasets import store
from everdict.models import Entry
from everdict.registry import entries
from everdict.schemas.base import Page, PageQuery
from everdict.schemas.cases import DatasetRegistration, EvalCase
from everdict.storage.paging import page_of
from everdict.workspaces.access import Caller


def _register(caller: Caller, body: DatasetRegistration) -> Entry:
    with store.staged(caller.workspace, body) as dataset:
        return store.register_dataset(caller, body.id, body.version, dataset)


routes = registry_routes(store.KIND, "datasets", DatasetRegistration, _register, diff_name="diff_datasets")


@routes.add("GET", "/datasets/{id}/versions/{version}/cases", needs="datasets:read")
def list_dataset_cases(caller: Caller, id: str, version: str, query: PageQuery) -> Page[EvalCase]:
    """A version's cases, in order."""
    cases = entries.resolve(caller.workspace, store.KIND, ref_in_path(id, version)).cases.all()
    return page_of(
        cases, query, lambda case: EvalCase.model_validate_json(case.document), weight=lambda case: len(case.document)
    )
