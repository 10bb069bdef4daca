from everdict.api.registry import registry_routes
from everdict.plugins import GRADERS
from everdict.schemas.base import Page
from everdict.schemas.graders import GraderKind
from everdict.schemas.judges import JudgeRegistration, RubricRegistration
from everdict.schemas.model_specs import ConnectionReport, ConnectionTest, ModelRegistration
from everdict.workspaces.access import Caller
from judges import store
from judges.graders.catalog import GraderCatalog

routes = registry_routes(
    store.JUDGE,
    "judges",
    JudgeRegistration,
    lambda caller, body: store.register_judge(caller, body.id, body.version, body),
)
routes += registry_routes(
    store.RUBRIC,
    "rubrics",
    RubricRegistration,
    lambda caller, body: store.register_rubric(caller, body.id, body.version, body),
    permissions="judges",
)
routes += registry_routes(
    store.MODEL,
    "models",
    ModelRegistration,
    lambda caller, body: store.register_model(caller, body.id, body.version, body),
)


@routes.add("POST", "/models/test-connection", needs="models:write")
def test_model_connection(caller: Caller, body: ConnectionTest) -> ConnectionReport:
    """Make one small call to a model, registered or not, and say what came of it."""
    from judges.providers.client import check_connection

    return check_connection(caller.workspace, body)


@routes.add("GET", "/graders", needs="judges:read")
def list_graders(caller: Caller) -> Page[GraderKind]:
    """The graders that an eval can name, each with the schema of its config."""
    schemas = {kind: GraderCatalog().find(kind).model_json_schema() for kind in GRADERS.names()}
    return Page(
        items=[GraderKind(id=kind, description=s.pop("description", None), config=s) for kind, s in schemas.items()]
    )
