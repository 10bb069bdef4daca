"""A form stores and runs what it was asked to, and refuses in its own words."""

import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from everdict.models import Secret
from everdict.pages.sessions import one_time_link
from everdict.schemas.patterns import in_words
from tests.datasets.test_reading import workbook
from tests.support.evals import an_eval, cases
from tests.support.http_agent import HttpAgent
from tests.support.mock_model import MockModel, Raw
from tests.support.services import free_port

CHAT = [{"role": "user", "content": "2+2"}, {"role": "assistant", "content": "It is 4."}]
JUDGE = {"id": "j", "version": "1", "kind": "model", "rubric": "Be right.", "provider": "anthropic", "inputs": "trace"}


def sheet(text="task,expected\nGreet,hello\n"):
    return SimpleUploadedFile("cases.csv", text.encode())


def refusal(member, path, **fields):
    return member.post(path, **fields).context["error"].message


def test_more_settings_join_the_fields_of_a_scorecard(api, admin):
    def passed(**fields):
        return api.settled(admin.started("scorecards/submit", **fields))["casePass"]

    more = "harness: {env: {GREETING: hello}}\ndataset: {sheet: second}"
    book = workbook(first=[["task", "expected"], ["a", "b"]], second=[["task", "expected"], ["Greet", "hello"]])
    file = SimpleUploadedFile("book.xlsx", book)
    assert passed(file=file, command="echo $GREETING", more=more) == {"pass": 1, "total": 1}

    api.post("/harnesses", {"id": "h", "version": "1", "command": "echo $A$B", "env": {"A": "hel", "B": "p"}})
    assert passed(dataset="book", harness="h", more="harness: {env: {B: lo}}") == {"pass": 1, "total": 1}
    twice = refusal(admin, "scorecards/submit", dataset="book", harness="h", trials="2", more="trials: 3")
    assert twice == "“Trials of each case”: More settings gives it another value. Keep one of the two."
    assert "upload its file" in refusal(admin, "scorecards/submit", dataset="book", harness="h", more=more)


def test_a_run_is_graded_unless_the_form_says_that_nothing_grades_it(api, admin):
    own = {"task": "a", "expected": "b", "graders": [{"id": "answer-match", "config": {"expect": "a"}}]}
    api.post("/datasets", {"id": "plain", "version": "1", "cases": cases(1)})
    api.post("/datasets", {"id": "own", "version": "1", "cases": [own]})
    rates = {}
    for dataset, match in (("plain", ""), ("own", ""), ("own", "none")):
        card = admin.started("scorecards/submit", dataset=dataset, match=match, command="echo {{task}}")
        rates[dataset, match] = api.settled(card).get("headlinePassRate")
    assert rates == {("plain", ""): 1, ("own", ""): 1, ("own", "none"): None}


def test_a_judge_keeps_its_settings_through_a_new_version_and_can_be_deleted(idle_api, admin):
    more = "model: {prices: {input: 1, output: 2}}\ninputs: [trace, dom]\nrequires: [{kind: final_answer}]"
    admin.started("judges/register", **JUDGE, model="large", more=more)
    first = idle_api.get("/judges/j/versions/1")["document"]
    assert first["model"] == {"model": "large", "prices": {"input": 1, "output": 2}}
    assert first["inputs"] == ["trace", "dom"]

    admin.started("judges/register", **admin.get("judges/new?from=j&version=1").context["judge"])
    assert idle_api.get("/judges/j/versions/1.0.0")["document"] == first
    admin.started("library/judges/j/delete", version="1.0.0")
    assert [item["version"] for item in idle_api.get("/judges/j")["items"]] == ["1"]


def test_a_dataset_and_an_http_agent_are_registered_without_running(api, admin, settings):
    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    for text in ("q,a\nold,old\n", "q,a\nhello,hello\n"):
        admin.started("datasets/register", file=sheet(text), column_task="q", column_expected="a")
    assert [item["version"] for item in api.get("/datasets/cases")["items"]] == ["1.0.1", "1.0.0"]
    with HttpAgent() as agent:
        admin.started("harnesses/register", id="web", version="1", url=f"{agent.origin}/sync")
        assert api.get("/scorecards")["items"] == []
        card = api.settled(admin.started("scorecards/submit", dataset="cases", harness="web"))
    assert card["casePass"] == {"pass": 1, "total": 1}


def test_a_new_value_goes_where_the_old_one_went(idle_api, admin):
    def store(**fields):
        admin.started("settings/secrets/store", name="KEY", value="made-up", **fields)
        return Secret.objects.values_list("sandbox", "origins").get()

    both = ["https://a.example", "https://b.example"]
    assert store(origins="https://a.example/, b.example/v1") == (False, both)
    assert store() == (False, both)
    idle_api.put("/secrets/KEY", {"value": "another"})
    assert store(sandbox="on") == (True, both)
    assert store(edited="KEY") == (False, [])
    assert admin.post("settings/secrets/store", name="KEY", value="made-up", origins="*.example").status_code == 400


