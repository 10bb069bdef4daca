"""This module rewrites advice that names a command, since a model may have tools and no terminal."""

import re
from typing import Any

from everdict.schemas.gate_decisions import BASELINE_TRIALS

TOOLS = {
    "baseline record": f"run_scorecard with {BASELINE_TRIALS} as `trials` and then set_baseline",
    "baseline set": "set_baseline",
    "cancel": "cancel_scorecard",
    "label": "label_scorecard_runs",
    "results": "list_scorecard_verdicts",
    "resume": "resume_scorecard",
    "retry": "retry_scorecard",
    "run": "run_scorecard",
    "score": "score_scorecard",
}
_COMMAND = re.compile(
    rf"(?:`|(?<=: ))everdict (?P<command>{'|'.join(TOOLS)})\b(?: (?:EVAL|ID)\b)?(?: (?P<id>[0-9a-f]{{20}})\b)?"
    r"(?: FILE)?(?P<force> --force REASON)?(?: --baseline (?P<baseline>\w+))?`?"
)


def in_terms_of_tools(message: str) -> str:
    """Replaces each command that the message advises by its tool.

    Commands that only an operator can run have no tool, and stay as they are.
    """
    return _COMMAND.sub(_tool_call, message)


def _tool_call(found: re.Match[str]) -> str:
    arguments = [
        found["id"] and f" on {found['id']}",
        found["force"] and " with a reason as `force`",
        found["baseline"] and f" with {found['baseline']} as `gate.baseline`",
    ]
    return TOOLS[found["command"]] + "".join(filter(None, arguments))


def rewrite_gate_advice(reply: dict[str, Any]) -> None:
    """Changes a gate's decision, or those of a scorecard, in place. Users' text in the reply stays as it is."""
    outcome = reply.get("outcome", {})
    for decision in reply.get("gates", [reply]):
        for reason in decision["reasons"]:
            if advice := reason.get("advice"):
                reason["advice"] = in_terms_of_tools(advice)
                decision["summary"] = decision["summary"].replace(advice, reason["advice"])
                if "reason" in outcome:
                    outcome["reason"] = outcome["reason"].replace(advice, reason["advice"])
