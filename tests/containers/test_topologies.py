import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from everdict.core.ids import new_id
from everdict.models.installation import installation_id
from everdict.schemas.results import Evidence
from everdict.schemas.trace import final_answer
from runners.harnesses.service.harness import ServiceHarness
from scorecards.models import Scorecard
from scorecards.placement import orphans
from scorecards.queue.claims import Claim
from scorecards.trials.attempt import Attempt
from scorecards.trials.context import TrialContext
from tests.support import two_services
from tests.support.evals import an_eval
from tests.support.services import until
from tests.support.testbed import BUSYBOX, PYTHON, call

pytestmark = pytest.mark.containers

PROGRAM = Path(two_services.__file__).read_text()
AGENT = {"name": "agent", "image": PYTHON, "command": "python3 two.py agent", "port": 8000, "needs": ["store"]}
STORE = {"name": "store", "image": PYTHON, "command": "python3 two.py store", "port": 7000}
FIRST_VISIT = {"id": "answer-match", "config": {"mode": "contains"}}


def two(api, rows, *, agent=AGENT, store=STORE, **options):
    rows = [{"id": f"c{number}", "task": "visit", "expected": "visit 1"} | row for number, row in enumerate(rows)]
    files = [api.upload("two.py", PROGRAM.encode())] if api else ["two.py"]
    harness = {"kind": "service", "files": files, "services": [agent, store]}
    return an_eval(rows=rows, graders=[FIRST_VISIT], **{"retries": 0} | options) | {"harness": harness}


def on_docker(scorecard_id):
    named = f"--filter=name=everdict-{scorecard_id}"
    return call("docker", "ps", "-aq", named).split() + call("docker", "network", "ls", "-q", named).split()


def answer(result):
    return [event["text"] for event in result["trace"] if event["kind"] == "message"][-1]


def test_fifty_cases_share_one_start_up(tidy_api, kind):
    tidy_api.put("/secrets/KEY", {"value": "made-up-key"})
    agent = AGENT | {"env": {"KEY": {"secretRef": "KEY"}}}
    rows = [{}] * 50 + [{"task": "hang", "timeoutSec": 0.5}, {"task": "released", "expected": "True"}]
    store = STORE | {"readiness": {"path": "/health"}}
    card = tidy_api.run(two(tidy_api, rows, agent=agent, store=store, runtime=kind, concurrency=8))
    *results, hung, released = card["scorecard"]["results"]
    assert [result["verdict"] for result in results] == [True] * 50
    # Each answer names the start of both services, and ends with the key.
    [only] = {answer(result) for result in results}
    assert only.endswith(" ***")
    assert hung["failure"]["code"] == "TIMEOUT"
    assert released["verdict"] is True
    execution = results[0]["execution"]
    assert execution["driver"] == kind
    assert execution["services"]["store"].startswith(f"{PYTHON}@sha256:")
    orphans.clear_after(Scorecard.objects.get())
    assert on_docker(card["id"]) == []


def test_workers_that_race_start_each_service_once(idle_api, kind):
    idle_api.put("/secrets/KEY", {"value": "made-up-key"})
    idle_api.post(
        "/scorecards", two(idle_api, [{}], agent=AGENT | {"env": {"KEY": {"secretRef": "KEY"}}}, runtime=kind)
    )
    card, together = Scorecard.objects.select_related("harness", "dataset").get(), threading.Barrier(3)
    case = json.dumps({"id": "c", "task": "visit", "expected": "visit 1"})

    def work(context):
        together.wait()
        return Attempt(context, Claim(1, new_id(32), "c", 0, case_document=case), lambda claim: True).run()

    try:
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(work, [TrialContext(card) for _ in range(3)]))
        assert [result.outcome for result in results] == ["passed"] * 3, [result.failure for result in results]
        assert len({final_answer(Evidence.model_validate_json(result.evidence).trace) for result in results}) == 1
        orphans.clear_after(card)
        label = f"everdict.installation={installation_id()}"
        if kind == "docker":
            settings = call("docker", "inspect", *call("docker", "ps", "-q", f"--filter=label={label}").split())
        else:
            settings = call("kubectl", "get", "jobs,pods", "-ojson", f"--selector={label}")
        assert "-store-" in settings
        assert "made-up-key" not in settings
    finally:
        idle_api.post(f"/scorecards/{card.id}/cancel")
        orphans.clear_after(card)
    assert on_docker(card.id) == []


