"""The route that makes a case of a run or of a trace."""

from everdict.api.operations import Routes
from everdict.datasets.adding import add_case
from everdict.errors import BadRequest
from everdict.schemas.base import parse
from everdict.schemas.new_cases import AddedCase, CaseOrigin, NewCase
from everdict.schemas.platforms import OWN_SOURCE, InspectRequest
from everdict.schemas.registry import Ref
from everdict.workspaces.access import Caller
from ingest.api import inspect_trace
from scorecards.analytics.cases import Draft, draft_of_run, draft_of_trace, edited
from scorecards.records.runs import find_run

routes = Routes()


def draft_of(caller: Caller, origin: CaseOrigin) -> Draft:
    caller.require("runs:read")
    if origin.trace_id is None:
        return draft_of_run(find_run(caller, origin.run_id or ""))
    return draft_of_trace(inspect_trace(caller, origin.source or OWN_SOURCE, origin.trace_id, InspectRequest()))


@routes.add("POST", "/datasets/{id}/cases", needs="datasets:write", status=201)
def add_dataset_case(caller: Caller, id: str, body: NewCase) -> AddedCase:
    """Add a run or a trace, with its conversation, to a new or registered dataset. This makes its next version."""
    name = parse(Ref, {"id": id}, "dataset").id
    if name.startswith("_"):
        raise BadRequest("A name that starts with _ is everdict's own. Choose another.")
    return add_case(caller, name, edited(draft_of(caller, body).case, body))
