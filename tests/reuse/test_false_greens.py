"""A worse agent must not pass on the baseline's replies."""

import signal

from tests.reuse.kit import BROKEN_LOOKUP, Provider, write_project
from tests.support.mock_model import MockModel
from tests.support.services import until

FEW = {"cases": 3}


def test_changes_to_the_agent(project):
    project.record(cases=5)

    refactored = project.gate("def answer(question):\n    return converse(question).strip()")
    assert {"code": refactored.code, "calls": refactored.calls} == {"code": 0, "calls": 1}
    assert refactored.reuse["summary"].startswith("This change touched 0 of 5 cases. 0 paid runs and 1 live check")
    assert refactored.reuse["freeRuns"] == 40

    after_the_last_call = project.gate("def answer(task):\n    return converse(task).replace('word2', 'oops')")
    assert after_the_last_call.code == 1
    assert after_the_last_call.card["gates"][0]["reasons"][0]["caseId"] == "c2"
    assert after_the_last_call.reuse["differences"][0]["diff"] == "- word2\n+ oops"
    assert after_the_last_call.reuse["summary"].endswith("reused (80 model calls).")

    rarely_called = project.gate("TOOLS['spell'] = lambda query: 'found nothing'")
    assert rarely_called.code == 1
    assert list(rarely_called.places) == ["the result of the tool spell"]


def test_changes_to_what_is_asked(project):
    project.record(flags=["--trials", "4"], **FEW)
    worse_model = project.gate("MODEL = 'gpt-4.1-nano'")
    assert worse_model.code == 1
    assert worse_model.reuse["summary"].startswith(
        "Nothing could be reused. The first difference in every case is the model"
    )
    # The provider now does badly with any request, so only recorded replies could pass.
    project.provider.accuracy = 0
    for edit, place in {
        "OPTIONS['temperature'] = 2": "the parameter temperature",
        "DESCRIPTION = 'Loses a word.'": "the tools",
        "HEADERS['OpenAI-Beta'] = 'new'": "the header openai-beta",
    }.items():
        changed = project.gate(edit)
        assert changed.code == 1
        assert changed.places == {place: 3}
        assert changed.reuse["reusedCalls"] == 0


def test_changes_at_the_provider(project):
    project.record(flags=["--trials", "4"], **FEW)
    assert project.gate(key="a-wrong-key-0123456789").code == 3

    project.provider.retired = True
    assert project.gate().code == 3

    project.provider.retired, project.provider.accuracy = False, 0
    redeployed = project.gate(gate={})
    assert redeployed.code == 1
    assert "`gate.reuse: true`" in redeployed.reuse["notes"][0]

    project.provider.version = "gpt-4.1-2027-01-01"
    new_version = project.gate()
    assert new_version.code == 1
    assert new_version.reuse["notes"][0].startswith("Reuse ended, since gpt-4.1 now answers as gpt-4.1-2027-01-01")


def test_a_lucky_baseline_neither_blocks_a_refactoring_nor_hides_a_break(project, api):
    lucky = project.record(**FEW)
    project.provider.accuracy = 0.3
    assert project.gate().code == 0
    assert project.gate(BROKEN_LOOKUP).code == 1
    trend = api.get("/scorecards/trend", dataset="words")
    assert [point["scorecardId"] for point in trend["points"]] == [lucky.card["id"]]


IMPATIENT = """
import socket

def answer(task):
    socket.setdefaulttimeout(0.6 if task == "word2" else None)
    return converse(task)
"""


def test_a_deadline_in_the_agents_own_code(project):
    project.provider.delays = {"word2": 1}
    project.record(**FEW)
    impatient = project.gate(IMPATIENT, concurrency=2)
    assert impatient.code == 1
    assert impatient.card["gates"][0]["reasons"][0]["caseId"] == "c2"


def test_a_trial_that_timed_out_in_the_baseline_gets_no_second_chance(project):
    """Its gain would hide another trial's loss."""
    project.provider.delays = {"word2": 6}
    project.record(flags=["--trials", "2", "--force", "Slow."], timeoutSec=2, **FEW)
    project.provider.delays = {"word2": 0.7}
    results = {result["caseId"]: result for result in project.gate().card["scorecard"]["results"]}
    assert results["c2"]["failure"]["code"] == "TIMEOUT"


TWICE_AND_AT_ONCE = """
from concurrent.futures import ThreadPoolExecutor
ORDER = 1

def answer(task):
    first, second = (ask([{"role": "user", "content": task}])["tool_calls"][0]["id"] for _ in range(2))
    assert first != second
    questions = [[{"role": "user", "content": f"{task} {number}"}] for number in range(3)]
    with ThreadPoolExecutor(3 if ORDER == 1 else 1) as pool:
        list(pool.map(ask, questions[::ORDER]))
    return converse(task)
"""


def test_identical_requests_and_parallel_ones_in_another_order(project):
    project.record(TWICE_AND_AT_ONCE, ["--trials", "2"], harness={"isolate": True}, **FEW)
    reordered = project.gate("ORDER = -1")
    assert {"code": reordered.code, "calls": reordered.calls} == {"code": 0, "calls": 1}
    once_more = project.gate("twice = answer\ndef answer(task):\n    twice(task)\n    return converse(task)")
    assert once_more.places == {"a call that the baseline did not make": 3}


RESPONSES = """
CHAINS = False

def answer(task):
    first = post("/responses", {"model": MODEL, "input": task})
    earlier = {"previous_response_id": first["id"]} if CHAINS else {}
    return post("/responses", {"model": MODEL, "input": f"found {task}"} | earlier)["output"][0]["content"][0]["text"]
"""


def test_a_conversation_that_the_provider_keeps_is_live(project):
    def continued():
        return {request.body.get("previous_response_id") for request in project.model.requests} - {None}

    project.record(RESPONSES, ["--trials", "2"], **FEW)
    starts_to_chain = project.gate("CHAINS = True")
    assert starts_to_chain.code == 0
    assert [result["reuse"]["reusedCalls"] for result in starts_to_chain.card["scorecard"]["results"]] == [0, 0, 0]

    project.record(f"{RESPONSES}\nCHAINS = True", ["--trials", "2", "--no-reuse"], **FEW)
    of_the_baseline, project.provider.accuracy = continued(), 0
    chained = project.gate()
    assert chained.code == 1
    assert chained.reuse["reusedCalls"] == 0
    assert not continued() & of_the_baseline


HELD = """
import time

def answer(task, trial):
    if trial == 2:
        open({held!r}, "w").close()
        while not os.path.exists({go!r}):
            time.sleep(0.02)
    return converse(task).replace("word1", "oops")
"""


def test_a_gate_that_is_killed_and_resumed_still_blocks(shell):
    held, go = shell.folder / "held", shell.folder / "go"
    with MockModel(Provider()) as model:
        shell.run("baseline", "record", write_project(shell.folder, model, **FEW))
        path = write_project(shell.folder, model, HELD.format(held=str(held), go=str(go)), gate={"reuse": True}, **FEW)
        gate = shell.start("run", path)
        until(held.exists, 60)
        gate.send_signal(signal.SIGKILL)
        gate.wait()
        go.touch()
        [decision] = shell.json("resume", "latest", expect=1)["gates"]
    assert [case["caseId"] for case in decision["evidence"]["broken"]] == ["c1"]
    assert decision["evidence"]["reuse"]["freeRuns"] == 24