def test_a_service_that_goes_down_is_an_error_and_is_started_again(api):
    card = api.run(two(api, [{}, {"task": "crash"}, {}], concurrency=1))
    before, crashed, after = card["scorecard"]["results"]
    assert crashed["outcome"] == "error"
    assert crashed["failure"]["code"] == "SANDBOX_DIED"
    assert "store" in crashed["failure"]["message"]
    assert "out of order" in crashed["failure"]["logTail"]
    assert after["verdict"] is True
    assert answer(after) != answer(before)
    orphans.clear_after(Scorecard.objects.get())
    assert on_docker(card["id"]) == []


def kill_the_store(kind, scorecard_id):
    name = f"everdict-{scorecard_id}-store"
    if kind == "docker":
        return call("docker", "kill", *call("docker", "ps", "-q", f"--filter=name={name}").split())
    [pod] = [found for found in call("kubectl", "get", "pods", "-oname").split() if name in found]
    return call("kubectl", "delete", pod, "--grace-period=1")


def test_a_container_that_is_killed_is_replaced_at_once_and_the_log_says_so(api, kind, monkeypatch, caplog):
    run, killed = ServiceHarness.run, []

    def kill_the_store_once(harness, job, **options):
        if not killed:
            killed.append(kill_the_store(kind, harness.context.scorecard_id))
        return run(harness, job, **options)

    monkeypatch.setattr(ServiceHarness, "run", kill_the_store_once)
    # The test would give up long before a wait for this timeout ended.
    store = STORE | {"readiness": {"timeoutMs": 300_000}}
    card = api.run(two(api, [{}], store=store, retries=1, runtime=kind))
    orphans.clear_after(Scorecard.objects.get())
    assert card["scorecard"]["results"][0]["verdict"] is True
    assert "The service store went down. Its container has stopped. Trials wait" in caplog.text


@pytest.mark.parametrize(
    ("store", "message"),
    [
        ({"command": "python3 missing.py"}, "store exited with code 2"),
        ({"command": "sleep 60", "readiness": {"timeoutMs": 300}}, "nothing listens on port 7000"),
    ],
)
def test_a_service_that_cannot_start_is_the_error_of_every_case(api, store, message):
    card = api.run(two(api, [{}] * 20, store=STORE | store))
    assert [message in result["failure"]["message"] for result in card["scorecard"]["results"]] == [True] * 20
    orphans.clear_after(Scorecard.objects.get())
    assert on_docker(card["id"]) == []


def test_an_image_with_no_bash_runs_its_own_command(api):
    image = f"everdict-pages:{new_id(16)}"
    dockerfile = f'FROM {BUSYBOX}\nRUN echo word0 >/word0\nCMD ["httpd", "-f", "-p", "80"]'
    call("docker", "build", "--tag", image, "-", stdin=dockerfile)
    harness = {"kind": "service", "services": [{"name": "pages", "image": image, "port": 80}]}
    graders = [{"id": "command", "config": {"cmd": "test {{answer}} = {{expected}}"}}]
    try:
        harness["frontDoor"] = {"submit": "GET /{task}"}
        assert api.only_result(an_eval(rows=1, graders=graders) | {"harness": harness})["verdict"] is True
    finally:
        orphans.clear_after(Scorecard.objects.get())
        call("docker", "rmi", "--force", image)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_nothing_is_left_of_a_command_that_was_stopped(shell, how):
    shell.write("two.py", PROGRAM)
    shell.write("eval.yaml", two(None, [{}, {"task": "hang"}], concurrency=1))
    process = shell.start("run", "eval.yaml")
    scorecard_id = until(lambda: "Running scorecard" in (log := process.log.read_text()) and log.split()[2], 60)
    until(lambda: len(on_docker(scorecard_id)) == 3, 60, every=0.2)
    process.send_signal(how)
    process.wait(60)
    if how == signal.SIGKILL:
        assert on_docker(scorecard_id)
        shell.write("next.yaml", an_eval(rows=1, harness={"image": BUSYBOX}))
        shell.run("run", "next.yaml")
    assert on_docker(scorecard_id) == []
