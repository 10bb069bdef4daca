from tests.support.evals import an_eval, cases
from tests.support.mock_model import MockModel, a_judge


def test_a_scorecard_names_the_models_that_answered_and_those_of_the_judges_in_force(api):
    agent = """printf '{"kind": "llm_call", "model": "%s"}' {{vars.used}} > everdict-trace.json; echo {{task}}"""
    rows = [row | {"used": used} for row, used in zip(cases(3), "abb", strict=True)]
    with MockModel() as model:

        def judge(name):
            return a_judge(model) | {"model": model.spec() | {"model": name}}

        harness = {"model": "asked", "trace": {"kind": "file"}}
        card = api.run(an_eval(agent, rows, harness=harness, judges=[judge("first")]))
        again = api.run({"judges": [judge("second")]}, f"/scorecards/{card['id']}/score")
    [listed] = api.get("/scorecards")["items"]
    assert card["models"] == listed["models"] == {"observed": ["b", "a"], "declared": "asked", "primary": "b"}
    before = api.get(f"/scorecards/{card['id']}", revision=1)
    assert [record["judgeModels"] for record in (before, again, listed)] == [["first"], ["second"], ["second"]]
