"""Public benchmarks with known answers, run embedded and through a server with two workers."""

import csv
import json
from collections import defaultdict

import pytest

from tests.support.processes import NO_JUDGES

pytestmark = pytest.mark.slow

SYSTEMS = {"6b_finetuning": 146, "6b_verification": 266, "175b_finetuning": 225, "175b_verification": 371}
# One process for all of them, since starting one takes as long as running it.
RUN_EACH = """
import json, pathlib
from everdict.cli.process import open_client
from everdict.client import load_eval
with open_client(workers=True) as client:
    for path in sorted(pathlib.Path().glob("system-*.yaml")):
        card = client.submit(load_eval(path)).id
        client.wait(card)
        print(json.dumps(client.scorecard(card, inline=0).trial_summary.pass_hat_k))
"""


@pytest.fixture(scope="module")
def fleet_user(start_fleet, tmp_path_factory):
    with start_fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        fleet.add_worker(NO_JUDGES, "--concurrency", 4)
        fleet.add_worker(NO_JUDGES, "--concurrency", 4)
        yield fleet.user


@pytest.fixture(params=["embedded", "fleet"])
def user(request, real_data):
    return request.getfixturevalue("shell" if request.param == "embedded" else "fleet_user")


def test_humaneval(user, real_data):
    program = "{{task}}{{answer}}\n\n{{vars.test}}\n\ncheck({{vars.entry_point}})\n"
    for body, passed in [("{{vars.canonical_solution}}", 164), ("'    pass'", 0)]:
        document = {
            "dataset": {"file": str(real_data / "humaneval/HumanEval.jsonl.gz"), "fields": {"id": "task_id"}},
            "harness": {"command": f"printf %s {body}"},
            "graders": [{"id": "tests-pass", "config": {"cmd": "python3 -S check.py", "files": {"check.py": program}}}],
            "concurrency": 8,
        }
        assert user.json("run", user.write("eval.yaml", document))["casePass"] == {"pass": passed, "total": 164}


def test_gsm8k(user, real_data):
    rows = [json.loads(line) for line in (real_data / "gsm8k/example_model_solutions.jsonl").read_text().splitlines()]
    cases = [
        {
            "id": f"{system}/{number}",
            "question": row["question"],
            "answer": row["ground_truth"],
            "reply": row[system]["solution"],
        }
        for system in SYSTEMS
        for number, row in enumerate(rows)
    ]
    user.write("cases.json", json.dumps(cases))
    document = {
        "dataset": {"file": "cases.json"},
        "harness": {"command": "printf %s {{vars.reply}}"},
        "graders": [{"id": "answer-match", "config": {"mode": "number", "extract": "A: (.+)"}}],
        "concurrency": 8,
    }
    card = user.json("run", user.write("eval.yaml", document))
    assert card["casePass"] == {"pass": sum(SYSTEMS.values()), "total": 2640}
    labels = [row[system]["is_correct"] for system in SYSTEMS for row in rows]
    assert [result["verdict"] for result in user.results(card["id"])] == labels


def test_bcbench(user, real_data):
    def table(name):
        return csv.DictReader((real_data / "trials" / name).read_text().splitlines())

    recorded = defaultdict(lambda: defaultdict(dict))
    for row in table("bcbench_bug_fix.csv"):
        recorded[row["system"]][row["case"]][int(row["trial"])] = row["pass"]
    published = {(row["system"], row["metric"]): float(row["published"]) for row in table("published.csv")}
    assert len(recorded) == 17
    # The statistics are the same code wherever the trials ran, and a fleet's trials cost several times as much.
    systems = list(recorded)[:3] if "EVERDICT_URL" in user.env else list(recorded)
    for number, system in enumerate(systems):
        cases = recorded[system]
        rows = [
            {"id": case, "task": " ".join(trials[n] for n in range(5)), "expected": 1} for case, trials in cases.items()
        ]
        document = {
            "dataset": {"cases": rows},
            "harness": {"command": "t={{task}}; set -- $t; shift {{trial}}; echo $1"},
            "graders": [{"id": "answer-match"}],
            "trials": 5,
            "concurrency": 8,
        }
        user.write(f"system-{number:02}.yaml", document)
    done = user.python(RUN_EACH)
    assert done.returncode == 0, done.stderr
    for system, pass_hat in zip(systems, map(json.loads, done.stdout.splitlines()), strict=True):
        assert [pass_hat[0], pass_hat[4]] == pytest.approx(
            [published[system, f"pass^{k}"] for k in (1, 5)], abs=0.00051
        )
