"""Placement through the API. Registered local runtimes stand for separate machines."""

import threading
from collections import Counter
from datetime import timedelta

import pytest
from django.db.models import F

from everdict.errors import BadRequest
from runners.failures import Interrupted, TrialError
from runners.runtimes.hedging import HedgedSandbox
from scorecards.models import Run
from tests.support.evals import an_eval, cases, held_at, in_container, starts
from tests.support.services import until

SERVICES = {"kind": "service", "services": [{"name": "agent", "image": "testbed/python", "port": 8000}]}


def register(api, name, kind="local", **settings):
    api.post("/runtimes", {"id": name, "version": "1", "kind": kind} | settings)


def placed(api, card):
    return [(run.case_id, run.runtime) for run in api.client.runs(card["id"]) if run.canonical]


def said(api, card):
    return "\n".join(step["message"] for step in api.client.items(f"/scorecards/{card['id']}/steps"))


@pytest.mark.parametrize("runtime", ["auto", "a, b", ["b", "a"]], ids=str)
def test_trials_are_shared_between_runtimes_by_their_past_speed(api, runtime):
    register(api, "a")
    register(api, "b")
    first = api.run(an_eval(rows=8, runtime=runtime))
    assert Counter(name for _, name in placed(api, first)) == {"a": 4, "b": 4}
    assert sorted(first["runtime"].split(",")) == ["a", "b"]
    for name, seconds in (("a", 1), ("b", 3)):
        Run.objects.filter(runtime=f"team/{name}").update(finished_at=F("created_at") + timedelta(seconds=seconds))
    second = api.run(an_eval(rows=8, runtime=runtime))
    assert Counter(name for _, name in placed(api, second)) == {"a": 6, "b": 2}
    assert "a 1.5" in said(api, second)


def test_a_case_goes_only_where_its_capabilities_are(api):
    register(api, "plain")
    register(api, "special", capabilities=["browser"])
    rows = [row | {"placement": {"capabilities": ["browser"]}} for row in cases(4)]
    assert {name for _, name in placed(api, api.run(an_eval(rows=rows, runtime="auto")))} == {"special"}
    with pytest.raises(BadRequest, match="'c0' needs the capability browser, which 'plain' lacks"):
        api.post("/scorecards", an_eval(rows=rows, runtime="plain"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runtime": "auto"}, "there is none"),
        ({"runtime": "local,,docker"}, "empty name"),
        ({"runtime": ["local", "dokcer"]}, "Did you mean 'docker'"),
        ({"runtime": "local,self"}, "goes with neither"),
        ({"runtime": "self"}, "no runner is paired"),
        ({"runtime": "http"}, "needs a sandbox"),
        ({"runtime": "docker,local", "harness": SERVICES}, "takes one runtime"),
        ({"oomAutoBoost": True}, "needs containers"),
        (in_container({"kind": "docker", "memoryBudgetMb": 100}), "alone is over"),
    ],
)
def test_a_placement_that_cannot_work_is_refused(idle_api, options, message):
    with pytest.raises(BadRequest, match=message):
        idle_api.post("/scorecards", an_eval() | options)


def limit_runtime(api):
    register(api, "small", maxConcurrent=2)
    return {"runtime": "small"}


def cap_workspace(api):
    api.put("/budget", {"maxConcurrent": 2})
    return {}


@pytest.mark.parametrize("limit", [limit_runtime, cap_workspace])
def test_a_limit_holds_over_scorecards_and_a_freed_place_goes_to_the_one_with_fewest(api, tmp_path, limit):
    options, gate = limit(api) | {"concurrency": 6}, tmp_path / "gate"
    each_at_its_own_gate = held_at(gate).replace(f"-e {gate} ]", f"-e {gate} -o -e {gate}{{{{case_id}}}} ]")
    large = api.post("/scorecards", an_eval(each_at_its_own_gate, 8, **options))
    until(lambda: len(starts(gate)) == 2)
    small = api.post("/scorecards", an_eval(held_at(gate), [{"id": "c9", "task": "x", "expected": "x"}], **options))
    until(lambda: "wait" in said(api, small))
    assert sorted(starts(gate)) == ["c0", "c1"]
    (tmp_path / "gatec0").touch()
    until(lambda: len(starts(gate)) == 3)
    assert starts(gate)[2] == "c9"
    gate.touch()
    assert [api.settled(card["id"])["casePass"]["pass"] for card in (large, small)] == [8, 1]
    assert len(starts(gate)) == 9


class Starting:
    def __init__(self, error=None):
        self.ready, self.removed, self.error = threading.Event(), threading.Event(), error

    def start(self):
        self.ready.wait()
        if self.error:
            raise self.error
        return self

    def interrupt(self):
        self.error = Interrupted()
        self.ready.set()

    def stop(self):
        self.removed.set()


def test_a_duplicate_that_fails_does_not_fail_the_slow_start():
    slow, broken, winners = Starting(), Starting(TrialError("UNSCHEDULABLE", "")), []

    def duplicate(seconds):
        broken.ready.set()
        threading.Timer(0.3, slow.ready.set).start()
        return broken

    assert HedgedSandbox(slow, duplicate, lambda won, seconds: winners.append(won)).start() is slow
    assert winners == [False]
    assert broken.removed.wait(5)
    assert not slow.removed.is_set()


@pytest.mark.containers
def test_trials_leave_a_failing_runtime_and_use_up_no_retries(api):
    register(api, "failing", "docker", image="testbed/absent")
    register(api, "sound", "docker", image="testbed/busybox")
    card = api.run(an_eval(rows=10, runtime="auto", retries=0, concurrency=2))
    assert card["casePass"] == {"pass": 10, "total": 10}
    assert {name for _, name in placed(api, card)} == {"sound"}
    for words in ("spills over from failing", "failing failed 3 times in a row", "Concurrency is now 1"):
        assert words in said(api, card)


@pytest.mark.containers
def test_a_trial_that_ran_out_of_memory_gets_more_only_if_asked(api):
    hungry = "python3 -c 'b = bytes([1]) * 90_000_000' && echo {{task}}"
    body = in_container("docker", hungry, harness={"image": "testbed/python", "resources": {"memoryMb": 64}})
    plain = api.run(body)
    assert plain["scorecard"]["results"][0]["failure"]["code"] == "OOM_KILLED"
    card = api.run(body | {"oomAutoBoost": True})
    assert card["casePass"] == {"pass": 1, "total": 1}
    assert "runs again with 128 MB" in said(api, card)
    assert api.client.gate(plain["id"], card["id"]).decision == "not_comparable"


@pytest.mark.containers
def test_a_sandbox_that_does_not_start_is_raced_but_a_slow_agent_is_not(api, monkeypatch):
    monkeypatch.setattr("scorecards.rules.placement.capacity.LEAST_PATIENCE_SEC", 2)
    register(api, "crowded", "k8s", nodeSelector={"absent": "yes"})
    register(api, "roomy", "docker")
    card = api.run(in_container("auto", "sleep 4; echo {{task}}", 2))
    assert card["casePass"] == {"pass": 2, "total": 2}
    assert [run.runtime for run in api.client.runs(card["id"])] == ["roomy", "roomy"]
    assert "The sandbox of c0 has not started" in said(api, card)
    assert "The sandbox of c1" not in said(api, card)
