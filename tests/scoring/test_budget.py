from tests.scoring.test_judging import judged, rescored, verdicts
from tests.support.evals import held_at, starts
from tests.support.mock_model import PASS, a_judge
from tests.support.services import until


def priced(model):
    """$0.011 a call."""
    return a_judge(model, prices={"input": 110, "output": 0})


def test_judging_stops_when_the_budget_is_spent_and_a_retry_judges_the_rest(api, model, tmp_path):
    gate = tmp_path / "gate"

    def once_all_have_run(request):
        until(lambda: len(starts(gate)) == 6)
        return PASS

    model.say(once_all_have_run)
    card = api.run(judged(model, held_at(gate, 99), 6, judges=[priced(model)], budget={"usd": 0.03}, concurrency=1))
    assert card["status"] == "failed"
    assert card["error"]["code"] == "BUDGET_EXCEEDED"
    assert len(model.requests) == 3
    assert "with 3 judgments left" in card["error"]["message"]
    assert verdicts(card) == [True] * 3 + [None] * 3

    again = api.settled(api.post(f"/scorecards/{card['id']}/retry")["id"])
    assert again["status"] == "succeeded"
    assert verdicts(again) == [True] * 6
    assert len(model.requests) == 6
    assert len(starts(gate)) == 6


def test_only_calls_in_flight_pass_the_budget(api, model):
    card = api.run(judged(model, rows=96, judges=[priced(model)], budget={"usd": 0.03}, concurrency=4))
    assert card["error"]["code"] == "BUDGET_EXCEEDED"
    assert 3 <= len(model.requests) <= 2 + 4
    assert card["spent"]["usd"] == round(0.011 * len(model.requests), 9)


def test_neither_a_limit_on_runs_nor_a_later_pass_stops_a_judge(api, model):
    card = api.run(judged(model, judges=[priced(model)], budget={"usd": 0.03, "runs": 3}))
    assert card["status"] == "succeeded"
    assert verdicts(card) == [True] * 3
    second = rescored(api, card, priced(model))
    assert second["revision"] == 2
    assert second["spent"]["usd"] == 0.066
