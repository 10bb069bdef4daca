import json
import re

import pytest

from everdict.errors import BadRequest
from tests.support.evals import an_eval
from tests.support.mock_model import MockModel, a_judge


def verdict(request):
    word = re.search(r"word\d", request.prompt)[0]
    reason = f"It was rude in {word}." if word < "word3" else f"It made up a policy in {word}."
    return json.dumps({"reason": reason, "score": 0, "pass": False})


def rude_ones(request):
    numbers = [int(number) for number in re.findall(r'"(\d+)": "It was rude', request.prompt)]
    return "```json\n" + json.dumps({"groups": [{"name": "Rude to the user", "reasons": [*numbers, 0, 99]}]}) + "```"


def test_a_model_groups_the_judges_reasons_at_a_stated_cost(api):
    client = api.client

    def causes():
        return {group.name: group.total for group in client.groups(card).groups}

    with MockModel(verdict) as model:
        judge = a_judge(model, prices={"input": 1000, "output": 2000})
        card = api.run(an_eval(rows=5, graders=[], judges=[judge]))["id"]
        assert causes() == {"Failed by the judge right": 5}
        estimate = client.group_reasons(card, dry_run=True)
        assert estimate.usd == pytest.approx((estimate.input_tokens + 2 * estimate.output_tokens) / 1000)
        assert len(model.requests) == 5

        model.say("No idea.")
        assert "not a list of groups" in client.group_reasons(card).problem
        model.say(rude_ones)
        assert client.group_reasons(card).usd == pytest.approx(0.12)
        assert causes() == {"Rude to the user": 3, "Failed by the judge right": 2}

        model.say(json.dumps({"groups": [{"name": "Invents policies", "reasons": [1, 2]}]}))
        assert client.group_reasons(card).grouped == 2
        assert causes() == {"Rude to the user": 3, "Invents policies": 2}
        with pytest.raises(BadRequest, match="nothing to group"):
            client.group_reasons(card)

        model.say(verdict)
        client.wait(api.post(f"/scorecards/{card}/score", {"judges": [judge | {"rubric": "Is it kind?"}]})["id"])
        assert causes() == {"Failed by the judge right": 5}
