import pytest
from django.contrib import admin
from django.contrib.auth.models import Permission, User

from scorecards.models import Run, Scorecard
from tests.support.evals import an_eval

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def card(api):
    api.put("/secrets/TOKEN", {"value": "made-up"})
    rows = [{"id": MARKUP, "task": MARKUP, "expected": "x"}, {"id": "broken", "task": "t", "expected": "x"}]
    return api.run(an_eval("[ {{case_id}} != broken ] || exit 127; echo {{task}}", rows))


def act(client, action, card):
    return client.post("/admin/scorecards/scorecard/", {"action": action, "_selected_action": card["id"]}, follow=True)


def test_every_page_opens_and_keeps_users_text_as_text(card, admin_client):
    for model, model_admin in admin.site._registry.items():
        listing = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        rows = model_admin.get_queryset(None)
        pages = [listing, f"{listing}?q=broken", *(f"{listing}{row.pk}/change/" for row in rows)]
        for path in pages:
            page = admin_client.get(path)
            assert page.status_code == 200, path
            assert (MARKUP in page.text) is False, path
            assert ("gAAAA" in page.text) is False, path


def test_runs_and_steps_are_under_their_scorecard(card, admin_client):
    page = admin_client.get(f"/admin/scorecards/scorecard/{card['id']}/change/").text
    assert all(run["runId"] in page for run in card["caseRuns"])
    assert "Finished 2 trials." in page
    runs = admin_client.get(f"/admin/scorecards/run/?scorecard__id__exact={card['id']}&trial__state__exact=error")
    assert [run.trial.case.key for run in runs.context["cl"].result_list] == ["broken"]


def test_evidence_cannot_be_changed_or_deleted(card, admin_client):
    for path in (f"scorecard/{card['id']}", f"run/{Run.objects.first().pk}"):
        for verb in ("change", "delete"):
            assert admin_client.post(f"/admin/scorecards/{path}/{verb}/", {"post": "yes"}).status_code == 403


def test_actions_retry_and_cancel(card, api, admin_client):
    assert "already ended" in act(admin_client, "cancel", card).text
    act(admin_client, "retry_errors", card)
    assert Scorecard.objects.exclude(pk=card["id"]).get().origin.retry_of == card["id"]
    slow = api.post("/scorecards", an_eval("sleep 60"))
    act(admin_client, "cancel", slow)
    assert api.get(f"/scorecards/{slow['id']}")["status"] == "cancelled"


def test_looking_is_not_enough_to_act(idle_api, client):
    looker = User.objects.create(username="looker", is_staff=True)
    looker.user_permissions.add(Permission.objects.get(codename="view_scorecard"))
    client.force_login(looker)
    act(client, "cancel", idle_api.post("/scorecards", an_eval()))
    assert Scorecard.objects.get().status == "queued"
