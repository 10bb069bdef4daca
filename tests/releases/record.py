"""Records the archives that `test_stored_data.py` opens: python -m tests.releases.record VIRTUAL_ENVIRONMENT

The virtual environment holds the release. Record once for each release, and never again.
"""

import json
import sys
from contextlib import closing
from pathlib import Path

import psutil

from tests.releases import stored
from tests.support import processes, services
from tests.support.mock_model import MockModel, a_judge, failing

CASES = """id,question,answer,tags,reply
sum,What is 2 + 2?,4,maths,4
product,What is 6 times 7?,42,maths,The product is 42
capital,Which city is the capital of Japan?,Tokyo,places,Answer: Tokyo
river,Which river runs through Cairo?,Nile,places,<answer>Nile</answer>
colour,Which colour do blue and yellow make?,green,art,purple
greeting,Say hello in Korean.,안녕하세요,words,안녕하세요
"""
AGENT = """if [ "$1" = "$(cat broken)" ]; then echo wrong; exit; fi
if [ "$MODE" = made-up-pause ] && [ "$1" = river ]; then sleep 600; fi
echo "$2"
"""
HARNESS = {"command": "sh agent.sh {{case_id}} {{vars.reply}}", "files": ["agent.sh", "broken"]}
EVAL = {"dataset": {"file": "cases.csv"}, "harness": HARNESS, "graders": [{"id": "answer-match"}, {"id": "latency"}]}
TRANSCRIPT = [
    {"role": "user", "content": "What is 2 + 2?"},
    {
        "role": "assistant",
        "tool_calls": [{"id": "1", "type": "function", "function": {"name": "add", "arguments": "{}"}}],
    },
    {"role": "tool", "tool_call_id": "1", "content": "4"},
    {"role": "assistant", "content": "4"},
]


def gated(shell):
    shell.write("eval.yaml", EVAL)
    shell.run("baseline", "record", "eval.yaml")
    baseline = shell.json("list")["items"][0]["id"]
    shell.write("broken", "sum")
    blocked = shell.json("run", "eval.yaml", "--baseline", "latest", expect=1)["id"]
    shell.run("override", blocked, "--reason", "The sum is fixed in the next change.")
    shell.write("broken", "none")
    return {"baseline": baseline, "blocked": blocked}


def judged(shell):
    with MockModel(failing("purple")) as model:
        shell.write("judged.yaml", EVAL | {"graders": [], "judges": [a_judge(model)]})
        card = shell.json("run", "judged.yaml")["id"]
        model.say(failing("purple", "Tokyo"))
        shell.run("score", card, "--judge", "right")
    shell.write("labels.csv", "case,label,note\nsum,pass,\ncapital,pass,The judge is wrong\ncolour,fail,\n")
    shell.run("label", card, "labels.csv")
    return card


def ingested(shell):
    shell.write("chat.json", json.dumps({"messages": TRANSCRIPT}))
    graders = [{"id": "answer-match"}, {"id": "trace-check", "config": {"used": ["add"]}}]
    shell.write(
        "ingest.yaml", {"dataset": {"cases": [{"task": "What is 2 + 2?", "expected": "4"}]}, "graders": graders}
    )
    return shell.json("ingest", "chat.json", "--eval", "ingest.yaml")["id"]


def killed(shell):
    harness = HARNESS | {"id": "paused", "env": {"MODE": {"secretRef": "MODE"}}}
    shell.write("paused.yaml", EVAL | {"harness": harness, "concurrency": 1})
    before = shell.json("list")["items"][0]["id"]
    running = shell.start("run", "paused.yaml", MODE="made-up-pause")
    services.until(lambda: shell.json("list")["items"][0]["id"] != before, timeout=120)
    card = shell.json("list")["items"][0]["id"]
    services.until(lambda: len(shell.results(card)) == 3, timeout=120)
    agents = psutil.Process(running.pid).children(recursive=True)
    running.kill()
    running.wait()
    for agent in agents:
        agent.kill()
    running.log.unlink()
    return card


def record(shell, python, archive):
    shell.write("cases.csv", CASES)
    shell.write("agent.sh", AGENT)
    shell.write("broken", "none")
    ids = gated(shell) | {"judged": judged(shell), "ingested": ingested(shell), "killed": killed(shell)}
    paths = ["/baselines", "/workspace/audit/gates", f"/scorecards/{ids['judged']}/labels"]
    paths += [f"/scorecards/{ids['judged']}/results?revision=1", f"/scorecards/{ids['killed']}/results"]
    for name in ("baseline", "blocked", "judged", "ingested"):
        paths += [f"/scorecards/{ids[name]}", f"/scorecards/{ids[name]}/results"]
    for result in shell.results(ids["judged"]):
        paths.append(f"/runs/{result['runId']}/judgments")
    shell.write("release.json", json.dumps({"ids": ids, "replies": stored.read(shell, paths, python)}, indent=1))
    stored.pack(shell, archive)


def main(environment):
    processes.EVERDICT = str(environment / "bin/everdict")
    with services.postgres_server() as create_database:
        for database, variables in {"sqlite": {}, "postgres": {"EVERDICT_DATABASE_URL": create_database()}}.items():
            folder = services.SCRATCH / f"project-{database}"
            with closing(processes.Shell(folder, LOGNAME="maintainer", **variables)) as shell:
                version = shell.run("--version").stdout.split()[-1]
                record(shell, environment / "bin/python", stored.archive_of(version, database))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
