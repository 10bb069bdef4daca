import pytest

from tests.python_agents.kit import by_case, endings_of, log_of, python_eval

pytestmark = pytest.mark.containers

AGENT = """
    import os, time
    heard = []

    async def answer(task):
        heard.append(task)
        print("asked", task)
        if task == "raises":
            raise ValueError("no")
        if task == "hangs":
            time.sleep(600)
        return heard[0]
"""
IN_A_CONTAINER = {"image": "testbed/python", "interpreter": None}


def test_a_python_agent_and_its_grader_run_in_containers(tidy_api, kind, settings):
    settings.ALLOW_LOCAL_RUNTIME = False
    cases = [
        "raises",
        {"id": "hangs", "task": "hangs", "expected": "x", "timeoutSec": 5},
        {"id": "talks", "task": "first", "turns": ["second"], "expected": "first"},
    ]
    check = {
        "python": "checks:same",
        "config": {"files": {"checks.py": "same = lambda answer, expected: answer == expected"}},
    }
    card = tidy_api.run(python_eval(tidy_api, AGENT, cases, harness=IN_A_CONTAINER, runtime=kind, graders=[check]))
    assert endings_of(card) == {
        "raises": "The agent raised ValueError: no",
        "hangs": "The agent timed out after 5 s.",
        "talks": "passed",
    }
    assert log_of(by_case(card)["talks"]) == "asked first\nasked second\n"
