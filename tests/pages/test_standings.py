"""Every page says which scorecard is the baseline, and takes its headline from the gate against that one."""

import pytest

from everdict.cli.summary import print_summary
from tests.analytics.kit import scored
from tests.support.mock_model import FAIL, MockModel, a_judge

GOOD, BAD = "PPPP " * 6, "PPPP FFFF " * 3


@pytest.fixture
def baseline(api):
    good = scored(api, GOOD)
    api.client.set_baseline(good, None)
    return good


def gate(api, baseline, candidate):
    return api.post("/scorecards/gate", {"baseline": baseline, "candidate": candidate})


def test_a_pass_against_another_bad_run_turns_no_page_green(api, admin, baseline):
    first, second = scored(api, BAD), scored(api, BAD)
    assert gate(api, first, second)["decision"] == "pass"
    for path in (f"scorecards/{second}", f"scorecards/{second}/report"):
        assert "Gate: Passed" not in admin.text(path)
        assert f"Not gated against the present baseline, {baseline}" in admin.text(path)
    assert "gate: passed" not in admin.text("scorecards")
    for chosen in ("", "latest", baseline, first):
        page = admin.get(f"scorecards/compare?baseline={chosen}&candidate={second}").context
        assert page["ruling"].headline == "Blocked"
        assert page["ruling"].decision.baseline == baseline


def test_a_decision_stays_when_its_baseline_is_replaced_but_one_made_later_does_not_count(api, admin, baseline):
    in_time, too_late, successor = (scored(api, GOOD) for _ in range(3))
    gate(api, "latest", in_time)
    api.client.set_baseline(successor, None)
    gate(api, baseline, too_late)
    assert "which has been replaced since" in admin.text(f"scorecards/{in_time}")
    assert "Gate: Passed" not in admin.text(f"scorecards/{too_late}")
    compared = {card: admin.get(f"scorecards/{card}").context["compared_with"] for card in (in_time, successor)}
    assert compared == {in_time: successor, successor: baseline}


def test_the_baseline_is_named_with_who_promoted_it(api, admin, baseline):
    promoted = f"promoted by {api.get('/baselines')['items'][0]['promotedBy']}"
    for path in ("scorecards", f"scorecards/{baseline}", f"scorecards/{scored(api, BAD)}", "scorecards/compare"):
        assert promoted in admin.text(path), path


def test_an_override_outlasts_a_second_gate_and_a_new_score(api, admin, baseline, settings, capsys):
    card = scored(api, BAD)
    api.post(f"/scorecards/{card}/gate/override", {"decisionId": gate(api, "latest", card)["id"], "reason": "Agreed."})
    said = f"Overridden by {api.client.scorecard(card).gates[0].override.by}"
    gate(api, "latest", card)
    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    with MockModel(FAIL) as model:
        api.post("/judges", a_judge(model) | {"version": "1"})
        api.settled(admin.started(f"scorecards/{card}/score", judge="right"))
    for path in (f"scorecards/{card}", f"scorecards/{card}/report", f"scorecards/compare?candidate={card}"):
        assert f"{said}: Agreed." in admin.text(path), path
    print_summary(api.client, api.client.scorecard(card))
    assert said in capsys.readouterr().out
