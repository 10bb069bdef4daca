"""Refusals advise commands. A model has no terminal, so it is told the tool that does the same."""

import re

TOOLS = {
    "baseline record": "run_scorecard and then set_baseline",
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
    """Commands that only an operator can run have no tool, and stay as they are."""
    return _COMMAND.sub(_tool_call, message)


def _tool_call(found: re.Match[str]) -> str:
    arguments = [
        found["id"] and f" on {found['id']}",
        found["force"] and " with a reason as `force`",
        found["baseline"] and f" with {found['baseline']} as `gate.baseline`",
    ]
    return TOOLS[found["command"]] + "".join(filter(None, arguments))
