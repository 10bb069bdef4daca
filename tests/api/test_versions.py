import pytest

from everdict.errors import BadRequest, Conflict, NotFound
from tests.support.evals import an_eval, cases

DIGEST = "agent@sha256:" + "a" * 64


def test_a_dataset_diff_names_the_cases_that_changed(idle_api):
    old = cases(4)
    new = [old[0], old[1] | {"expected": "other"}, old[2] | {"graders": [{"id": "steps"}]}, {"id": "new", "task": "t"}]
    for version, rows in (("1", old), ("2", new)):
        idle_api.post("/datasets", {"id": "words", "version": version, "cases": rows})
    changes = idle_api.get("/datasets/words/diff", base="1")["cases"]
    assert changes.pop("unchanged") == 1
    assert {name: found["ids"] for name, found in changes.items()} == {
        "added": ["new"],
        "removed": ["c3"],
        "changed": ["c1"],
        "regraded": ["c2"],
    }
    assert idle_api.get("/datasets/words/diff", base="2")["identical"]


def test_a_harness_from_a_template_runs_and_keeps_the_version_it_was_made_from(api):
    template = {"id": "base", "command": 'echo "{{word}}$A$B"', "params": {"word": "x"}, "env": {"A": "a", "B": "b"}}
    api.post("/harness-templates", template | {"version": "1.0.0", "category": "cli"})
    overrides = {"params": {"word": "word"}, "env": {"A": "0"}, "unsetEnv": ["B"]}
    instance = {"id": "agent", "version": "1.0.0", "template": {"id": "base"}, "overrides": overrides}
    api.post("/harnesses", instance)
    api.post("/harness-templates", template | {"version": "2.0.0", "command": "false"})
    assert api.run(an_eval(rows=1) | {"harness": {"id": "agent"}})["casePass"] == {"pass": 1, "total": 1}
    assert api.get("/harnesses/agent/latest/instance")["template"] == {"id": "base", "version": "1.0.0"}
    with pytest.raises(Conflict):
        api.post("/harnesses", instance)
    with pytest.raises(BadRequest, match="sets no C"):
        api.post("/harnesses/validate", instance | {"overrides": {"unsetEnv": ["C"]}})
    api.post("/harnesses/agent/pins", {"pins": {"model": "large"}})
    assert api.get("/harnesses/agent/1.0.1/instance")["pins"] == {"model": "large"}


def test_pinning_mints_the_next_free_version_and_only_if_something_changed(idle_api):
    for version in ("1.0.1", "1.0.0", "dev"):
        idle_api.post("/harnesses", {"id": "agent", "version": version, "command": "true", "image": "agent:1"})

    def pin(image, **more):
        reply = idle_api.post("/harnesses/agent/pins", {"pins": {"image": image}} | more)
        return reply["version"], reply["unchanged"]

    assert [pin(DIGEST, base="1.0.0"), pin(DIGEST), pin("agent:2", base="dev", allowTags=True)] == [
        ("1.0.2", False),
        ("1.0.2", True),
        ("dev-r2", False),
    ]
    with pytest.raises(BadRequest, match="A tag can move"):
        pin("agent:2")
    changes = idle_api.get("/harnesses/agent/diff", base="1.0.0")["changes"]
    assert changes == [{"path": "image", "before": "agent:1", "after": DIGEST}]
    with pytest.raises(NotFound, match="not made from a template"):
        idle_api.get("/harnesses/agent/latest/instance")


def test_a_rerun_keeps_the_versions_cases_critical_cases_judges_and_gate(api):
    judge = {"id": "yes", "kind": "code", "code": 'print(\'[{"metric": "judge", "value": 1, "pass": true}]\')'}
    body = an_eval(
        rows=3, cases={"limit": 1}, criticalCases=[{"caseId": "c0"}], judges=[judge], harness={"pins": {"model": "m"}}
    )
    baseline = api.run(body)
    source = api.run(body | {"gate": {"baseline": baseline["id"], "confirm": False}})
    api.post("/datasets", {"id": "words", "version": "9.0.0", "cases": cases(5)})
    again = api.settled(api.client.rerun(source["id"], retries=3).id)
    for part in ("manifest", "subset", "verdictPolicy", "casePass"):
        assert again[part] == source[part]
    assert again["orchestration"] == source["orchestration"] | {"retries": 3}
    assert again["origin"]["retryOf"] == source["id"]
    assert again["gate"]["baseline"] == baseline["id"]
    assert again["spent"]["runs"] == 1
    assert [len(api.get("/scorecards", judge=name)["items"]) for name in ("yes", "no")] == [3, 0]


def test_a_scorecard_at_work_is_not_run_again(idle_api):
    with pytest.raises(Conflict, match="still at work"):
        idle_api.client.rerun(idle_api.post("/scorecards", an_eval())["id"])
