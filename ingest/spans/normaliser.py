"""This module turns spans into a trace: it counts nested figures once, and finds the root and any gaps."""

from collections.abc import Iterable
from operator import attrgetter

from everdict.core.text import counted
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import Trace
from ingest.drafts import Draft, Written, malformed, reconcile
from ingest.evidence import fill_slots
from ingest.spans.conventions import AGENTS, CHECKS, TOOL, Conventions
from ingest.spans.span import SCORES, UNFINISHED, Span
from ingest.spans.steps import Step
from ingest.spans.timeline import Timeline
from ingest.values import mapping_in, moment_of

# Each SDK puts the metadata that a user gives it under a prefix of its own.
_PREFIXES = (
    "",
    "metadata.",
    "ai.telemetry.metadata.",
    "langfuse.trace.metadata.",
    "langsmith.metadata.",
    "mlflow.traceTag.",
)
_NAMES = {
    "runId": ["everdict.run_id"],
    "exportKey": ["everdict.key"],
    "caseId": ["everdict.case_id", "case_id"],
    "trial": ["everdict.trial"],
    "task": ["everdict.task"],
    "expected": ["everdict.expected"],
}
_FACT_OF = {prefix + name: fact for fact, names in _NAMES.items() for name in names for prefix in _PREFIXES}


class Normaliser:
    def __init__(self, mapping: SpanAttrMapping | None = None) -> None:
        self._conventions = Conventions(mapping)
        self._mapping = mapping

    def trace_of(self, spans: Iterable[Span], format: str, origin: str) -> Trace:
        return self.write(spans, format, origin).trace

    def write(self, spans: Iterable[Span], format: str, origin: str, gap: str | None = None) -> Written:
        """Of two spans with one id the first counts, unless it had not ended."""
        unique: dict[str, Span] = {}
        for span in spans:
            if span.span_id not in unique or not unique[span.span_id].end:
                unique[span.span_id] = span
        ordered = sorted(unique.values(), key=attrgetter("start"))
        place = f"{origin}, trace {ordered[0].trace_id}"
        with malformed(place, format):
            steps = [Step(span, self._conventions) for span in ordered]
            count_once(steps)
            mark_surroundings(steps)
            draft = Draft(format, place, traceId=ordered[0].trace_id)
            root = add_facts(draft, steps)
            Timeline(draft, steps, root).write()
            if self._mapping:
                fill_slots(draft, [step.span.resource | step.attributes for step in steps], self._mapping)
            elif not any(event["kind"] in ("llm_call", "tool_call", "message") for event in draft.events):
                draft.note("warnings", "No span is a model call, a tool call or a message. It may need a mapping.")
            if gap:
                draft.note("gaps", gap)
            return draft.write()


def mark_surroundings(steps: list[Step]) -> None:
    """Tells each step whether it ran inside an agent, a tool, or a guardrail or an evaluator."""
    children: dict[str | None, list[Step]] = {}
    for step in steps:
        children.setdefault(step.span.parent_id, []).append(step)
    ids = {step.span.span_id for step in steps}
    # A guardrail at the top wraps the whole run, so what happens inside it is the agent's own work.
    parents = [step for parent, group in children.items() if parent not in ids for step in group]
    if len(parents) > 1:
        for step in parents:
            step.is_check = step.label in CHECKS
    while parents:
        parent = parents.pop()
        in_agent, in_tool = parent.in_agent or parent.label in AGENTS, parent.in_tool or parent.kind is TOOL
        for step in children.get(parent.span.span_id, ()):
            step.is_check = parent.is_check or step.label in CHECKS
            step.in_agent, step.in_tool = in_agent, in_tool
            if step.span.span_id in children:
                parents.append(step)


def count_once(steps: list[Step]) -> None:
    """Leaves `call` only on the innermost spans that have one: those around them repeat their figures."""
    callers = [step for step in steps if step.call is not None]
    parent_ids = {step.span.parent_id for step in steps}
    if parent_ids.isdisjoint([step.span.span_id for step in callers]):
        return
    by_id = {step.span.span_id: step for step in steps}
    nearest: dict[str | None, Step | None] = {None: None}
    outer = {step: _caller_above(step, by_id, nearest) for step in callers}
    wrappers = set(outer.values())
    for step in callers:
        above, seen = outer[step] if step not in wrappers else None, set()
        while above is not None and above not in seen:
            above.inner.append(step)
            seen.add(above)
            above = outer[above]
    for step in sorted((step for step in callers if step.inner), key=lambda step: len(step.inner)):
        own, step.call = step.call or {}, None
        calls = [inner.call for inner in step.inner if inner.call]
        for measure, total in own.get("cost", {}).items():
            known = [call["cost"][measure] for call in calls if measure in call.get("cost", ())]
            # A total that is only the sum of the known figures says nothing about the unknown ones.
            if len(known) < len(calls) and total > sum(known) * (1 + 1e-9):
                reconcile(calls, {measure: total})


def _caller_above(step: Step, by_id: dict[str, Step], nearest: dict[str | None, Step | None]) -> Step | None:
    path, at = [], step.span.parent_id
    while at not in nearest:
        above = by_id.get(at or "")
        # Set at once, so that parents which go round in a circle end the walk too.
        nearest[at] = above if above and above.call is not None else None
        if above and above.call is None:
            path.append(at)
            at = above.span.parent_id
    nearest.update(dict.fromkeys(path, nearest[at]))
    return nearest[at]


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
