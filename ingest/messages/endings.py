"""This module finds why a model stopped and what that means for the trial, for live endpoints and traces alike."""

from typing import NamedTuple

from ingest.values import Json, mapping_in

BROKEN_STREAM = "broken_stream"
_KEYS = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")
# LangChain keeps the reason under these.
_HOLDERS = ("response_metadata", "generation_info")
KEYS_OF_STOP = frozenset((*_KEYS, *_HOLDERS, "status"))


class BadEnding(NamedTuple):
    code: str
    message: str


_CUT_OFF = BadEnding("AGENT_EXITED", "The reply was cut off at the model's limit on tokens.")
_FILTERED = BadEnding("AGENT_EXITED", "The reply was stopped by the provider's content filter.")
_UNUSABLE = BadEnding("AGENT_EXITED", "The provider stopped the reply because the model's output was not valid.")
_FAILED = BadEnding("UPSTREAM_ERROR", "The provider reports an error in place of a whole reply.")
_NOT_ENDED = BadEnding("UPSTREAM_ERROR", "The model's reply had not ended.")
_REASONS = {
    _CUT_OFF: """length max_tokens max_output_tokens model_length model_context_window_exceeded incomplete max_messages
        reasoning_deadline_exceeded""",
    _FILTERED: """content_filter content_filtered refusal guardrail_intervened safety recitation blocklist spii
        prohibited_content image_safety""",
    _UNUSABLE: "malformed_function_call unexpected_tool_call malformed_tool_use schema_enforcement_failed",
    _FAILED: "error failed server_timeout",
    _NOT_ENDED: f"{BROKEN_STREAM} in_progress queued cancelled steered pause_turn",
}
_ENDINGS = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons.split()}
_FOR_TOOLS = {"tool_calls", "tool_call", "tool_use", "function_call"}


def bad_ending(stop: str | None) -> BadEnding | None:
    return _ENDINGS.get(_plain(stop)) if stop else None


def stopped_for_tools(stop: str | None) -> bool:
    return stop is not None and _plain(stop) in _FOR_TOOLS


def stop_in(holder: Json) -> str | None:
    """Takes a reply, one of its choices or a message."""
    for key in _KEYS:
        if reason := holder.get(key):
            return str(reason)
    if holder.get("object") == "response" or "incomplete_details" in holder:
        return _stop_of_response(holder)
    if holder.get("status") == "incomplete":
        return "incomplete"
    for key in _HOLDERS:
        if key in holder and (reason := stop_in(mapping_in(holder[key]))):
            return reason
    return None


def _stop_of_response(response: Json) -> str | None:
    if response.get("error"):
        return "error"
    reason = mapping_in(response.get("incomplete_details")).get("reason")
    return reason if bad_ending(reason) else response.get("status")


def _plain(stop: str) -> str:
    """Vercel writes `content-filter`, and Google's client writes `FinishReason.MAX_TOKENS`."""
    return stop.rpartition(".")[2].lower().replace("-", "_")
