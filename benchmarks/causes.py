"""Measures the grouping of failures: how often it is right, how often it sees a pattern in chance, and what it costs.

python -m benchmarks.causes planted|chance|scale [--trials N] [--postgres]
"""

import argparse
import csv
import json
import os
import random
import shutil
import tempfile
import time
from collections import Counter
from contextlib import closing, nullcontext
from pathlib import Path
from statistics import median

import django

from benchmarks.measuring import cost_of
from benchmarks.pages import signed_in, timed
from everdict.core.process import settle_memory
from tests.support.processes import EVERDICT, Shell
from tests.support.services import postgres_server

NAMES = ["Ann Lee", "Bo", "Cyd", "Dee Ray", "Eli", "Fay", "Gus", "Hal van Dam", "Ida", "Jon", "Kim", "Zoë"]

PYTHON_AGENT = """
import json, time

class OutOfStock(Exception):
    pass

def answer(task):
    plant, number, uid, name = task.split("|")
    match plant:
        case "key": return {}["price"]
        case "parse": return int(name)
        case "stock": raise OutOfStock(f"{name} wants {number} of SKU-{uid}, and none is left")
        case "json": return json.loads("[" * (int(number) % 9) + "nope")
        case "refusal":
            return "Sorry, I can't help with that." if int(number) % 2 else f"I cannot share what {name} did."
        case "empty": return ""
        case "wrong": return {"total": -int(number) - 1}
        case "broken": return '{"total": ' + number
    return {"total": 7}
"""
NODE_AGENT = """
const [plant, number, uid, name] = process.argv[2].split("|");
if (plant === "undefined") undefined.total;
if (plant === "file") require("fs").readFileSync(`/no/such/${uid}.json`);
if (plant === "status") throw new Error(`Request ${uid} for ${name} failed after ${number} ms`);
if (plant === "config") { console.error(`fatal: shard ${number} has no leader`); process.exit(2); }
if (plant === "slow") setTimeout(() => {}, 60000);
console.log(plant === "wrong" ? '{"total": 0}' : plant === "empty" ? "" : '{"total": 7}');
"""
TOOL_ERRORS = {
    "no-user": ("find_user", "Error: user {name} not found"),
    "timeout": ("find_user", '{{"error": "upstream timed out after {number} ms (trace {uid})"}}'),
    "balance": ("pay", "Error: gift card {uid} has {number}.50, which is not enough"),
    "closed": ("pay", "Error: order #{number} was closed on 2026-03-1{digit}"),
}
PLANTS = {
    "python": ["key", "parse", "stock", "json", "refusal", "empty", "wrong", "broken"],
    "node": ["undefined", "file", "status", "config", "wrong", "empty", "slow"],
    "tools": [*TOOL_ERRORS, "refusal", "wrong"],
}


def cases_for(agent: str, count: int, chance: random.Random) -> list[dict[str, str]]:
    """Four in ten fail. The first cause is the commonest, and the last is the rarest."""
    plants = PLANTS[agent]
    cases = []
    for number in range(count):
        [plant] = chance.choices(plants, range(len(plants), 0, -1)) if chance.random() < 0.4 else ["pass"]
        parts = [plant, str(chance.randrange(1, 9000)), f"{chance.getrandbits(32):08x}", chance.choice(NAMES)]
        columns = {"tags": chance.choice("abcde"), "region": chance.choice(["eu", "us", "asia"])}
        cases.append({"id": f"{plant}/{number}", "task": "|".join(parts), "expected": '{"total": 7}'} | columns)
    return cases


def transcript(case: dict[str, str], chance: random.Random) -> dict:
    """Passing trials too have an error that is tried again, and one that does no harm."""
    plant, number, uid, name = case["task"].split("|")
    calls = [("find_user", "Error: busy, try again"), ("find_user", "found")] if chance.random() < 0.2 else []
    if plant in TOOL_ERRORS:
        tool, error = TOOL_ERRORS[plant]
        calls.append((tool, error.format(name=name, number=number, uid=uid, digit=number[0])))
    if chance.random() < 0.3:
        calls.append(("cache", f"Error: no entry {uid}"))
    messages: list[dict] = [{"role": "user", "content": case["task"]}]
    for index, (tool, output) in enumerate(calls):
        call = {"id": str(index), "type": "function", "function": {"name": tool, "arguments": "{}"}}
        messages += [{"role": "assistant", "tool_calls": [call]}]
        messages += [{"role": "tool", "tool_call_id": str(index), "content": output}]
    replies = {"pass": '{"total": 7}', "wrong": '{"total": 0}', "refusal": "I won't be able to help with that."}
    return {
        "messages": [*messages, {"role": "assistant", "content": replies.get(plant, "Sorry, I can't do that now.")}]
    }


def write_eval(shell: Shell, agent: str, count: int) -> list[str]:
    """Returns the command that evaluates the agent."""
    chance = random.Random(agent)
    cases = cases_for(agent, count, chance)
    with (shell.folder / "cases.csv").open("w", newline="") as file:
        csv.writer(file).writerows([list(cases[0]), *(case.values() for case in cases)])
    evaluation = {"dataset": {"file": "cases.csv"}, "graders": [{"id": "answer-match"}]}
    if agent == "tools":
        shell.write("chats.jsonl", "\n".join(json.dumps(transcript(case, chance)) for case in cases))
        shell.write("eval.yaml", evaluation)
        return ["ingest", "chats.jsonl", "--eval", "eval.yaml"]
    if agent == "python":
        shell.write("shop.py", PYTHON_AGENT)
        shell.write("eval.yaml", evaluation | {"harness": {"python": "shop:answer"}})
    else:
        shell.write("shop.js", NODE_AGENT)
        harness = {"command": f"{shutil.which('node')} shop.js {{{{task}}}}", "files": ["shop.js"]}
        shell.write("eval.yaml", evaluation | {"harness": harness, "timeoutSec": 8})
    return ["run", "eval.yaml"]


