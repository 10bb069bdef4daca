"""What a judge is shown of one run, wherever the run came from."""

import base64
import binascii
from dataclasses import dataclass, field
from typing import Any

from everdict.core.limits import in_mib
from everdict.schemas.base import Shape
from everdict.schemas.cases import EvalCase
from everdict.schemas.judge_evidence import PastedEvidence, TraceEvidence
from everdict.schemas.judges import Requirement
from everdict.schemas.judgments import RequirementsReport, Screenshot
from everdict.schemas.trace import Message, TraceEvent, final_answer
from judges import limits


@dataclass(frozen=True)
class JudgeEvidence:
    case: EvalCase
    trace: list[TraceEvent]
    response: str | None = None
    diff: str | None = None
    dom: str | None = None
    screenshot: str | None = None
    """Base64, or a data URI."""
    slots: dict[str, str] = field(default_factory=dict)
    snapshot: dict[str, Any] = field(default_factory=lambda: {"kind": "prompt", "output": ""})
    """Whole, for code judges."""
    trial: int = 0
    answer_cut: bool = False
    """Only the end of the agent's output was kept."""
    problem: str | None = None
    """Why the snapshot is incomplete. A judge that looks for something bad in it would find nothing, and pass."""

    @property
    def answer(self) -> str | None:
        return final_answer(self.trace)


def evidence_of(
    case: EvalCase,
    trace: list[TraceEvent],
    snapshot: Shape | None = None,
    extracted: TraceEvidence | None = None,
    *,
    trial: int = 0,
    answer_cut: bool = False,
) -> JudgeEvidence:
    """Takes a snapshot of any kind."""
    state = snapshot.model_dump(mode="json", exclude_none=True) if snapshot else {"kind": "prompt", "output": ""}
    extracted = extracted or TraceEvidence()
    if extracted.final_answer not in (None, final_answer(trace)):
        last = trace[-1].t if trace else 0
        trace = [*trace, Message(kind="message", t=last, role="assistant", text=extracted.final_answer)]
    return JudgeEvidence(
        case=case,
        trace=trace,
        response=state.get("output") or None,
        diff=state.get("diff"),
        dom=state.get("dom") or extracted.dom,
        screenshot=state.get("screenshot") or extracted.screenshot,
        slots=extracted.custom,
        snapshot=state,
        trial=trial,
        answer_cut=answer_cut,
        problem=state.get("problem"),
    )


def pasted_evidence(pasted: PastedEvidence) -> JudgeEvidence:
    asked = next((event.text for event in pasted.trace if event.kind == "message" and event.role == "user"), "")
    case = EvalCase(id="pasted", task=pasted.task or asked, expected=pasted.expected, milestones=pasted.milestones)
    return evidence_of(case, pasted.trace, pasted.snapshot, pasted.trace_evidence)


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
    if not requires:
        return []
    events: list[TraceEvent] = []
    unanswered: set[str | None] = set()
    for event in trace:
        if any(_matches(need, event) for need in requires):
            events.append(event)
            if event.kind == "tool_call":
                unanswered.add(event.id)
        elif event.kind == "tool_result" and event.id in unanswered:
            # Agents reuse ids, so only the next result belongs to the call.
            unanswered.remove(event.id)
            events.append(event)
    return events
