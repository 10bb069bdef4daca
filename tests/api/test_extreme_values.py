"""Requests that fit the OpenAPI document must never end in a 500."""

from tests.support.evals import an_eval


def test_an_alpha_that_would_round_to_zero_when_shared_is_refused(api):
    card = api.run(an_eval())["id"]
    pair = {"baseline": card, "candidate": api.run(an_eval())["id"]}
    refused = api.http.post("/scorecards/gate", json=pair | {"policy": {"alpha": 5e-324}})
    assert refused.status_code == 400
    assert refused.json()["message"].split(":")[0] == "policy.alpha"
    assert api.post("/scorecards/gate", pair | {"policy": {"alpha": 1e-9}})["decision"] == "pass"
