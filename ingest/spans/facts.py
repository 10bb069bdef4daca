"""What spans say about their trace as a whole: whose it is, how long it took, and whether all of it is here."""

from everdict.core.text import counted
from ingest.drafts import Draft
from ingest.spans.span import SCORES, UNFINISHED, Span
from ingest.spans.steps import Step
from ingest.values import mapping_in, moment_of

_PREFIXES: tuple[str, ...] = ("", "metadata.", "langsmith.metadata.", "langfuse.trace.metadata.", "mlflow.traceTag.")
_PREFIXES += ("ai.telemetry.metadata.",)
_NAMES = {
    "runId": ["everdict.run_id"],
    "exportKey": ["everdict.key"],
    "caseId": ["everdict.case_id", "case_id"],
    "trial": ["everdict.trial"],
    "task": ["everdict.task"],
    "expected": ["everdict.expected"],
}
_FACT_OF = {prefix + name: fact for fact, names in _NAMES.items() for name in names for prefix in _PREFIXES}


def add_facts(draft: Draft, steps: list[Step]) -> Step | None:
    """Returns the root, unless no one span lasts from the start to the end."""
    spans = [step.span for step in steps]
    ids = {span.span_id for span in spans}
    loose = [step for step in steps if step.span.parent_id not in ids]
    roots = [step for step in loose if _needs_no_parent(step.span)]
    for step in loose or steps:
        holder = step.span.resource | mapping_in(step.attributes.get("metadata")) | step.attributes
        for key in sorted(holder.keys() & _FACT_OF.keys(), key=lambda key: ("everdict." not in key, key)):
            draft.facts.setdefault(_FACT_OF[key], holder[key])
    if start := next((span.start for span in spans if span.start), 0):
        draft.facts |= {"startedAt": moment_of(start), "durationMs": max(max(s.end for s in spans) - start, 0) / 1e6}
    for name, value, explanation in spans[0].resource.get(SCORES) or ():
        draft.score(name, value, explanation)
    running = sum(1 for span in spans if span.start and not span.end)
    if running or not roots or spans[0].resource.get(UNFINISHED):
        draft.facts["unfinished"] = True
        draft.note("gaps", f"{counted(running, 'span')} had not ended." if running else "The root span is missing.")
    elif len(loose) > len(roots):
        draft.note("gaps", f"The parent of {counted(len(loose) - len(roots), 'span')} is missing.")
    root = max(roots, key=lambda step: step.span.end, default=None)
    if root and root.span.error is not None:
        draft.fail("AGENT_EXITED", root.span.error or f"{root.span.name} failed.")
    return root if root and root.span.start <= roots[0].span.start else None


def _needs_no_parent(span: Span) -> bool:
    return span.remote_parent or span.parent_id is None or span.is_top_of_run