def test_a_label_is_its_authors_own(api, admin, member):
    run, teammate = api.run(an_eval(rows=1))["caseRuns"][0]["runId"], member(role="member")

    def stored():
        return [(label["createdBy"], label.get("note")) for label in api.get(f"/runs/{run}/labels")["items"]]

    teammate.post(f"runs/{run}/label", **{"pass": "true"})
    assert admin.get(f"runs/{run}").context["label"] is None
    assert "member-of-team said pass" in admin.text(f"runs/{run}")
    admin.post(f"runs/{run}/label", **{"pass": "true"})
    assert stored() == [("member-of-team", None), ("admin-of-team", None)]
    admin.post(f"runs/{run}/label")
    assert stored() == [("member-of-team", None)]


def test_a_source_is_connected_only_if_it_answers_and_can_be_removed(idle_api, admin, settings):
    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    source = {"name": "jaeger", "kind": "otel", "service": "agent"}
    with MockModel(Raw(200, {"data": []})) as platform:
        admin.started("traces/sources", endpoint=platform.origin, **source)
    closed = f"http://127.0.0.1:{free_port()}"
    assert refusal(admin, "traces/sources", endpoint=closed, **source).startswith("jaeger was not connected.")
    assert [one["endpoint"] for one in idle_api.get("/workspace/trace-sources")["items"]] == [platform.origin]
    assert "Remove this source" in admin.text("traces?source=jaeger")
    admin.started("traces/sources/jaeger/remove")
    assert idle_api.get("/workspace/trace-sources")["items"] == []


def test_pasted_chat_messages_are_read_as_a_file_of_them_is(api, admin):
    api.post("/datasets", {"id": "sums", "version": "1", "cases": [{"task": "2+2", "expected": "4"}]})
    card = admin.started("scorecards/push", pasted=json.dumps(CHAT), dataset="sums", match="final")
    assert api.settled(card)["casePass"] == {"pass": 1, "total": 1}
    assert "It is 4." in admin.post("judges/preview", **JUDGE, pasted=json.dumps(CHAT)).context["preview"].prompt

    # The ingested transcript is listed, and can be scored again against a dataset.
    [listed] = admin.get("traces").context["page"].items
    assert listed.name == "2+2"
    again = admin.started("scorecards/pull", source="everdict", trace=listed.trace_id, dataset="sums", match="final")
    assert api.settled(again)["casePass"] == {"pass": 1, "total": 1}


def test_a_refusal_names_the_forms_own_field(idle_api, admin):
    run = {"command": "echo hi"}
    two_sheets = workbook(a=[["task"], ["x"]], b=[["task"], ["y"]])
    admin.started("judges/register", **JUDGE | {"id": "right"}, model="m", apiKeySecret="LOST")
    asked = [
        ("settings/secrets/store", {"name": "MY-KEY", "value": "v"}, "“Name”: should be a name of letters, digits"),
        ("settings/secrets/store", {"name": "K", "value": "v", "origins": "ftp://a"}, "“Origins”: A URL must start"),
        ("scorecards/submit", run | {"file": sheet("task,gold?\na,b\n")}, "name the column with “Expected column”"),
        ("scorecards/submit", run | {"file": sheet("x,y\na,b\n")}, "choose it with “Task column”"),
        ("scorecards/submit", run | {"file": sheet(), "image": "a b"}, "“Image”: should be an image, such as"),
        ("scorecards/submit", run | {"file": sheet(), "judge": "right"}, "can store it on the Secrets page"),
        ("scorecards/submit", {"file": sheet()}, "Type a Command"),
        ("datasets/register", {"file": SimpleUploadedFile("a.xlsx", two_sheets)}, "Choose one with “Sheet”"),
        ("scorecards/push", {"pasted": '[{"trace": [{"text": "hi"}]}]'}, "kind' is required"),
        ("judges/register", JUDGE | {"model": "m", "baseUrl": "nowhere"}, "“Base URL”: must be a URL"),
        ("judges/register", JUDGE, "needs “Model”"),
        ("harnesses/register", {"id": "h", "version": "1"}, "either a Command or a URL"),
    ]
    said = {wanted: refusal(admin, path, **fields) for path, fields, wanted in asked}
    assert {wanted: message for wanted, message in said.items() if wanted not in message} == {}


def test_every_pattern_of_the_api_has_words(idle_api):
    patterns = re.findall(r'"pattern": ?("(?:[^"\\]|\\.)*")', idle_api.http.get("/openapi.json").text)
    assert patterns
    assert [pattern for pattern in map(json.loads, set(patterns)) if pattern in in_words(pattern)] == []


def test_whoever_started_the_server_gets_into_the_admin_and_others_learn_how(transactional_db):
    owner = Client()
    owner.get(one_time_link("127.0.0.1", 8000).partition(":8000")[2])
    assert owner.get("/admin/", follow=True).request["PATH_INFO"] == "/admin/"
    assert owner.get("/dashboard/settings/keys").status_code == 200
    assert b"--operator" in Client().get("/admin/", follow=True).content


@pytest.mark.containers
def test_the_form_runs_an_agent_in_a_container(api, admin):
    fields = {"file": sheet("task,expected\nWhere?,inside\n"), "image": "testbed/busybox", "runtime": "docker"}
    script = SimpleUploadedFile("agent.sh", b"#!/bin/sh\ntest -e /.dockerenv && echo inside\n")
    card = api.settled(admin.started("scorecards/submit", command="./agent.sh", files=script, **fields))
    assert card["casePass"] == {"pass": 1, "total": 1}
    assert "testbed/busybox" in admin.text(f"runs/{card['caseRuns'][0]['runId']}")
