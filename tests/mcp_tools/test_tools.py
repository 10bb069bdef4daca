import json
import re
from functools import cache

import pytest
from django.http import FileResponse
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from config.urls import OPERATIONS
from everdict.api.openapi import openapi_document
from everdict.api.operations import Routes
from everdict.errors import BadRequest, EverdictError, NotFound
from everdict.mcp import replies
from everdict.mcp.listing import USUAL
from everdict.mcp.server import INSTRUCTIONS
from everdict.mcp.toolbox import Toolbox
from everdict.schemas.base import Shape
from everdict.schemas.registry import Ref
from everdict.workspaces.access import ACTIONS, Caller
from scorecards.models import Scorecard
from tests.support.api import Api
from tests.support.evals import an_eval
from tests.support.things import requests_about_everything

CUT = re.compile(r"\[cut \d+ \w+: part=([^\]]*)\]")


@cache
def toolbox():
    return Toolbox(openapi_document(OPERATIONS))


def use(api, tool, **arguments):
    text = toolbox().call(api.client, tool, arguments)
    assert len(text) <= replies.REPLY_CHARS
    return json.loads(text)


def status_of(api, tool, arguments):
    try:
        use(api, tool, **arguments)
    except EverdictError as error:
        return error.status
    return 200


def test_every_route_has_a_tool_or_says_why_not():
    for operation in OPERATIONS:
        assert (operation.name in toolbox().tools) != bool(operation.no_tool), (
            f"{operation.method} {operation.path} cannot be a tool. Say why with no_tool=..."
        )
    assert len({operation.name for operation in OPERATIONS}) == len(OPERATIONS)


def test_the_tools_that_scripts_rely_on_keep_their_names():
    names = """
        run_scorecard list_scorecards get_scorecard retry_scorecard rerun_scorecard cancel_scorecard ingest_scorecard
        pull_scorecard diff_scorecards gate_scorecards override_scorecard_gate verify_scorecard_manifest score_group
        trend_scorecards leaderboard_scorecards flake_scorecards query_scorecards get_scorecard_analysis run_experiment
        backfill_scorecard_models rescore_unmeasured_scores get_workspace_ops_report get_workspace_gate_audit submit_run
        cancel_run list_runs get_run get_run_trajectory get_run_logs preview_judge try_judge create_dataset create_judge
        diff_datasets diff_judge_versions diff_harness_versions register_harness register_harness_template
        list_harness_templates get_harness_instance get_harness_template pin_harness_images inspect_trace
        list_trace_source_traces set_harness_span_attr_mapping
    """
    assert set(names.split()) - toolbox().tools.keys() == set()


def test_a_new_route_becomes_a_tool_even_if_its_names_collide():
    routes = Routes()

    @routes.add("PATCH", "/things/{id}", needs="things:write")
    def rename_thing(caller: Caller, id: str, body: Ref) -> Shape:
        """Give it another id."""

    @routes.add("GET", "/things/{id}/picture", needs="things:read")
    def get_picture(caller: Caller, id: str) -> FileResponse:
        """Not JSON."""

    tools = Toolbox(openapi_document(routes)).tools
    assert "get_picture" not in tools
    tool = tools["rename_thing"]
    assert tool.description == "Give it another id."
    assert tool.read_only is False
    assert tool.schema["required"] == ["id", "body"]


def test_every_schema_is_valid_and_small():
    shown = [[tool.name, tool.description, tool.schema] for tool in toolbox().tools.values()]
    for name, _, schema in shown:
        Draft202012Validator.check_schema(schema)
        assert re.fullmatch(r"[a-z_]{1,48}", name)
        assert len(replies.as_text(schema)) < 6000, name
    assert "$ref" not in str(shown)
    assert len(replies.as_text(shown)) < 800 * len(shown)
    Draft202012Validator(toolbox().tools["run_scorecard"].schema).validate(an_eval())
    for name in set(re.findall(r"Shape (\w+):", str(shown))):
        assert json.loads(toolbox().call(None, "describe_shape", {"name": name}))["properties"]


@pytest.mark.parametrize("role", ACTIONS)
def test_every_tool_is_offered_to_and_works_for_only_the_right_roles(idle_api, role):
    api = Api(role=role)
    offered = {tool.name for tool in toolbox().offered(api.client)}
    for name, tool in toolbox().tools.items():
        allowed = tool.needs in (None, *ACTIONS[role])
        status = status_of(api, name, dict.fromkeys(tool.schema.get("required", ()), "x"))
        assert (name in offered) == allowed, name
        # This one leaves the check to the tool that it calls.
        if name != "call_write_tool":
            assert (status == 403) == (not allowed), name
        assert (status < 500) is True, name


def test_the_usual_tools_exist_and_the_instructions_name_no_other():
    assert set(USUAL) - toolbox().tools.keys() == set()
    assert set(re.findall(r"[a-z]+_[a-z_]+", INSTRUCTIONS)) - set(USUAL) == set()


@pytest.mark.parametrize("role", ACTIONS)
def test_a_role_can_find_and_is_given_a_way_to_call_each_of_its_tools(idle_api, role):
    api = Api(role=role)
    offered = toolbox().offered(api.client)
    listed = {tool.name for tool in toolbox().listed(api.client, everything=False)}
    assert use(api, "find_tools")["names"] == [tool.name for tool in offered]
    assert ("call_write_tool" in listed) == any(not tool.read_only for tool in offered)
    assert ("delete_dataset" in str(use(api, "find_tools", query="delete_dataset"))) == (role == "admin")