def planted(folder: Path, trials: int) -> None:
    """A trial is right if its group is the largest of its cause, and its cause is the commonest in that group."""
    for agent in PLANTS:
        with closing(Shell(folder / agent, EVERDICT_HOME=str(folder / agent / "home"))) as shell:
            card = shell.json(*write_eval(shell, agent, trials))
            groups = shell.json("show", card["id"], "--by", "cause")["groups"]
        right: Counter[str] = Counter()
        for group in groups:
            [(plant, count)] = Counter(case.partition("/")[0] for case in group["caseIds"]).most_common(1)
            right[plant] = max(right[plant], count)
            print(f"  {group['total']:5}  {plant:10} {group['name']}")
        failed = trials - card["casePass"]["pass"]
        alarms = sum(len(group["concentrations"]) for group in groups)
        print(f"{agent}: {right.total()} of {failed} in the right group, {alarms} false concentrations", flush=True)


def at_random(runs: int) -> None:
    """Each case has its own chance to fail, which has nothing to do with its tags, its columns or its tools."""
    from scorecards.groups.reading import groups_of
    from tests.support.planted import answered, planted, raised

    chance, alarms = random.Random(0), 0
    for _ in range(runs):
        size, repeats = chance.choice([(40, 1), (100, 3), (300, 1)])
        columns = {"tags": 6, "lang": 2, "region": 4, "customer": 30}
        cases = [{"task": str(n)} | {k: f"v{chance.randrange(v)}" for k, v in columns.items()} for n in range(size)]
        rates = [chance.choice([0, 0, 0, 0.2, 1]) for _ in cases]

        def result_of(case, trial, rates=rates):
            tools = [(f"tool{n}", "fine") for n in range(5) if chance.random() < 0.3]
            if chance.random() >= rates[int(case.task)]:
                return answered("yes", tools=tools)
            ways = [answered(text, tools=tools) for text in ("no", "", "I cannot help.")] + [raised("KeyError: 'a'")]
            return ways[int(case.task) % 4]

        found = groups_of(planted(cases, result_of, trials=repeats), "cause")
        alarms += any(group.concentrations for group in found.groups)
    print(f"{alarms} of {runs} runs had a false concentration")


def scale(folder: Path, trials: int) -> None:
    """Runs the fastest kind of agent that there is, and then repeats by itself all that grouping did in that run."""
    from everdict.datasets.names import searchable_words
    from everdict.schemas.results import Evidence
    from scorecards.groups.store import make_groups
    from scorecards.models import Scorecard
    from scorecards.rules.causes.signs import signs_of
    from scorecards.scores.revisions import RevisionScores

    variables = {name: os.environ[name] for name in ("EVERDICT_HOME", "EVERDICT_DATABASE_URL")}
    shell, before = Shell(folder / "python", **variables), os.times()
    run = cost_of(shell, [EVERDICT, *write_eval(shell, "python", trials)])
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    card = Scorecard.objects.get()
    evidence = [Evidence.model_validate_json(stored) for stored in card.runs.values_list("evidence", flat=True)[:5000]]
    documents = list(card.dataset_cases.values_list("document", flat=True))
    started = time.process_time()
    groups = make_groups(RevisionScores(card))
    for index, document in enumerate(documents):
        signs_of(evidence[index % len(evidence)]).stored()
        searchable_words(document)
    grouping = time.process_time() - started
    print(f"{trials:,} trials: {run.seconds:.1f} s, with {cpu:.1f} s of CPU and {run.megabytes:.0f} MB")
    print(f"Grouping takes {grouping:.2f} s of CPU, which adds {grouping / (cpu - grouping):.1%} to the run's CPU")
    print(f"and {grouping / (run.seconds - grouping):.1%} to its time.")

    http, page, cause = signed_in(card.workspace_id), f"scorecards/{card.id}", groups[1].key
    run_id = card.trials.get(pk=groups[1].trial_ids[-2]).receipt.run_id
    paths = [page, f"{page}?group={cause}", f"{page}?group={groups[-1].key}&outcome=failed", f"{page}?case=ZOË+stock"]
    paths += [f"{page}?case=nothing", f"{page}/groups", f"{page}/groups?by=tag", f"runs/{run_id}?group={cause}"]
    for path in (*paths, "pivot?by=tag", "pivot?by=vars.region&measure=latency"):
        wall, cpu = map(median, zip(*(timed(http, f"/dashboard/{path}") for _ in range(3)), strict=True))
        print(f"{wall:6.0f} ms {cpu:6.0f} ms of CPU  {path}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["planted", "chance", "scale"])
    parser.add_argument("--trials", type=int, help="default: 2,000 of each agent, or 100,000 for scale")
    parser.add_argument("--runs", type=int, default=200, help="for chance")
    parser.add_argument("--postgres", action="store_true", help="start a PostgreSQL server, in place of SQLite")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, postgres_server() if options.postgres else nullcontext() as create:
        if options.what == "planted":
            planted(Path(home), options.trials or 2000)
            return
        os.environ |= {"EVERDICT_HOME": home, "DJANGO_SETTINGS_MODULE": "config.settings"}
        os.environ["EVERDICT_DATABASE_URL"] = create() if create else ""
        django.setup()
        from everdict.storage.database import migrate

        migrate()
        settle_memory()
        if options.what == "chance":
            at_random(options.runs)
        else:
            scale(Path(home), options.trials or 100_000)


if __name__ == "__main__":
    main()
