import json

import pytest

from everdict.errors import BadRequest
from tests.python_agents.kit import answer_of, by_case, endings_of, log_of, python_eval, results_of

# With a setup command, the function is called in the trial's own sandbox.
PLACES = pytest.mark.parametrize("place", [{}, {"setup": ["true"]}], ids=["worker", "sandbox"])


@PLACES
def test_the_function_gets_the_values_that_it_declares(api, place):
    source = """
        def answer(question, vars, params, model, messages, *, case_id, trial, unknown=7):
            return locals()
    """
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    case = {"id": "one", "task": chat, "expected": "x", "vars": {"city": "Oslo"}}
    params = {"tone": "dry", "rerank": False, "k": 3, "temperature": 0.5, "order": "12"}
    result = api.only_result(python_eval(api, source, [case], harness={"params": params, "model": "m"} | place))
    assert json.loads(answer_of(result)) == {
        "question": "Hi",
        "vars": {"city": "Oslo"},
        "params": params,
        "model": "m",
        "messages": chat,
        "case_id": "one",
        "trial": 0,
        "unknown": 7,
    }


def test_what_is_not_text_is_the_answer_as_json(api):
    source = """
        import dataclasses, datetime

        @dataclasses.dataclass
        class Order:
            day: datetime.date

        def answer(task, model="default"):
            values = {"none": None, "order": Order(datetime.date(2024, 3, 5)), "pieces": iter_text(), "model": model}
            return values.get(task, object())

        def iter_text():
            yield from "né"
    """
    results = by_case(api.run(python_eval(api, source, ["none", "order", "pieces", "model", "object"])))
    assert results.pop("object")["failure"]["code"] == "ANSWER_MISSING"
    answers = {case: answer_of(result) for case, result in results.items()}
    assert answers == {"none": "null", "order": '{"day": "2024-03-05"}', "pieces": "né", "model": "default"}


@PLACES
def test_an_exception_fails_its_trial_with_the_traceback(api, place):
    source = """
        import sys

        async def answer(task):
            print("asked", task)
            if task == "raises":
                raise KeyError("sku")
            if task != "fine":
                sys.exit(int(task))
            return task
    """
    card = api.run(python_eval(api, source, ["fine", "raises", "0", "75"], harness=place))
    assert endings_of(card) == {
        "fine": "passed",
        "raises": "The agent raised KeyError: 'sku'",
        "0": "The agent exited with code 0 before its function returned.",
        "75": "The agent exited with code 75, which asks to be tried again.",
    }
    raised = by_case(card)["raises"]
    assert raised["outcome"] == "failed"
    assert raised["failure"]["logTail"].startswith('Traceback (most recent call last):\n  File "agent.py", line 7')
    assert log_of(raised) == "asked raises\n"


def test_output_goes_to_the_trial_that_printed_it(api):
    source = """
        import logging, subprocess, sys, threading
        from concurrent.futures import ThreadPoolExecutor

        logging.basicConfig(format="%(message)s")
        pool = ThreadPoolExecutor(1)

        def answer(task):
            print(task)
            pool.submit(print, task).result()
            thread = threading.Thread(target=print, args=[task])
            thread.start()
            thread.join()
            subprocess.run(["echo", task])
            logging.warning(task)
            return task
    """
    results = by_case(api.run(python_eval(api, source, list("abcdefgh"))))
    assert {case: log_of(result) for case, result in results.items()} == {case: f"{case}\n" * 4 for case in results}
    assert {case: log_of(result, "stderr") for case, result in results.items()} == {c: f"{c}\n" for c in results}


@pytest.mark.parametrize(
    ("source", "harness", "cause"),
    [
        ("import missing_sdk", {}, "No module named 'missing_sdk'"),
        ("import missing_sdk", {"setup": ["true"]}, "No module named 'missing_sdk'"),
        ("def reply(task): ...", {}, "has no 'answer'. It defines reply."),
        ("def answer(task, client): ...", {}, "needs `client`"),
        ("def answer(task): ...", {"params": {"tone": "dry"}}, "harness.params would change nothing"),
        ("def answer(task): ...", {"model": "m"}, "harness.model would change nothing"),
        ("import os; os._exit(1)", {}, "ended while it imported agent:answer"),
        ("", {"interpreter": "/no/python"}, "The interpreter /no/python cannot run"),
    ],
)
def test_a_function_that_cannot_be_used_is_one_error_of_the_scorecard(api, source, harness, cause):
    card = api.run(python_eval(api, source, harness=harness))
    assert card["error"]["code"] == "FUNCTION_UNUSABLE"
    assert cause in card["error"]["message"]
    assert {result["outcome"] for result in results_of(card)} <= {"cancelled"}


@pytest.mark.parametrize(
    ("harness", "cause"),
    [
        ({"python": "shop/agent.py:answer"}, "such as shop.agent:answer"),
        ({"command": "true"}, "either 'python' or 'command'"),
        ({"python": None, "command": "true"}, "need 'python'"),
        ({"python": "installed:answer", "replayable": True}, "a replay would find today's code"),
    ],
)
def test_a_harness_that_cannot_work_is_refused(idle_api, harness, cause):
    with pytest.raises(BadRequest, match=cause):
        idle_api.post("/scorecards", python_eval(idle_api, "", harness=harness))


def test_the_local_runtimes_rules_hold(idle_api, settings):
    settings.ALLOW_LOCAL_RUNTIME = False
    reply = idle_api.http.post("/scorecards", json=python_eval(idle_api, "def answer(task): ..."))
    assert reply.status_code == 403


def test_the_agent_has_its_own_variables_and_none_of_the_workers(api, monkeypatch):
    monkeypatch.setenv("EVERDICT_SECRET_KEY", "the worker's")
    source = """
        import os
        def answer(task):
            return [os.environ.get(name) for name in ("REGION", "EVERDICT_SECRET_KEY")]
    """
    assert (
        answer_of(api.only_result(python_eval(api, source, ["a"], harness={"env": {"REGION": "eu"}}))) == '["eu", null]'
    )


def test_a_grader_that_runs_a_command_sees_what_the_agent_wrote(api):
    source = """
        def answer(task):
            with open("out.txt", "a") as file:
                file.write(task)
            return "done"
    """
    graders = [{"id": "command", "config": {"cmd": 'test "$(cat out.txt)" = {{task}}'}}]
    assert endings_of(api.run(python_eval(api, source, graders=graders))) == {"a": "passed", "b": "passed"}


@PLACES
def test_awkward_text_is_stored(api, place):
    source = r"""
        def answer(task):
            text = {"half": "a\ud83d", "nul": "a\0", "long": "x" * 3_000_000, "raises": "\ud83d"}[task]
            print(text)
            if task == "raises":
                raise ValueError(text)
            return text
    """
    card = api.run(python_eval(api, source, ["half", "nul", "long", "raises"], harness=place))
    results = {result["caseId"]: result for result in api.client.items(f"/scorecards/{card['id']}/results")}
    outcomes = {case: result["outcome"] for case, result in results.items()}
    assert outcomes == {"half": "failed", "nul": "failed", "long": "unmeasured", "raises": "failed"}
