"""The errors here are as Claude Code 2.1 and Codex 0.177 print them."""

import pytest

from tests.ingest import kit
from tests.ingest.samples import ALL, CLAUDE_RESULT, claude

FAILED, NOT_RETRIED = "AGENT_EXITED", "HARNESS_RUN_FAILED"


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("Codex ran out of room in the model's context window. Start a new thread.", FAILED),
        ("Incomplete response returned, reason: max_output_tokens", FAILED),
        ("Invalid prompt: your prompt was flagged as potentially violating our usage policy.", FAILED),
        ("Quota exceeded. Check your plan and billing details.", NOT_RETRIED),
        ("You\N{RIGHT SINGLE QUOTATION MARK}ve hit your usage limit. Try again later.", NOT_RETRIED),
        ("Your workspace is out of credits. Add credits to continue.", NOT_RETRIED),
        ("The requested model 'gpt-9.1' does not exist.", NOT_RETRIED),
        ("exceeded retry limit, last status: 429 Too Many Requests", "RATE_LIMITED"),
        ("stream disconnected before completion", "UPSTREAM_ERROR"),
    ],
)
def test_codex(message, code):
    trace = kit.one(kit.lines(ALL["codex"][0], {"type": "turn.failed", "error": {"message": message}}))
    assert trace.failure.code == code


@pytest.mark.parametrize(
    ("error", "text", "result", "code"),
    [
        ("max_output_tokens", "API Error: Claude's response exceeded the 128000 output token maximum.", {}, FAILED),
        ("invalid_request", "Prompt is too long", {"api_error_status": 400}, FAILED),
        ("invalid_request", "API Error: Claude Code can't respond", {"stop_reason": "refusal"}, FAILED),
        ("unknown", "API Error: 400 You have reached your specified API usage limits.", {}, NOT_RETRIED),
        ("billing_error", "Credit balance is too low", {"api_error_status": 400}, NOT_RETRIED),
        ("model_not_found", "There's an issue with the selected model (big).", {}, NOT_RETRIED),
        ("rate_limit", "API Error: Request rejected", {"api_error_status": 429}, "RATE_LIMITED"),
    ],
)
def test_claude_code(error, text, result, code):
    said = claude("assistant", {"type": "text", "text": text}, error=error)
    trace = kit.one(kit.lines(said, CLAUDE_RESULT | {"is_error": True, "result": text} | result))
    assert trace.failure.code == code
