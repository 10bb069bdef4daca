"""Whether a run has the evidence that a judge requires."""

import base64
import binascii

from everdict.core.limits import in_mib
from everdict.schemas.judges import Requirement
from everdict.schemas.judgments import RequirementsReport, Screenshot
from everdict.schemas.trace import TraceEvent
from judges import limits
from judges.evidence import JudgeEvidence

_SIGNATURES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif", b"RIFF": "image/webp"}
NO_SCREENSHOT = f"a screenshot (PNG, JPEG, GIF or WebP, of at most {in_mib(limits.SCREENSHOT_BYTES)})"


def screenshot_of(evidence: JudgeEvidence) -> Screenshot | None:
    """Its type comes from its bytes, since providers refuse an image that is labelled wrongly."""
    text = "".join((evidence.screenshot or "").rpartition("base64,")[2].split())
    try:
        image = base64.b64decode(text, validate=True)
    except (binascii.Error, ValueError):
        return None
    kind = next((kind for start, kind in _SIGNATURES.items() if image.startswith(start)), None)
    return Screenshot(media_type=kind, data=text) if kind and len(image) <= limits.SCREENSHOT_BYTES else None


def assess(requires: list[Requirement], evidence: JudgeEvidence) -> RequirementsReport:
    missing = [need for need in requires if not _is_met(need, evidence)]
    return RequirementsReport(
        satisfied=[need for need in requires if need not in missing],
        missing=missing,
        warnings=[f"The judge requires {need}, which this run lacks." for need in missing],
    )


def _is_met(need: Requirement, evidence: JudgeEvidence) -> bool:
    match need.kind:
        case "final_answer":
            return bool((evidence.answer or "").strip())
        case "dom":
            return bool(evidence.dom)
        case "screenshot":
            return screenshot_of(evidence) is not None
    return any(_matches(need, event) for event in evidence.trace)


def _matches(need: Requirement, event: TraceEvent) -> bool:
    if event.kind != need.kind:
        return False
    return need.name in (None, getattr(event, "name", None)) and need.role in (None, getattr(event, "role", None))


def required_events(requires: list[Requirement], trace: list[TraceEvent]) -> list[TraceEvent]:
    """The events that requirements name, and the result of each such tool call."""
    events: list[TraceEvent] = []
    unanswered: set[str | None] = set()
    for event in trace if requires else []:
        if any(_matches(need, event) for need in requires):
            events.append(event)
            if event.kind == "tool_call":
                unanswered.add(event.id)
        elif event.kind == "tool_result" and event.id in unanswered:
            # Agents reuse ids, so only the next result belongs to the call.
            unanswered.remove(event.id)
            events.append(event)
    return events
