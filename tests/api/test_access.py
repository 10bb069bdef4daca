import re

import pytest
from django.core.management import call_command
from openapi_spec_validator import validate

from config.urls import OPERATIONS
from everdict.core import limits
from everdict.errors import BadRequest, Forbidden, NotFound, Unauthenticated
from everdict.models import ApiKey, Secret
from everdict.workspaces.access import ACTIONS
from everdict.workspaces.members import create_user
from tests.support.api import Api
from tests.support.evals import an_eval
from tests.support.things import requests_about_everything


def call(api, operation, value="x", **options):
    return api.http.request(operation.method, re.sub(r"\{\w+\}", value, operation.path), **options)


def test_every_route_needs_a_key_and_the_right_role(idle_api):
    callers = {role: Api(role=role) for role in ACTIONS}
    for operation in OPERATIONS:
        for header in ("", "Bearer ak_wrong"):
            assert call(idle_api, operation, headers={"Authorization": header}).json()["code"] == "UNAUTHENTICATED"
        for role, api in callers.items():
            refused = call(api, operation).status_code == 403
            assert refused == (operation.needs not in (None, *ACTIONS[role])), (operation.name, role)


def test_a_viewer_can_change_nothing():
    assert {op.method for op in OPERATIONS if op.needs in ACTIONS["viewer"] and op.status != 200} == set()
    assert not [op.name for op in OPERATIONS if op.needs in ACTIONS["viewer"] and op.method in ("PUT", "DELETE")]


def test_a_header_cannot_claim_to_be_the_embedded_user(idle_api):
    assert idle_api.http.get("/me", headers={"Authorization": "", "everdict.embedded_user": "x"}).status_code == 401


def test_another_workspaces_things_are_not_found(api):
    stranger = Api("others")
    for request in requests_about_everything(api)[0]:
        reply = request.send(stranger)
        assert reply.status_code == 404, (request.operation.name, reply.text)
    for path in ("/scorecards", "/runs?scope=all", "/datasets", "/harnesses"):
        assert stranger.http.get(path).json() == {"items": [], "nextCursor": None}
    with pytest.raises(BadRequest, match="has not been uploaded"):
        stranger.post("/scorecards", an_eval(harness={"files": [api.upload("a", b"ours")]}))


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b"\xff", b"[" * 50_000, b'{"dataset": "\\ud800\\u0000"}', b'{"trials": NaN}'], ids=len
)
def test_a_bad_request_gets_the_error_envelope_from_every_route(idle_api, body):
    for operation in OPERATIONS:
        reply = call(idle_api, operation, "%00" + "9" * 30, content=body, params={"cursor": "\0" + "9" * 30})
        assert reply.status_code < 500
        assert reply.is_success or reply.json().keys() == {"code", "message", "data"}


def test_wrong_routes_methods_and_sizes_are_named(idle_api):
    assert idle_api.http.get("/scorecards/").json()["code"] == "NOT_FOUND"
    assert "takes POST or GET" in idle_api.http.patch("/scorecards").json()["message"]
    assert idle_api.http.post("/scorecards", content=b" " * (limits.BODY_BYTES + 1)).status_code == 413
    assert "not " + "0" * 64 in idle_api.http.put("/blobs/" + "0" * 64, content=b"x").json()["message"]


def test_a_key_is_stored_hashed_and_stops_working_when_revoked(idle_api):
    made = idle_api.post("/keys", {"label": "deploy", "role": "ci"})
    assert made["apiKey"] not in str(list(ApiKey.objects.values())) + str(idle_api.get("/keys"))
    other = Api()
    other.http.headers["Authorization"] = f"Bearer {made['apiKey']}"
    assert other.get("/me")["role"] == "ci"
    idle_api.client.request("DELETE", f"/keys/{made['id']}")
    with pytest.raises(Unauthenticated):
        other.get("/me")


def test_members_can_be_added_changed_and_removed(idle_api):
    create_user(username="user-1", password="long and odd", operator=False, workspace="elsewhere", role="viewer")
    idle_api.put("/members/user-1", {"role": "admin"})
    assert idle_api.get("/members")["items"] == [{"username": "user-1", "role": "admin"}]
    idle_api.client.request("DELETE", "/members/user-1")
    assert idle_api.get("/members")["items"] == []
    with pytest.raises(NotFound):
        idle_api.put("/members/nobody", {"role": "admin"})


def test_a_secret_reaches_the_agent_and_is_stored_nowhere_in_the_clear(api, settings):
    value = 'made-up"key-QWERTY'
    api.put("/secrets/TOKEN", {"value": value})
    rows = [{"id": "a", "task": "t", "expected": "made-up"}]
    # The second copy lies where a long detail gets cut.
    agent = 'printf %s "$KEY" | base64 >&2; seq 600; echo " $KEY"; head -c 1490 /dev/zero | tr "\0" x; exit 1'
    grader = {"id": "answer-match", "config": {"mode": "contains"}}
    card = api.run(an_eval(agent, rows, harness={"env": {"KEY": {"secretRef": "TOKEN"}}}, graders=[grader]))
    assert card["scorecard"]["results"][0]["scores"][0]["pass"] is True
    everything = str(
        [card, api.get(f"/scorecards/{card['id']}/analysis"), api.get("/secrets"), *Secret.objects.values()]
    )
    assert "***" in everything
    assert not any(piece in everything for piece in ("key-Q", "ERTY", "bWFkZS11cC"))


def test_a_piece_of_a_secret_that_a_grader_cut_out_is_masked(api):
    api.put("/secrets/TOKEN", {"value": "made-up-key-QWERTYUIOP"})
    graders = [{"id": "answer-match", "config": {"extract": "is (.{18})"}}]
    body = an_eval('echo "it is $KEY"', 1, harness={"env": {"KEY": {"secretRef": "TOKEN"}}}, graders=graders)
    assert "QWERTY" not in str(api.run(body))


def test_a_secret_goes_only_where_it_may(idle_api, monkeypatch):
    body = an_eval(harness={"env": {"KEY": {"secretRef": "TOKEN"}}})
    monkeypatch.setenv("TOKEN", "the server's own")
    with pytest.raises(BadRequest, match="TOKEN is not set"):
        idle_api.post("/scorecards", body)
    idle_api.put("/secrets/TOKEN", {"value": "made-up", "origins": ["https://api.example.com"]})
    with pytest.raises(Forbidden, match="may not enter a sandbox"):
        idle_api.post("/scorecards", body)


def test_a_server_refuses_the_local_runtime_unless_allowed(idle_api, settings):
    settings.ALLOW_LOCAL_RUNTIME = False
    with pytest.raises(Forbidden, match="EVERDICT_ALLOW_LOCAL_RUNTIME"):
        idle_api.post("/scorecards", an_eval())


def test_the_openapi_document_is_valid_and_describes_every_route(idle_api):
    document = idle_api.http.get("/openapi.json").json()
    validate(document)
    described = [operation for methods in document["paths"].values() for operation in methods.values()]
    assert sorted(operation["operationId"] for operation in described) == sorted({op.name for op in OPERATIONS})
    assert all(operation.description for operation in OPERATIONS)


def test_the_migrations_match_the_models(db, capsys):
    call_command("makemigrations", check=True, dry_run=True)
    assert "No changes detected" in capsys.readouterr().out
