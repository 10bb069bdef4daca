import re

import pytest

from everdict.errors import BadRequest, NotFound
from tests.placement.test_runners import lease, paired
from tests.support.api import Api
from tests.support.evals import an_eval, cases
from tests.support.mock_model import MockModel, a_judge


def test_runs_are_listed_by_the_runner_that_took_them(idle_api):
    batcher, mac = paired(idle_api), paired(idle_api, "mac")
    single = idle_api.post("/runs", {"harness": {"command": "true"}, "case": {"task": "t"}, "runtime": "self:batcher"})
    idle_api.post("/scorecards", an_eval(runtime="self"))
    [on_mac], on_desk = lease(mac, 1), lease(batcher)

    def taken_by(runner, api=idle_api):
        return {run.id for run in api.client.runs(runner=runner)}

    assert taken_by("mac") == {on_mac["jobId"]}
    assert taken_by("batcher") == {single["id"], *(job["jobId"] for job in on_desk if job["caseId"] == "c1")}
    ids = {runner["label"]: runner["id"] for runner in idle_api.get("/workspace/runners")["items"]}
    idle_api.client.request("DELETE", "/workspace/runners/mac")
    assert taken_by(ids["mac"]) == {on_mac["jobId"]}
    assert taken_by(ids["mac"], Api("others")) == set()


def test_a_registered_judge_is_tried_by_its_id(idle_api):
    evidence = {"source": "trace", "trace": [{"kind": "message", "role": "assistant", "text": "Paris"}]}
    with MockModel() as model:
        for version in ("1.0.0", "2.0.0"):
            idle_api.post("/judges", a_judge(model) | {"version": version, "rubric": f"Rubric {version}"})
        newest = idle_api.post("/judges/right/try", {"evidence": evidence})
        older = idle_api.post("/judges/right/try", {"evidence": evidence, "version": "1.0.0"})
    assert newest["scores"][0]["pass"]
    assert "Rubric 2.0.0" in newest["prompt"]
    assert "Rubric 1.0.0" in older["prompt"]
    with pytest.raises(NotFound):
        idle_api.post("/judges/absent/try", {"evidence": evidence})


@pytest.mark.parametrize("key", ["[first]", "<first>"])
def test_an_unknown_key_is_named_however_it_is_spelt(idle_api, key):
    with pytest.raises(BadRequest, match=re.escape(f"Unknown key {key!r}")):
        idle_api.post("/scorecards/plan", an_eval() | {key: 1})


def test_a_case_that_wants_a_seeded_store_is_refused_and_a_column_of_that_name_is_not(idle_api):
    seeded = cases(1)[0] | {"fixtures": [{"store": "redis", "seed": {"inline": "SET a 1"}}]}
    with pytest.raises(BadRequest, match="Unknown key 'fixtures'"):
        idle_api.post("/scorecards/plan", an_eval(rows=[seeded]))
    assert idle_api.post("/scorecards/plan", an_eval(rows=[seeded | {"fixtures": ["home", "away"]}]))["cases"] == 1
