"""What follows from the spans around a span: whether its figures are repeated, and whose work it is."""

from ingest.drafts import reconcile
from ingest.spans.conventions import AGENTS, CHECKS, TOOL
from ingest.spans.steps import Step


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
