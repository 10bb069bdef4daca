import re
from datetime import timedelta
from urllib.parse import urlsplit

from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

from everdict.models import ApiKey, Entry, Membership, Secret
from everdict.pages.sessions import one_time_link
from everdict.workspaces.members import ensure_workspace, set_role
from scorecards.models import Gate, Label, Scorecard
from scorecards.pages.urls import PAGES
from tests.support.evals import an_eval

NOT_A_CHANGE = {"sign_out", "switch_workspace", "verify", "preview_draft", "edit_mapping"}


def address(page, **values):
    return re.sub(r"<(\w+)>", lambda name: values.get(name[1], "x"), re.sub(r"<int:\w+>", "1", page.route))


def test_every_page_needs_a_sign_in(transactional_db):
    for page in PAGES:
        reply = Client().generic(page.method, f"/dashboard/{address(page)}")
        assert reply.status_code == 302, page.route
        assert reply.url.partition("?")[0] == "/dashboard/login", page.route


def test_a_viewer_can_change_nothing_and_another_workspace_sees_nothing(api, member):
    cards = [api.run(an_eval(command)) for command in ("echo {{task}}", "echo no")]
    card, run = cards[1]["id"], cards[1]["caseRuns"][0]["runId"]
    pair = {"baseline": cards[0]["id"], "candidate": card}
    # Enough for each form to get as far as its permission.
    fields = pair | {"pass": "true", "name": "KEY", "value": "v", "judge": "j", "decisionId": "d", "reason": "r"}
    fields |= {"kind": "mlflow", "endpoint": "http://127.0.0.1:9", "id": "h", "from": "h", "dataset": "d", "runId": run}
    viewer, stranger = member(role="viewer"), member("others")
    before = [model.objects.count() for model in (Scorecard, Entry, Gate, Label, ApiKey, Secret)]
    for page in PAGES:
        path = address(page, id=run if page.route.startswith("runs") else card, plural="judges")
        if page.method == "POST" and page.handler.__name__ not in NOT_A_CHANGE:
            assert viewer.post(path, **fields).status_code == 403, page.route
        if re.match("(runs|scorecards)/<id>", page.route):
            reply = stranger.get(path) if page.method == "GET" else stranger.post(path, **fields)
            assert reply.status_code == 404, page.route
    assert stranger.post("scorecards/gate", **pair).status_code == 404
    assert before == [model.objects.count() for model in (Scorecard, Entry, Gate, Label, ApiKey, Secret)]
    assert [viewer.get(path).status_code for path in ("settings/keys", "settings/secrets")] == [403, 403]
    for path in (f"scorecards/compare?candidate={card}", f"judges/new?run={run}", f"runs?scorecardId={card}"):
        assert stranger.get(path).status_code == 404, path
    for page in (page for page in PAGES if page.method == "GET" and "<" not in page.route):
        assert not re.search(f"{card}|{run}|words", stranger.get(page.route).content.decode()), page.route


def test_a_form_is_refused_without_its_token_or_after_another_tab_changed_the_workspace(admin):
    forger = Client(enforce_csrf_checks=True)
    forger.cookies = admin.http.cookies
    assert forger.post("/dashboard/settings/keys/create", {"workspace": "team"}).status_code == 403

    assert admin.post("workspace", to=ensure_workspace("second").slug).status_code == 404
    set_role(workspace="second", username=admin.name, role="admin")
    assert admin.post("workspace", to="second", next="//elsewhere.example/").url == "/dashboard/scorecards"
    assert admin.post("settings/secrets/store", name="KEY", value="v").status_code == 409
    assert not Secret.objects.exists()
    assert not ApiKey.objects.exists()

    Membership.objects.all().delete()
    assert admin.get("scorecards").status_code == 302


def test_a_link_expires_and_is_no_session_itself(transactional_db, client, settings):
    link = urlsplit(one_time_link("127.0.0.1", 8000))
    client.cookies[settings.SESSION_COOKIE_NAME] = link.query.removeprefix("token=")
    assert client.get("/dashboard/scorecards").status_code == 302
    Session.objects.update(expire_date=timezone.now() - timedelta(seconds=1))
    assert b"over an hour old" in Client().get(f"{link.path}?{link.query}").content


def test_a_key_is_shown_once_and_a_secret_never(admin):
    key = re.search(r"<pre>(ak_\S+)</pre>", admin.post("settings/keys/create", role="ci").content.decode())[1]
    assert Client().get("/me", headers={"Authorization": f"Bearer {key}"}).json()["role"] == "ci"
    assert key not in admin.html("settings/keys")
    admin.started(f"settings/keys/{ApiKey.objects.get().pk}/revoke")
    assert not ApiKey.objects.exists()

    admin.started("settings/secrets/store", name="KEY", value="made-up-value", origins="https://api.example.com")
    assert "made-up-value" not in admin.html("settings/secrets")
    assert Secret.objects.values_list("sandbox", "origins").get() == (False, ["https://api.example.com"])


def test_bad_input_is_never_an_internal_error(api, admin):
    card = api.run(an_eval())
    names = "cursor limit outcome case step window source trace baseline candidate dataset metric from by mode version"
    names += " mapping more bind unbind slot pasted kind requires run runs id name format revision like scope"
    for page in (page for page in PAGES if page.handler.__name__ != "sign_out"):
        id = card["caseRuns"][0]["runId"] if page.route.startswith("runs") else card["id"]
        path = f"/dashboard/{address(page, id=id, plural='datasets')}"
        for value in ("\0" + "9" * 30, "9" * 30, "[{"):
            send = admin.http.get if page.method == "GET" else admin.http.post
            assert send(path, dict.fromkeys(names.split(), value) | {"workspace": "team"}).status_code < 500
