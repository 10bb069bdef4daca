"""The one assembler. Judging sends what `preview` returns, so a preview cannot differ from the real thing."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping

from everdict.core.digests import canonical_json
from everdict.core.text import as_text
from everdict.errors import suggest
from everdict.schemas.judges import SealedJudge
from everdict.schemas.judgments import Coverage, Cut, Preview
from everdict.schemas.trace import TraceEvent, dialogue_of
from judges.evidence import NO_SCREENSHOT, JudgeEvidence, assess, required_events, screenshot_of
from judges.graders.columns import case_value
from judges.prompts import built_in, wording
from judges.prompts.template import BUILT_IN, OF_THE_CASE, OF_THE_JUDGE, Instructions, fill, placeholders

_SPARED = ("task", "expected", "conversation", "final_answer", "response", "required_evidence")
_SHORTEST_EVENT = 400
_WORTH_A_POINTER = 200
_ALWAYS_REPORTED = (*(name for name in BUILT_IN if name != "verdict_instruction"), "screenshot")


def _level(sizes: Iterable[int], room: int) -> int:
    """The greatest length to which all can be cut and still fit. Those that are shorter stay whole."""
    ordered = sorted(sizes)
    for position, size in enumerate(ordered):
        if size > (share := room // (len(ordered) - position)):
            return share
        room -= size
    return max(ordered, default=0)


def allot(sizes: Mapping[str, int], first: Collection[str], room: int) -> dict[str, int]:
    """Those that come `first` may take three quarters of the room before the others get any."""
    ahead = [size for name, size in sizes.items() if name in first]
    behind = [size for name, size in sizes.items() if name not in first]
    high = _level(ahead, room - min(sum(behind), room // 4))
    low = _level(behind, room - sum(min(size, high) for size in ahead))
    return {name: min(size, high if name in first else low) for name, size in sizes.items()}


def shorten(text: str, most: int) -> str:
    """Keeps both ends, and more of the last, where conclusions are. The judge is told what is missing."""
    if len(text) <= most:
        return text
    kept = most - len(_gap(len(text)))
    if kept <= 0:
        return text[len(text) - most :]
    head = kept // 3
    return text[:head] + _gap(len(text) - kept) + text[len(text) - (kept - head) :]


def _gap(size: int) -> str:
    return f"[… {size} characters cut …]"


def shorten_lines(text: str, most: int) -> str:
    """For one event on each line. Long events shrink first, so that one huge output does not push out every step."""
    if len(text) <= most:
        return text
    lines = text.split("\n")
    level = max(_level(map(len, lines), max(most - len(lines), 0)), _SHORTEST_EVENT)
    return shorten("\n".join(shorten(line, level) for line in lines), most)


def preview(sealed: SealedJudge, evidence: JudgeEvidence) -> Preview:
    evidence = built_in.evidence_for(sealed.spec, evidence)
    asked = Instructions.of(sealed, evidence.case)
    whole = _texts(sealed, evidence, point_back=asked.template is None and sealed.spec.kind != "code")
    if sealed.spec.kind == "code":
        sizes = {name: Coverage(present=True, chars=len(text), truncated=False) for name, text in whole.items()}
        view = Preview(kind="code", prompt="", context=_context(evidence), evidence=sizes, cuts=[], warnings=[])
    elif sealed.spec.builtin == "similarity":
        view = _to_embed(evidence)
    else:
        view = _prompted(sealed, evidence, asked, whole)
    view.evidence = {
        name: Coverage(present=False, chars=0, truncated=False) for name in _ALWAYS_REPORTED
    } | view.evidence
    if not sealed.spec.applies_to(evidence.case):
        view.warnings.append("This case is not among the judge's cases, so a scorecard would not judge it.")
    if evidence.problem:
        view.warnings.append(f"This run would be unmeasured. {evidence.problem}")
    if evidence.answer_cut:
        view.warnings.append("Only the end of the agent's output was kept when it ran.")
    if sealed.spec.requires:
        view.requirements = assess(sealed.spec.requires, evidence)
        view.warnings += view.requirements.warnings
    return view


def _to_embed(evidence: JudgeEvidence) -> Preview:
    """The prompt is a JSON list of the answer and each reference."""
    answer = (evidence.answer or "").strip()
    references = [text for text in map(as_text, evidence.case.acceptable_answers) if text.strip()]
    sizes = {"final_answer": Coverage(present=evidence.answer is not None, chars=len(answer), truncated=False)}
    return Preview(kind="model", prompt=as_text([answer, *references]), evidence=sizes, cuts=[], warnings=[])


def shows_the_run(view: Preview) -> bool:
    """If not, a verdict would be about nothing that the agent did."""
    return any(part.present for name, part in view.evidence.items() if name not in (*OF_THE_JUDGE, *OF_THE_CASE))


def _texts(sealed: SealedJudge, evidence: JudgeEvidence, *, point_back: bool) -> dict[str, str]:
    """All that there is, in the default prompt's order. An empty answer or diff is evidence too."""
    shown = {evidence.case.prompt: "(the task)", evidence.answer or "": "(the final answer)"} if point_back else {}
    acted = any(event.kind != "message" or event.role != "user" for event in evidence.trace)
    texts = {
        "task": evidence.case.whole_task or None,
        "expected": evidence.case.expected_text,
        "conversation": _conversation(evidence),
        "dom": evidence.dom or None,
        "diff": evidence.diff,
        "final_answer": evidence.answer,
        "response": evidence.response if evidence.response != evidence.answer or not point_back else None,
        **{name: text for name, text in evidence.slots.items() if name not in (*BUILT_IN, "screenshot")},
        "required_evidence": _lines(required_events(sealed.spec.requires, evidence.trace), {}) or None,
        "trace": _lines(evidence.trace, shown) if acted else None,
    }
    return {name: text for name, text in texts.items() if text is not None}


