import pytest
from hypothesis import given
from hypothesis import strategies as st

from everdict.errors import Conflict, Forbidden, NotFound
from everdict.registry.entries import version_rank
from tests.support.api import Api
from tests.support.evals import an_eval, cases


def register(api, version, command="echo registered"):
    return api.post("/harnesses", {"id": "agent", "version": version, "command": command})


def latest(api):
    found = api.get("/harnesses/agent/versions/latest")
    return found["owner"], found["version"]


def test_a_version_is_immutable(idle_api):
    assert register(idle_api, "1") == register(idle_api, "1")
    with pytest.raises(Conflict):
        register(idle_api, "1", "echo other")


@given(st.permutations(["dev-abc", "1.9.0", "1.10.0-rc1", "1.10.0", "nightly"]))
def test_latest_does_not_depend_on_the_order_of_registration(versions):
    ranked = sorted(versions, key=lambda version: version_rank(version, inline=False, sequence=versions.index(version)))
    assert ranked[2:] == ["1.9.0", "1.10.0-rc1", "1.10.0"]


def test_own_versions_hide_shared_ones_and_inline_ones_move_nothing(idle_api):
    register(Api("_shared"), "2.0.0")
    idle_api.post("/scorecards", an_eval())
    assert latest(idle_api) == ("_shared", "2.0.0")
    with pytest.raises(Forbidden):
        idle_api.put("/harnesses/agent/versions/2.0.0/tags", {"tags": ["mine"]})
    register(idle_api, "dev-1")
    idle_api.post("/scorecards", an_eval("echo changed"))
    assert latest(idle_api) == ("team", "dev-1")
    with pytest.raises(NotFound):
        idle_api.get("/harnesses/agent/2.0.0")


def test_a_deleted_version_is_hidden_until_it_is_registered_again(idle_api):
    register(idle_api, "1.0.0")
    register(idle_api, "2.0.0")
    idle_api.client.request("DELETE", "/harnesses/agent/versions/2.0.0")
    assert idle_api.get("/harnesses")["items"] == [{"id": "agent", "owner": "team", "latest": "1.0.0", "versions": 1}]
    register(idle_api, "2.0.0")
    assert [item["version"] for item in idle_api.client.items("/harnesses/agent")] == ["2.0.0", "1.0.0"]


def test_an_inline_datasets_version_follows_its_cases_not_its_bytes(idle_api):
    def version(name, content):
        body = an_eval(dataset={"file": idle_api.upload(name, content)})
        return idle_api.post("/scorecards", body)["dataset"]

    first = version("qa.csv", b"task,expected\na,1\n")
    assert first["id"] == "qa"
    assert version("qa.jsonl", b'{"Question": "a", "answer": 1}\r\n') == first
    assert version("qa.csv", b"task,expected\na,2\n") != first


def test_validating_stores_nothing(idle_api):
    body = {"id": "words", "version": "1", "cases": cases(3)}
    assert idle_api.post("/datasets/validate", body)["document"]["caseCount"] == 3
    assert idle_api.post("/scorecards/plan", an_eval(trials=3))["requested"] == 6
    assert [idle_api.get(path)["items"] for path in ("/datasets", "/harnesses", "/scorecards")] == [[], [], []]
    idle_api.post("/datasets", body)
    page = idle_api.get("/datasets/words/versions/1/cases", limit=2)
    rest = idle_api.get("/datasets/words/versions/1/cases", cursor=page["nextCursor"])
    assert [case["id"] for case in page["items"] + rest["items"]] == ["c0", "c1", "c2"]


def test_a_pin_changes_one_scorecard_and_makes_no_version(api):
    shared = Api("_shared")
    files = [shared.upload("run", b'#!/bin/sh\necho "$1"', executable=True)]
    shared.post(
        "/harnesses", {"id": "agent", "version": "1", "command": "./run {{model}}", "model": "old", "files": files}
    )
    body = an_eval(rows=1) | {"harness": {"id": "agent", "pins": {"model": "word0"}}}
    card = api.run(body)
    assert card["casePass"]["pass"] == 1
    assert card["origin"]["pinOverrides"] == {"model": "word0"}
    assert card["harness"] == {"id": "agent", "version": "1"}
    assert card["manifest"]["harness"]["specDigest"] != api.get("/harnesses/agent/versions/1")["digest"]
    assert api.get("/harnesses/agent/1")["model"] == "old"
