"""Scores replies with Inspect's scorers. `benchmarks.answers` runs it with a Python that has `inspect-ai[math]`.

It reads a JSON list of rows, and prints each scorer's verdicts as JSON.
"""

import asyncio
import json
import sys
from typing import Any

from inspect_ai import scorer
from inspect_ai.model import ModelName, ModelOutput
from inspect_ai.solver import TaskState


async def verdicts(rows: list[dict[str, Any]]) -> dict[str, list[bool]]:
    scorers = {
        "match()": scorer.match(),
        "match(numeric=True)": scorer.match(numeric=True),
        "match('any')": scorer.match("any"),
        "includes()": scorer.includes(),
        "exact()": scorer.exact(),
        "answer('letter')": scorer.answer("letter"),
        "answer('line')": scorer.answer("line"),
        "math()": scorer.math(),
    }
    found: dict[str, list[bool]] = {name: [] for name in scorers}
    for row in rows:
        output = ModelOutput.from_content("recorded", row["reply"])
        state = TaskState(ModelName("mockllm/model"), row["id"], 1, row["task"], [], output=output)
        for name, score in scorers.items():
            try:
                passed = (await score(state, scorer.Target(row["expected"]))).value == scorer.CORRECT
            except ValueError:
                # math() refuses an expected value that it cannot parse, and so passes nothing.
                passed = False
            found[name].append(passed)
    return found


if __name__ == "__main__":
    print(json.dumps(asyncio.run(verdicts(json.load(sys.stdin)))))
