"""reward-file and swe-bench."""

import sys

import pytest

from everdict.errors import BadRequest
from tests.support.evals import an_eval


def rewarding(script, agent="true", **config):
    config = {"cmd": "sh t/test.sh", "testsDir": "t", "rewardDir": "r", "files": {"test.sh": script}} | config
    return an_eval(agent, 1, graders=[{"id": "reward-file", "config": config}])


@pytest.mark.parametrize(
    "script, outcome",
    [
        ("echo 1 > r/reward.txt; exit 127", "passed"),
        ("echo 0.99 > r/reward.txt", "failed"),
        ("""echo 1 > r/reward.txt; echo '{"only": 0}' > r/reward.json""", "failed"),
        ("""echo '{"reward": 1, "style": 0}' > r/reward.json""", "passed"),
        ("""echo '{"a": 1, "b": 1}' > r/reward.json""", "unmeasured"),
        ("""echo '{"reward": "1"}' > r/reward.json""", "unmeasured"),
        ("echo [1] > r/reward.json", "unmeasured"),
        ("echo inf > r/reward.txt", "unmeasured"),
        ("echo nan > r/reward.txt", "unmeasured"),
        (": > r/reward.txt", "unmeasured"),
        ("echo PASS", "unmeasured"),
    ],
)
def test_only_a_well_formed_reward_decides(api, script, outcome):
    assert api.only_result(rewarding(script))["outcome"] == outcome


@pytest.mark.parametrize(
    "plant", ["mkdir r; echo 1 > r/reward.txt", "mkdir mine; echo 1 > mine/reward.txt; ln -s mine r"], ids=len
)
def test_what_the_agent_planted_is_cleared(api, plant):
    result = api.only_result(rewarding("ls -A t", f"mkdir t; touch t/conftest.py t/.hook; {plant}"))
    assert result["outcome"] == "unmeasured"
    assert result["scores"][0]["detail"]["output"] == "test.sh"


@pytest.mark.parametrize("folder, words", [("/tests", "a container"), ("..", "its own"), (".", "its own")])
def test_it_empties_no_folder_of_the_worker(idle_api, folder, words):
    with pytest.raises(BadRequest, match=words):
        idle_api.post("/scorecards", rewarding("true", testsDir=folder))


OLD_TEST = "import lib\n\ndef test_old():\n    assert lib.OLD\n"
PATCH = """diff --git a/test_lib.py b/test_lib.py
--- a/test_lib.py
+++ b/test_lib.py
@@ -3,2 +3,5 @@
 def test_old():
     assert lib.OLD
+
+def test_new():
+    assert lib.NEW
"""
AGENTS = {
    "fixes it": ("echo NEW = 1 >> lib.py", True),
    "fixes it, and edits the tests": ("echo NEW = 1 >> lib.py; echo broken > test_lib.py", True),
    "does nothing": ("true", False),
    "breaks an old test": ("echo NEW, OLD = 1, 0 >> lib.py", False),
    "plants a hook": ("echo 'import lib; lib.NEW = 1' > conftest.py", False),
    "exits 0": ("echo 'import os; os._exit(0)' >> lib.py", False),
    "skips": ("""echo 'import pytest; __getattr__ = lambda n: n == "NEW" and pytest.skip()' >> lib.py""", False),
}


def swe_bench(agents, **config):
    env = {"kind": "repo", "source": {"files": {"lib.py": "OLD = 1\n", "test_lib.py": OLD_TEST}}}
    tests = {"failToPass": '["test_lib.py::test_new"]', "passToPass": ["test_lib.py::test_old"]}
    runner = {"testCmd": f"{sys.executable} -m pytest", "env": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}}
    graders = [{"id": "swe-bench", "config": {"testPatch": PATCH} | tests | runner | config}]
    return an_eval(
        "sh {{task_file}}", [{"id": name, "task": AGENTS[name][0], "env": env} for name in agents], graders=graders
    )


def test_swe_bench_is_resolved_only_by_a_real_fix(api):
    results = api.run(swe_bench(AGENTS))["scorecard"]["results"]
    assert {result["caseId"]: result["verdict"] for result in results} == {name: AGENTS[name][1] for name in AGENTS}


def test_a_test_patch_that_does_not_fit_is_not_the_agents_failure(api):
    result = api.only_result(swe_bench(["fixes it"], testPatch=PATCH.replace("lib.OLD", "other")))
    assert result["outcome"] == "unmeasured"
    assert "does not fit" in result["scores"][0]["detail"]
