import json

import pytest

from tests.python_agents.kit import answer_of, endings_of, python_eval, results_of


def answers(api, source, tasks=("a",), **options):
    return [answer_of(result) for result in results_of(api.run(python_eval(api, source, tasks, **options)))]


@pytest.mark.parametrize(
    "source",
    [
        "import functools, random\n@functools.lru_cache\ndef answer(task): return random.random()",
        "import random\nown = random.Random()\ndef answer(task): return own.random()",
        "import random\nCHOSEN = random.random()\ndef answer(task): return CHOSEN",
        "import uuid\nSESSION = uuid.uuid4()\ndef answer(task): return SESSION",
        "import tempfile\nSTORE = tempfile.TemporaryDirectory()\ndef answer(task): return STORE.name",
        "import os\ndef answer(task): return os.readlink('/proc/self/cwd')",
        "def answer(task): return __file__",
    ],
    ids=["lru_cache", "own generator", "drawn at import", "id", "temporary folder", "folder", "module's folder"],
)
def test_each_trial_of_a_case_is_a_draw_of_its_own(api, source):
    assert len(set(answers(api, source, trials=4, concurrency=2))) == 4


def test_no_trial_sees_the_history_or_the_store_that_another_of_its_case_left(api):
    source = """
        history, stock = [], {"a": 1, "b": 1, "c": 1}

        async def answer(task):
            history.append(task)
            stock[task] -= 1
            return task if history.count(task) == 1 and stock[task] == 0 else "seen before"
    """
    card = api.run(python_eval(api, source, ["a", "b", "c"], trials=20, concurrency=4))
    assert {result["outcome"] for result in results_of(card)} == {"passed"}


COUNTING = """
    import os
    with open(os.environ["IMPORTS"], "a") as file:
        file.write("x")

    def answer(task):
        return os.getpid()
"""


@pytest.mark.parametrize(("isolate", "processes"), [(False, 1), (True, 6)])
def test_the_module_is_imported_once_whether_or_not_trials_share_a_process(api, tmp_path, isolate, processes):
    harness = {"isolate": isolate, "env": {"IMPORTS": str(tmp_path / "imports")}}
    assert len(set(answers(api, COUNTING, list("abcdef"), harness=harness, concurrency=1))) == processes
    assert (tmp_path / "imports").read_text() == "x"


@pytest.mark.parametrize("place", [{}, {"setup": ["true"]}], ids=["worker", "sandbox"])
def test_a_conversation_keeps_one_process_to_itself(api, place):
    source = """
        heard = []
        def answer(task):
            heard.append(task)
            return heard
    """
    cases = [{"id": name, "task": name, "turns": ["more", "last"], "expected": "x"} for name in "ab"]
    heard = [json.loads(text) for text in answers(api, source, cases, harness=place, concurrency=1)]
    assert heard == [["a", "more", "last"], ["b", "more", "last"]]


def test_a_gate_confirms_each_suspect_in_a_fresh_process(api, tmp_path):
    source = """
        import os
        def answer(task):
            with open(os.environ["CALLS"], "a") as file:
                file.write(f"{os.getpid()}\\n")
            return "wrong" if task in "%s" else task
    """
    calls, tasks = tmp_path / "calls", list("abcd")
    harness = {"env": {"CALLS": str(calls)}}
    baseline = api.run(python_eval(api, source % "", tasks, harness=harness, trials=8))
    calls.unlink()
    card = api.run(python_eval(api, source % "ab", tasks, harness=harness, gate={"baseline": baseline["id"]}))
    assert endings_of(card) == {"a": "failed", "b": "failed", "c": "passed", "d": "passed"}
    assert api.client.wait(card["id"]) and api.client.scorecard(card["id"]).decision.decision == "block"
    confirming = calls.read_text().split()[len(tasks) :]
    assert len(set(confirming)) == len(confirming) > 0
