"""A team's repository for `month.py`: a noisy agent, its cases, and the changes that pull requests make to them."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import yaml

AGENT = """\
import json, random, sys

task = sys.argv[1]
with open("skills.json") as file:
    skills = json.load(file)
left, right = (int(word) for word in task.split() if word.isdigit())
answer = left + right if random.random() < skills["rates"][f"{left}+{right}"] else -1
usd = skills["usd"] * (1 + left % 5) * random.lognormvariate(0, skills["usd_spread"])
call = {"kind": "llm_call", "cost": {"usd": usd}}
with open("everdict-trace.json", "w") as file:
    json.dump([call, {"kind": "message", "role": "assistant", "text": str(answer)}], file)
"""
TAGS = ("billing", "search", "shipping", "accounts")
LOST_TAG = "refunds"
NOISY_RATES = (1, 1, 1, 1, 0.95, 0.9, 0.8, 0.7, 0.5, 0.3, 0.1)


@dataclass
class Project:
    """Each case is a sum, which the agent gets right with that case's own chance."""

    rng: random.Random
    rates: tuple[float, ...] = NOISY_RATES
    usd: float = 0.01
    usd_spread: float = 0.5
    cases: list[dict[str, Any]] = field(default_factory=list)
    graders: list[dict[str, Any]] = field(default_factory=lambda: [{"id": "answer-match"}])

    def files(self) -> dict[str, str]:
        rates = {case["id"]: case["rate"] for case in self.cases}
        rows = ({name: case[name] for name in ("id", "task", "expected", "tags")} for case in self.cases)
        harness = {"command": "python3 -S agent.py {{task}}", "files": ["agent.py", "skills.json"]}
        document = {"dataset": {"file": "cases.jsonl"}, "harness": harness | {"trace": {"kind": "file"}}}
        return {
            "agent.py": AGENT,
            "skills.json": json.dumps({"rates": rates, "usd": self.usd, "usd_spread": self.usd_spread}),
            "cases.jsonl": "".join(f"{json.dumps(row)}\n" for row in rows),
            "eval.yaml": yaml.safe_dump(document | {"graders": self.graders}),
        }

    def add(self, count: int, tag: str | None = None, rate: float | None = None, wrong_by: int = 0) -> None:
        for _ in range(count):
            left, right = len(self.cases) + 1, self.rng.randrange(10, 100)
            case = {"id": f"{left}+{right}", "task": f"Add {left} and {right}", "sum": left + right}
            case |= {"expected": str(left + right + wrong_by), "tags": [tag or self.rng.choice(TAGS)]}
            self.cases.append(case | {"rate": self.rng.choice(self.rates) if rate is None else rate})

    def others(self) -> list[dict[str, Any]]:
        return [case for case in self.cases if case["tags"] != [LOST_TAG]]


def add_cases(project: Project) -> None:
    project.add(project.rng.randint(1, 4))


def fix_an_expected_answer(project: Project) -> None:
    case = next(case for case in project.cases if case["expected"] != str(case["sum"]))
    case["expected"] = str(case["sum"])


def reword_a_task(project: Project) -> None:
    project.rng.choice(project.others())["task"] += " please"


def retag_cases(project: Project) -> None:
    for case in project.rng.sample(project.others(), 3):
        case["tags"] = [project.rng.choice([tag for tag in TAGS if [tag] != case["tags"]])]


def change_a_grader(project: Project) -> None:
    project.graders[0] = {"id": "answer-match", "config": {"mode": "number"}}


def add_a_grader(project: Project) -> None:
    project.graders.append({"id": "latency"})


def improve_the_agent(project: Project) -> None:
    for case in sorted(project.others(), key=lambda case: case["rate"])[:2]:
        case["rate"] = min(case["rate"] + 0.5, 1)


def break_a_case(project: Project) -> None:
    """Like the other two regressions, it comes with an edit to the dataset."""
    next(case for case in project.cases if case["rate"] == 1 and case["expected"] == str(case["sum"]))["rate"] = 0
    add_cases(project)


def lose_a_tag(project: Project) -> None:
    for case in project.cases:
        if case["tags"] == [LOST_TAG]:
            case["rate"] = 0
    retag_cases(project)


def double_the_cost(project: Project) -> None:
    project.usd *= 2
    add_cases(project)


Change = Callable[[Project], None]
REGRESSIONS: tuple[Change, ...] = (break_a_case, lose_a_tag, double_the_cost)
