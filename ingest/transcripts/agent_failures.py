"""Whose fault it is when a coding agent stops with an error, and so whether another try could help.

The phrases are those that Claude Code 2.1 and Codex 0.177 print.
"""

import re

from ingest.drafts import error_of, failure_of
from ingest.values import Json

# The agent used up its context or its output, or its model would not go on. That is a failed case.
_OWN_FAILURE = re.compile(
    r"max_output_tokens|output token maximum|context window|context.length|prompt is too long|request too large"
    r"|session budget exceeded|content_filter|\(refusal\)|flagged (this|as|for)",
    re.IGNORECASE,
)
# These last longer than a scorecard does, although they often come with the status 429.
_SPENT_QUOTA = re.compile(
    r"insufficient_quota|quota exceeded\. |billing_error|credit balance|out of (credits|extra usage)|spend (cap|limit)"
    r"|(hit|reached) your [\w ]{0,30}(usage|session|weekly|credit) limit|hit your limit|usage limit reached",
    re.IGNORECASE,
)
_WRONG_SETUP = re.compile(
    r"\b40[0-4]\b|unauthorized|api key|not logged in|authentication_failed|invalid_request|upgrade to plus"
    r"|model_not_found|model\b.{0,200}\b(does not exist|not found|is not supported)|(unknown|invalid) model",
    re.IGNORECASE,
)


def failure_from(message: str) -> Json:
    if _OWN_FAILURE.search(message):
        return failure_of("AGENT_EXITED", message)
    if _SPENT_QUOTA.search(message):
        return failure_of("HARNESS_RUN_FAILED", message)
    return error_of("HARNESS_RUN_FAILED" if _WRONG_SETUP.search(message) else "UPSTREAM_ERROR", message)
