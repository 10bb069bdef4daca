"""A trial's trace has exactly its own model calls, wherever in a shared process they are made."""

import pytest

from runners.python_workers import pool
from tests.python_agents.kit import by_case, endings_of, python_eval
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

    def then_move(task):
        ask(task)
        os.chdir(".")

    def answer(task):
        %s(task)
        return task
"""
TASKS = [f"word{number}" for number in range(4)]


def calls_by_case(card):
    steps = {case: steps_in(result["trace"]) for case, result in by_case(card).items()}
    return {case: [step for step in steps[case] if step[0] == "llm_call"] for case in steps}


@pytest.mark.parametrize(
    ("way", "isolate"),
    [("ask", False), ("in_thread", False), ("in_thread", True), ("in_child", True), ("then_die", False)],
)
def test_each_trace_has_its_own_call_once(api, monkeypatch, way, isolate):
    monkeypatch.setattr(pool, "_CORES", 1)
    with MockModel(looks_up) as model:
        harness = {"isolate": isolate, "env": {"OPENAI_BASE_URL": f"{model.origin}/v1"}}
        card = api.run(python_eval(api, AGENT % way, TASKS, harness=harness))
    assert calls_by_case(card) == {task: [("llm_call", 100 + number, 10)] for number, task in enumerate(TASKS)}


HANDING_OVER = """
    import asyncio, json, os, queue, urllib.request

    def ask(task):
        body = json.dumps({"model": "gpt-4.1", "messages": [{"role": "user", "content": task}]}).encode()
        urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()

    state, began, served = {}, set(), set()

    async def serve(take):
        while True:
            task, done = await take()
            await asyncio.to_thread(ask, task)
            done.set_result(None)

    async def by_queue(task, done):
        if not state:
            state["jobs"] = asyncio.Queue()
            state["server"] = asyncio.create_task(serve(state["jobs"].get))
        state["jobs"].put_nowait((task, done))

    async def by_list(task, done):
        async def take():
            while not state["jobs"]:
                await asyncio.sleep(0.01)
            return state["jobs"].pop(0)

        if not state:
            state["jobs"] = []
            state["server"] = asyncio.create_task(serve(take))
        state["jobs"].append((task, done))

    async def by_pool(task, done):
        loop = asyncio.get_running_loop()

        def serve_in_thread():
            while True:
                task, done = state["jobs"].get()
                ask(task)
                loop.call_soon_threadsafe(done.set_result, None)

        if not state:
            state["jobs"] = queue.Queue()
            loop.run_in_executor(None, serve_in_thread)
        state["jobs"].put((task, done))

    async def answer(task, vars):
        # Both trials have begun before either hands its work over, and the first to do so ends last.
        began.add(task)
        open(f"{vars['folder']}/{task}", "w").close()
        while len(os.listdir(vars["folder"])) < 2:
            await asyncio.sleep(0.01)
        is_first, done = not state, asyncio.get_running_loop().create_future()
        await %s(task, done)
        await done
        served.add(task)
        while is_first and served != began:
            await asyncio.sleep(0.01)
        return task
"""


@pytest.mark.parametrize("way", ["by_queue", "by_list", "by_pool"])
def test_a_task_that_calls_the_model_for_other_trials_gives_its_own_none_of_their_calls(
    api, monkeypatch, tmp_path, way
):
    monkeypatch.setattr(pool, "_CORES", 1)
    (folder := tmp_path / "begun").mkdir()
    cases = [{"id": task, "task": task, "expected": task, "vars": {"folder": str(folder)}} for task in TASKS[:2]]
    with MockModel(looks_up) as model:
        harness = {"env": {"OPENAI_BASE_URL": f"{model.origin}/v1"}}
        card = api.run(python_eval(api, HANDING_OVER % way, cases, harness=harness))
    assert calls_by_case(card) == {"word0": [("llm_call", 100, 10)], "word1": [("llm_call", 101, 10)]}


def test_trials_that_share_a_semaphore_still_share_a_process(api, monkeypatch):
    monkeypatch.setattr(pool, "_CORES", 1)
    source = """
        import asyncio
        turns, began = asyncio.Semaphore(), []

        async def answer(task):
            began.append(task)
            async with turns:
                while len(began) < 2:
                    await asyncio.sleep(0.01)
            return task
    """
    assert endings_of(api.run(python_eval(api, source, timeoutSec=20))) == {"a": "passed", "b": "passed"}


def test_trials_that_share_a_background_logger_still_share_a_process(api, monkeypatch):
    monkeypatch.setattr(pool, "_CORES", 1)
    source = """
        import asyncio, contextvars
        entries, logged, loggers = asyncio.Queue(), [], []

        async def log(task):
            logged.append(task)

        async def keep_log():
            while True:
                context, task = await entries.get()
                await asyncio.wait_for(context.run(asyncio.create_task, log(task)), 20)

        async def answer(task):
            if not loggers:
                loggers.append(asyncio.create_task(keep_log()))
            entries.put_nowait((contextvars.copy_context(), task))
            while len(logged) < 2:
                await asyncio.sleep(0.01)
            await asyncio.sleep(0.05)
            return task
    """
    assert endings_of(api.run(python_eval(api, source, timeoutSec=20))) == {"a": "passed", "b": "passed"}


@pytest.mark.parametrize("way", ["then_move", "in_thread"])
def test_the_total_cost_has_the_calls_of_a_try_that_was_discarded(api, way):
    source = AGENT % way
    with MockModel(looks_up) as model:
        harness = {"env": {"OPENAI_BASE_URL": f"{model.origin}/v1"}}
        card = api.run(python_eval(api, source, TASKS[:1], harness=harness, prices={"m": {"input": 1e4, "output": 0}}))
    assert len(model.requests) == 2
    assert card["spent"]["usd"] == 2
