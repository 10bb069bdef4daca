"""A trial's trace has exactly its own model calls, wherever in a shared process they are made."""

import pytest

from runners.python_workers import pool
from tests.python_agents.kit import by_case, python_eval
from tests.support.mock_model import MockModel
from tests.support.provider import looks_up, steps_in

AGENT = """
    import json, os, subprocess, sys, threading, urllib.request

    def ask(task):
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": task}]}).encode()
        urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()

    def in_thread(task):
        thread = threading.Thread(target=ask, args=[task])
        thread.start()
        thread.join()

    def in_child(task):
        subprocess.run([sys.executable, "-c", f"import agent; agent.ask({task!r})"], env=dict(os.environ), check=True)

    def then_die(task):
        ask(task)
        if task == "word0":
            os._exit(1)

    def answer(task):
        %s(task)
        return task
"""


@pytest.mark.parametrize(
    ("way", "isolate"),
    [("ask", False), ("in_thread", False), ("in_thread", True), ("in_child", True), ("then_die", False)],
)
def test_each_trace_has_its_own_call_once(api, monkeypatch, way, isolate):
    monkeypatch.setattr(pool, "_CORES", 1)
    tasks = [f"word{number}" for number in range(4)]
    with MockModel(looks_up) as model:
        harness = {"isolate": isolate, "env": {"OPENAI_BASE_URL": f"{model.origin}/v1"}}
        results = by_case(api.run(python_eval(api, AGENT % way, tasks, harness=harness)))
    calls = {task: [step for step in steps_in(results[task]["trace"]) if step[0] == "llm_call"] for task in tasks}
    assert calls == {task: [("llm_call", 100 + number, 10)] for number, task in enumerate(tasks)}