def test_plain_words_find_a_tool(idle_api):
    wanted = {
        "register an agent": "register_harness",
        "which cases are flaky?": "flake_scorecards",
        "score recorded traces from a file": "ingest_scorecard",
        "create a nightly cron job": "create_schedule",
        "compare two datasets": "diff_datasets",
        "Pass rate over time": "trend_scorecards",
        "how much did we spend": "get_usage",
        "get_judge": "get_judge",
    }
    found = {query: [tool["name"] for tool in use(idle_api, "find_tools", query=query)["tools"]] for query in wanted}
    assert {query: names for query, names in found.items() if wanted[query] not in names} == {}


def test_a_found_tool_writes_only_through_the_writing_tool_and_within_the_role(idle_api):
    call = {"name": "create_dataset", "arguments": {"id": "d", "version": "1", "cases": [{"task": "a"}]}}
    assert status_of(idle_api, "call_read_tool", call) == 400
    assert status_of(idle_api, "call_read_tool", {"name": "call_write_tool", "arguments": call}) == 400
    assert status_of(Api(role="viewer"), "call_write_tool", call) == 403
    assert use(idle_api, "list_datasets")["items"] == []
    use(idle_api, "call_write_tool", **call)
    assert [item["id"] for item in use(idle_api, "call_read_tool", name="list_datasets")["items"]] == ["d"]


def test_a_gate_advises_tools(api):
    good, bad = api.run(an_eval(rows=1))["id"], api.run(an_eval("echo no", 1))["id"]
    decision = use(api, "gate_scorecards", baseline=good, candidate=bad)
    assert f"run_scorecard with {good} as `gate.baseline`" in decision["reasons"][0]["advice"]
    assert "everdict run" not in decision["summary"]


def test_no_tool_reaches_another_workspace(api):
    stranger = Api("others")
    requests, ours = requests_about_everything(api)
    for request in requests:
        if not request.operation.no_tool:
            assert status_of(stranger, request.operation.name, request.arguments) == 404, request.operation.name
    for name, tool in toolbox().tools.items():
        if tool.read_only and not tool.schema.get("required"):
            assert not [thing for thing in ours if thing in str(use(stranger, name))], name


def test_an_argument_cannot_lead_to_another_route(idle_api):
    card = use(idle_api, "run_scorecard", **an_eval())
    for wrong in (f"{card['id']}/progress", "..", "", ["x"], None):
        with pytest.raises(BadRequest):
            use(idle_api, "get_scorecard", id=wrong)
    with pytest.raises(NotFound):
        use(idle_api, "get_scorecard", id=f"{card['id']}?inline=1")
    with pytest.raises(BadRequest, match="Did you mean 'outcome'"):
        use(idle_api, "list_scorecard_results", id=card["id"], outcom="failed")
    assert use(idle_api, "wait_for_scorecard", id=card["id"], seconds=0)["status"] == "queued"


def test_a_call_can_be_repeated_safely_with_a_key(idle_api):
    for _ in range(2):
        use(idle_api, "run_scorecard", **an_eval(), idempotencyKey="première")
    assert Scorecard.objects.count() == 1


def test_files_are_written_in_the_call_and_no_path_is_opened(idle_api):
    file = {"path": "cases.csv", "text": "task,expected\né,1\n"}
    use(idle_api, "create_dataset", id="d", version="1", file=file)
    assert use(idle_api, "list_dataset_cases", id="d", version="1")["items"][0]["task"] == "é"
    use(idle_api, "create_dataset", id="d", version="2", cases=[file], fields={"task": "text"})
    assert use(idle_api, "list_dataset_cases", id="d", version="2")["items"][0]["vars"] == {"path": "cases.csv"}
    use(idle_api, "plan_scorecard", **an_eval(harness={"files": [file]}))
    for local in ("cases.csv", {"path": "cases.csv"}):
        with pytest.raises(BadRequest, match="never opens a path"):
            use(idle_api, "create_dataset", id="d", version="3", file=local)


def test_heavy_pages_shrink_and_lose_no_item(api):
    card = api.run(an_eval("seq 9000", 12))
    seen, page = [], {"nextCursor": None}
    while not seen or page["nextCursor"]:
        page = use(api, "list_scorecard_results", id=card["id"], cursor=page["nextCursor"])
        assert len(page["items"]) < 12
        seen += [item["caseId"] for item in page["items"]]
    assert seen == [f"c{number}" for number in range(12)]
    run_id = page["items"][0]["runId"]
    [part] = CUT.findall(str(use(api, "get_run", id=run_id)))
    assert "\n4000\n" in use(api, "get_run", id=run_id, part=part)
    assert use(api, "get_run", id=run_id, part=part.rpartition("/")[0] + "/2:5") == "2\n3"


_KEYS = st.text("abc", min_size=1, max_size=3)
_LEAVES = st.integers() | st.builds(lambda size: "x" * size, st.sampled_from([1, 700, 9000, 40_000]))
_DOCUMENTS = st.recursive(
    _LEAVES,
    lambda inner: (
        st.builds(lambda item, n: [item] * n, inner, st.sampled_from([1, 12])) | st.dictionaries(_KEYS, inner)
    ),
    max_leaves=4,
)


@given(_DOCUMENTS)
def test_any_reply_fits_and_each_cut_can_be_followed(document):
    text = replies.fitted({"reply": document})
    assert len(text) <= replies.REPLY_CHARS
    assert json.loads(text) == {"reply": document} or "cut" in json.loads(text)
    for part in CUT.findall(text)[:3]:
        missing = replies.part_of({"reply": document}, part)
        for deeper in CUT.findall(replies.fitted(missing, part))[:3]:
            assert replies.part_of({"reply": document}, deeper)
