"""A stand-in for your agent. Any function works, sync or async, that takes the task and returns the answer.

Call a model here with your usual library, and everdict records each call with its tools, tokens and cost.
"""

import operator
import re

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def answer(task: str) -> str:
    found = re.search(r"(\d+) ([-+*/]) (\d+)", task)
    if found is None:
        return "I do not know."
    return f"Answer: {OPERATIONS[found[2]](int(found[1]), int(found[3]))}"
