import json

import pytest
from openapi_spec_validator import validate

from config.urls import OPERATIONS
from everdict.api.openapi import openapi_document
from everdict.schemas.mappings import SpanAttrMapping
from ingest.models import HarnessSettings, TraceSink, TraceSource, Trajectory
from ingest.registry import tracing_of
from tests.ingest import kit
from tests.ingest.platform_kit import faked, seed
from tests.support.api import Api

PLATFORM = {"name": "prod", "kind": "mlflow", "endpoint": "https://mlflow.test/"}
MARKUP = "<script>alert(1)</script>"


@pytest.mark.parametrize("role", ["source", "sink"])
def test_only_an_admin_registers_and_nothing_crosses_workspaces(idle_api, role):
    every, use = f"/workspace/trace-{role}s", f"/harnesses/agent/trace-{role}"
    member, other = Api(role="member"), Api("other")
    assert member.http.put(every, json=PLATFORM).status_code == 403
    idle_api.put(every, PLATFORM)
    idle_api.put(every, PLATFORM | {"project": "p"})
    assert [(row["endpoint"], row["project"]) for row in member.get(every)["items"]] == [("https://mlflow.test", "p")]
    assert other.get(every)["items"] == []
    assert other.http.put(use, json={"name": "prod"}).status_code == 404
    assert "Did you mean 'prod'?" in member.http.put(use, json={"name": "prd"}).text
    assert member.put(use, {"name": "prod"}) == {role: "prod"}
    assert idle_api.http.delete(f"{every}/prod").status_code == 409
    assert member.put(use, {"name": None}) == {}
    assert [api.http.delete(f"{every}/prod").status_code for api in (other, idle_api, idle_api)] == [404, 204, 404]


def test_reserved_names_and_addresses_with_passwords_are_refused(idle_api):
    for change, cause in [({"name": "everdict"}, "reserved"), ({"endpoint": "https://a:b@mlflow.test"}, "no password")]:
        reply = idle_api.http.put("/workspace/trace-sources", json=PLATFORM | change)
        assert reply.status_code == 400
        assert (cause in reply.text) is True


def test_the_overlay_replaces_the_declared_mapping(idle_api):
    path, declared = "/harnesses/agent/span-attr-mapping", SpanAttrMapping(model=["declared"], tool_name=["t"])
    idle_api.put(path, {"mapping": {"model": "overlay"}})
    assert idle_api.get(path)["mapping"]["model"] == ["overlay"]
    assert tracing_of("team", "agent", declared).mapping == SpanAttrMapping(model=["overlay"])
    idle_api.put(path, {"mapping": None})
    assert tracing_of("team", "agent", declared).mapping == tracing_of("team", "new", declared).mapping == declared


def test_a_registered_source_is_listed_and_its_faults_are_a_502(idle_api):
    with faked("langsmith") as fake:
        [id] = seed(fake)
        idle_api.put("/workspace/trace-sources", fake.spec.model_dump() | {"name": "prod"})
        [row] = idle_api.get(
            "/workspace/trace-sources/prod/traces", since="2026-01-01T00:00:00Z", until="2026-01-02T00:00:00Z"
        )["items"]
        fake.faults["/sessions"] = [(500, {})]
        assert row["traceId"] == id
        assert idle_api.http.get("/workspace/trace-sources/prod/traces").status_code == 502


def test_inspecting_tries_a_mapping_and_seals_nothing(idle_api):
    idle_api.post("/v1/traces", kit.export(kit.agent(root={"page": "<p>"})))
    path = "/workspace/trace-sources/everdict/traces/{}/inspect"
    found = idle_api.post(path.format(kit.TRACE), {"mapping": {"dom": "page"}})
    assert found["evidence"]["dom"] == "<p>"
    assert found["rawAttributes"][-1]["attributes"] == {"page": "<p>"}
    assert Trajectory.objects.get().sealed_at is None
    assert idle_api.http.post(path.format("gone")).status_code == 404


def test_admin_pages_open_and_keep_users_text_as_text(idle_api, admin_client):
    idle_api.post("/v1/traces", kit.export(kit.agent(MARKUP)))
    for role in ("source", "sink"):
        idle_api.put(f"/workspace/trace-{role}s", PLATFORM | {"project": MARKUP})
    idle_api.put("/harnesses/agent/span-attr-mapping", {"mapping": {"model": MARKUP}})
    for model in (Trajectory, TraceSource, TraceSink, HarnessSettings):
        listing = f"/admin/ingest/{model._meta.model_name}/"
        page = admin_client.get(f"{listing}{model.objects.get().pk}/change/").text
        assert admin_client.get(f"{listing}?q=a").status_code == 200
        assert (MARKUP in page) is False
        assert ("alert(1)" in page) is True


def test_the_routes_make_a_valid_openapi_document():
    validate(document := json.loads(json.dumps(openapi_document(OPERATIONS))))
    assert "/v1/traces" in document["paths"]