def _conversation(evidence: JudgeEvidence) -> str | None:
    """Each message is JSON, so that a reply cannot pass part of itself off as the user's."""
    lines = []
    for message in dialogue_of(evidence.trace):
        line = {"role": message.role, "content": message.text}
        expected = evidence.case.expected_by_turn.get(message.turn or 0)
        if message.role == "assistant" and expected is not None:
            line["expected"] = as_text(expected)
        lines.append(json.dumps(line, ensure_ascii=False))
    return "\n".join(lines) or None


def _lines(events: list[TraceEvent], shown: dict[str, str]) -> str:
    """Without clock times and span ids, which cost tokens and would make equal runs look different."""
    lines = []
    for event in events:
        if event.kind == "message" and len(event.text) > _WORTH_A_POINTER and event.text in shown:
            event = event.model_copy(update={"text": shown[event.text]})
        lines.append(
            event.model_dump_json(exclude_none=True, exclude={"t", "at", "span_id", "parent_id", "prices", "reused"})
        )
    return "\n".join(lines)


def _prompted(sealed: SealedJudge, evidence: JudgeEvidence, asked: Instructions, whole: dict[str, str]) -> Preview:
    of_the_case = {name: case_value(evidence.case, name) for name in asked.case_placeholders}
    if of_the_case:
        asked = asked.filled(of_the_case)
    own = {"rubric": asked.rubric or "", "criteria": wording.criteria_list(asked.criteria)}
    own = {name: text for name, text in own.items() if text}
    used = _used(sealed, asked, whole)
    room = allot({name: len(whole[name]) for name in used}, _SPARED, sealed.spec.max_evidence_chars)
    kept = {
        name: (shorten_lines if name in ("trace", "required_evidence") else shorten)(whole[name], room[name])
        for name in used
    }
    tag = wording.tag_for(kept)
    values = own | {name: wording.fenced(text, tag) for name, text in kept.items()}
    screenshot = screenshot_of(evidence) if asked.shows_screenshot else None
    instruction = wording.verdict_instruction(asked.criteria, tag)
    closing = [wording.SCREENSHOT, instruction] if screenshot else [instruction]

    coverage = {name: Coverage(present=True, chars=len(text), truncated=False) for name, text in own.items()}
    for name, text in kept.items():
        coverage[name] = Coverage(present=True, chars=len(whole[name]), truncated=len(text) < len(whole[name]))
    if screenshot:
        coverage["screenshot"] = Coverage(present=True, chars=len(screenshot.data), truncated=False)
    cuts = [Cut(name=name, chars=len(whole[name]), kept=len(kept[name])) for name in kept if coverage[name].truncated]
    view = Preview(
        kind=sealed.spec.kind,
        prompt=_render(asked.template, values, closing, of_the_case),
        screenshot=screenshot,
        verdict_schema=wording.verdict_schema(asked.criteria) if sealed.spec.kind == "model" else None,
        evidence=coverage,
        cuts=cuts,
        warnings=[f"{cut.name} was cut from {cut.chars:,} to {cut.kept:,} characters." for cut in cuts],
    )
    view.warnings += _warnings(sealed, asked, view, evidence)
    return view


