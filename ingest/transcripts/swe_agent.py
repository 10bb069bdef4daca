"""This module reads the trajectories of SWE-agent (`.traj`) and mini-swe-agent (`.traj.json`)."""

import re
from collections.abc import Iterator

from everdict.core.text import as_text
from ingest.drafts import Draft, reconcile
from ingest.messages.shapes import Call, Result, Turn
from ingest.messages.turns import turns_in
from ingest.records import Records
from ingest.values import Json, amount, count, first, mapping_in

_COMMAND_BLOCK = re.compile(r"```(?:bash|mswea_bash_command)\s*\n(.*?)\n```", re.DOTALL)
_NOT_THE_AGENTS_FAULT = re.compile(r"exit_api|exit_environment_error|APIError|APIConnectionError|RateLimit|RetryError")


def matches(record: Json) -> bool:
    return _is_mini(record) or (type(record.get("trajectory")) is list and bool(record.keys() & {"history", "info"}))


def read(records: Records) -> Iterator[Draft]:
    for record in records:
        draft = Draft("swe-agent", str(records), caseId=record.get("instance_id"))
        _add_history(draft, record)
        _add_steps_beyond_history(draft, record.get("trajectory") or [])
        if len(record.get("attempts") or ()) > 1:
            draft.unread("The run made several attempts, and only the chosen one is read.")
        _add_ending(draft, mapping_in(record.get("info")))
        yield draft


def _is_mini(record: Json) -> bool:
    return str(record.get("trajectory_format")).startswith("mini-swe-agent")


def _add_history(draft: Draft, record: Json) -> None:
    waiting: list[Call] = []
    for number, message in enumerate(first(record, "history", "messages") or ()):
        if message.get("is_demo") or message.get("role") == "exit":
            continue
        turns = turns_in(message, "assistant")
        if not turns:
            raise ValueError(f"message {number + 1} has no role")
        if turns[-1].role == "assistant":
            draft.add("llm_call", model=message.get("model"))
            if not any(turn.calls for turn in turns):
                turns[-1].calls = _calls_in_text(message, turns[-1].text, number, mini=_is_mini(record))
            waiting = [call for turn in turns for call in turn.calls]
        elif waiting:
            # Without function calling, the output of a command comes back as a message of the user.
            output = turns[0].results[0].output if turns[0].results else turns[0].text
            turns = [Turn("tool", results=[Result(waiting.pop(0).id, True, output)])]
        for turn in turns:
            draft.say(turn)


def _calls_in_text(message: Json, text: str, number: int, *, mini: bool) -> list[Call]:
    if not mini:
        return [_call_of(message["action"], f"step-{number}")] if (message.get("action") or "").strip() else []
    # The only tool of mini-swe-agent is the shell.
    actions = mapping_in(message.get("extra")).get("actions")
    if actions is None:
        actions = [{"command": command} for command in _COMMAND_BLOCK.findall(text)]
    return [Call(f"step-{number}-{index}", "bash", action) for index, action in enumerate(actions)]


def _call_of(action: str, call_id: str) -> Call:
    """An action is a line for the shell, in which SWE-agent's tools are commands."""
    return Call(call_id, action.split(maxsplit=1)[0], {"command": action})


def _add_steps_beyond_history(draft: Draft, steps: list[Json]) -> None:
    """Published trajectories often leave the history out."""
    actions = [step for step in steps if (step.get("action") or "").strip()]
    known = sum(event["kind"] == "tool_call" for event in draft.events)
    for number, step in enumerate(actions[known:], known):
        call = _call_of(step["action"], f"action-{number}")
        result = Result(call.id, True, step.get("observation"))
        draft.add("llm_call")
        draft.say(Turn("assistant", step.get("thought") or "", [call], [result]))


def _add_ending(draft: Draft, info: Json) -> None:
    stats = mapping_in(info.get("model_stats"))
    totals = {
        "inputTokens": count(stats.get("tokens_sent")),
        "outputTokens": count(stats.get("tokens_received")),
        # The cost is 0 for a model whose price is not known.
        "usd": amount(stats.get("instance_cost")) or None,
    }
    reconcile(draft.calls(), totals)
    if info.get("submission"):
        draft.answer(as_text(info["submission"]))
    status = as_text(info.get("exit_status") or "")
    if not status:
        draft.stop_short("The trajectory has no exit status.", "The end of the run is missing.")
    elif status.lower() != "submitted":
        code = "UPSTREAM_ERROR" if _NOT_THE_AGENTS_FAULT.search(status) else "AGENT_EXITED"
        draft.fail(code, f"The agent ended with the status {status!r}.")