def _used(sealed: SealedJudge, asked: Instructions, whole: dict[str, str]) -> list[str]:
    if asked.template is None:
        wanted = {*sealed.spec.inputs, *(need.kind for need in sealed.spec.requires)}
        return [name for name in whole if name in wanted or name not in ("trace", "dom")]
    used = [name for name in placeholders(asked.template) if name in whole]
    if "conversation" in whole and "conversation" not in used:
        # Without it, the template would show a task and the answer to quite another message.
        used.append("conversation")
    if "trace" in used and sum(len(whole[name]) for name in used) > sealed.spec.max_evidence_chars:
        # The template counted on the trace to show these.
        used += [name for name in ("final_answer", "required_evidence") if name in whole and name not in used]
    return used


def _render(template: str | None, values: dict[str, str], closing: list[str], of_the_case: dict[str, str]) -> str:
    if template is None:
        names = sorted(values, key=lambda name: name != "task")
        return "\n\n".join([wording.ROLE, *(wording.section(name, values[name]) for name in names), *closing])
    placed = placeholders(template)
    unplaced = [wording.section(name, text) for name, text in values.items() if name not in placed]
    instruction = {"verdict_instruction": "\n\n".join(unplaced + closing)}
    return fill(template, of_the_case | dict.fromkeys(BUILT_IN, wording.NOTHING) | values | instruction)


def _warnings(sealed: SealedJudge, asked: Instructions, view: Preview, evidence: JudgeEvidence) -> Iterator[str]:
    for name in placeholders(asked.template or ""):
        if name not in BUILT_IN and name not in view.evidence:
            hint = suggest(name, [*BUILT_IN, *evidence.slots])
            yield f"Nothing fills {{{name}}}, so it stays as typed. {hint}"
        elif name != "verdict_instruction" and name not in view.evidence:
            yield f"The template uses {{{name}}}, but there is none."
    for name in set(placeholders(asked.rubric or "")).intersection(BUILT_IN):
        yield f"{{{name}}} in the rubric stays as typed. Only promptTemplate has such placeholders."
    if "dom" in sealed.spec.inputs and not evidence.dom:
        yield "inputs has dom, but this run has none."
    if "screenshot" in sealed.spec.inputs and not view.screenshot:
        yield "An agent gets no screenshot." if sealed.harness else f"inputs asks for {NO_SCREENSHOT}; there is none."
    if evidence.answer is None:
        yield "The trace has no assistant message, so there is no final answer."
    if not shows_the_run(view):
        yield "The judge would see nothing that the agent did, so this run would be unmeasured."


def _context(evidence: JudgeEvidence) -> str:
    extracted = {"finalAnswer": evidence.answer, "dom": evidence.dom, "screenshot": evidence.screenshot}
    return json.dumps(
        {
            "case": json.loads(canonical_json(evidence.case.model_copy(update={"graders": []}))),
            "trial": evidence.trial,
            "answer": evidence.answer,
            "trace": [event.model_dump(mode="json", exclude_none=True) for event in evidence.trace],
            "snapshot": evidence.snapshot,
            "evidence": {name: value for name, value in extracted.items() if value} | {"custom": evidence.slots},
        }
    )
