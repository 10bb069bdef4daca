"""This module writes a summary for a pull request's comment: the decision first, then what broke."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from everdict.cli.decisions import a_failure
from everdict.cli.exits import Exit, Outcome, worst_code
from everdict.cli.groups import causes_of
from everdict.cli.summary import result_with_task
from everdict.client import Client
from everdict.core.text import counted, one_line
from everdict.schemas.diffs import CaseRates
from everdict.schemas.fixes import Fixes
from everdict.schemas.gate_decisions import BASELINE_TRIALS
from everdict.schemas.gate_records import GateRecord
from everdict.schemas.groups import Group
from everdict.schemas.matrices import MatrixRecord
from everdict.schemas.reuse import ReuseReport
from everdict.schemas.scorecards import ScorecardRecord
from everdict.wording.decisions import FIGURES_SHOWN, HEADLINES, main_reason, other_reasons
from everdict.wording.explanations import in_one_line
from everdict.wording.facts import facts
from everdict.wording.figures import FLAKY, case_groups, dataset_changes, figures, figures_title, passes, task_and_id
from everdict.wording.fixes import fix_lists, fixes_caveat
from everdict.wording.groups import CAUSES_SHOWN, feature_name
from everdict.wording.matrices import FRONTIER_MARK, size_in_words, table_notes, variant_rows
from everdict.wording.reuse import shown_differences

_ROWS = 20
_MARKS = {Exit.OK: "✅", Exit.BELOW_THE_BAR: "❌"}
_WITHOUT_GATE = {Exit.OK: "Finished", Exit.BELOW_THE_BAR: "Under the minimum pass rate"}
_READINGS = {"blocks": "❌ **blocks**"}
_COMMAND = re.compile(r"(`(?:everdict |gate\.)[\w ./:-]+`)")


def write_markdown(path: Path, client: Client, card: ScorecardRecord, outcome: Outcome) -> None:
    path.write_text("\n".join(_lines(client, card, outcome)) + "\n", encoding="utf-8")


def write_matrix_markdown(path: Path, matrix: MatrixRecord, outcomes: list[Outcome]) -> None:
    code = worst_code(outcomes)
    lines = [f"## {_MARKS.get(code, '⚠️')} {_plain(size_in_words(matrix))}\n"]
    for variant, outcome in zip(matrix.variants, outcomes, strict=True):
        if outcome.code != Exit.OK:
            lines.append(f"- {_plain(variant.name)}: {_prose(_for_a_reviewer(outcome.reason, variant.scorecard))}")
    lines.append("\n| Variant | Pass rate | 95% interval | Against the best | Errors | Cost of a trial | Latency |")
    lines.append("|---|--:|--:|---|--:|--:|--:|")
    for row in variant_rows(matrix):
        name = f"{row.variant.name} {FRONTIER_MARK}" if row.variant.frontier else row.variant.name
        cells = (name, row.rate, row.interval, row.from_best, f"{row.errors:,}", row.cost, row.latency)
        lines.append(f"| {' | '.join(map(_plain, cells))} |")
    lines += [f"\n{note}" for note in table_notes(matrix)]
    path.write_text("\n".join([*lines, f"\nMatrix `{matrix.id}`.\n"]), encoding="utf-8")


def _plain(text: str, most: int = 200) -> str:
    """Agents' and datasets' text must not become markup, a link or a mention."""
    escaped = re.sub(r"[\\`*_\[\]<>|#~&$!]", r"\\\g<0>", one_line(text, most))
    return re.sub(r"(?<=@)|(?<=:)(?=//)|(?<=www)(?=\.)|(?<=#)(?=\d)", "\u200b", escaped)


def _prose(text: str) -> str:
    parts = _COMMAND.split(text)
    joined = " ".join(part if index % 2 else _plain(part, 2000) for index, part in enumerate(parts))
    return re.sub(r"(?<=`) (?=[.,)])", "", joined)


def _for_a_reviewer(text: str, card: ScorecardRecord) -> str:
    """Without a server, scorecards stay on the machine that ran them, so no command may need one of them."""
    if os.environ.get("EVERDICT_URL"):
        return text
    run = f"everdict run {shlex.quote(card.origin.eval_file or 'EVAL')}"
    of_one_case = run
    if card.decision and (case_id := _worst_case(card.decision)):
        # The case may fail in only some of its trials.
        of_one_case += f" --case {shlex.quote(case_id)} --trials {BASELINE_TRIALS}"
    check_out = "check out this change and run"
    instead = {
        r"See why with `everdict results \w+`\.": f"To see why, {check_out} `{of_one_case}`.",
        r"`everdict results` says why\.": f"To see why, {check_out} `{run}`.",
        r"run `everdict run EVAL --baseline \w+`\.": f"{check_out} `{of_one_case}`.",
        rf"Run `everdict retry {card.id}`, and gate its result\.": "Run this job again.",
        r"Run `everdict retry \w+`, and gate its result\.": "Record the baseline again.",
    }
    for advice, replacement in instead.items():
        # An ingest has no agent to run.
        text = ("" if card.orchestration.ingest else replacement).join(re.split(advice, text))
    return text.rstrip()


def _worst_case(decision: GateRecord) -> str | None:
    if decision.reason and decision.reason.case_id:
        return decision.reason.case_id
    return next((cases[0].case_id for _, cases, _ in case_groups(decision.evidence)), None)


def _lines(client: Client, card: ScorecardRecord, outcome: Outcome) -> Iterator[str]:
    decision = card.decision
    headline, reason = _WITHOUT_GATE.get(outcome.code, "Could not tell"), outcome.reason
    if decision and outcome.reason == decision.summary:
        headline, reason = HEADLINES[decision.decision][0], main_reason(decision)
    yield f"## {_MARKS.get(outcome.code, '⚠️')} {headline}: {_plain(card.harness.id)} on {_plain(card.dataset.id)}"
    if reason:
        yield f"\n{_prose(_for_a_reviewer(reason, card))}"
    if card.fixes:
        yield from _fixes(card.fixes)
    if decision and (reuse := decision.evidence.reuse):
        yield from (f"\n{_prose(sentence)}" for sentence in (reuse.summary, *reuse.notes))
    if card.outcomes:
        yield from _causes(causes_of(client, card).groups)
    if decision:
        yield from _comparison(client, card, decision)
    elif card.outcomes and card.outcomes.failed:
        yield f"\n### Failures ({card.outcomes.failed:,})\n\n| Task | Case | Why |\n|---|---|---|"
        for result in client.verdicts(card.id, _ROWS, outcome="failed"):
            first = next(iter(result_with_task(client, card.id, result).trace), None)
            task = first.text if first and first.kind == "message" and first.role == "user" else ""
            yield f"| {_plain(task, 100)} | {_plain(result.case_id, 80)} | {_plain(in_one_line(result))} |"
    if card.outcomes:
        yield "\n| | This run |\n|---|---|"
        for label, text in facts(card):
            yield f"| {_plain(label)} | {_plain(text if isinstance(text, str) else text[0], 400)} |"
    if card.gate:
        yield f"\nScorecard `{card.id}`, against the baseline `{card.gate.baseline}`."
    else:
        yield f"\nScorecard `{card.id}`. It was compared with no baseline."


def _fixes(fixes: Fixes) -> Iterator[str]:
    yield f"\nSince `{fixes.since}`. {fixes_caveat(fixes)}"
    for title, _, total, cases in fix_lists(fixes, _ROWS):
        items = [f"- {_plain(task_and_id(case))}: {passed}" for case, passed in cases]
        yield from _folded(f"{title} ({total:,})", [*items, *_more(total)])


def _causes(groups: list[Group]) -> Iterator[str]:
    if not groups:
        return
    yield f"\n### Why {counted(sum(group.total for group in groups), 'trial')} did not pass"
    yield "\n| Trials | Cause | Far more often with | Example |\n|--:|---|---|---|"
    for group in groups[:CAUSES_SHOWN]:
        name = _plain(group.name) + (" **(new)**" if group.in_baseline == 0 else "")
        common = ", ".join(map(feature_name, group.concentrations or ()))
        example = "".join(example.task or example.case_id for example in (group.examples or [])[:1])
        yield f"| {group.total:,} | {name} | {_plain(common)} | {_plain(example, 100)} |"
    if len(groups) > CAUSES_SHOWN:
        yield f"\nAnd {counted(len(groups) - CAUSES_SHOWN, 'more cause')}."


def _comparison(client: Client, card: ScorecardRecord, decision: GateRecord) -> Iterator[str]:
    if rows := list(figures(decision.evidence)):
        yield f"\n| {figures_title(decision.evidence)} | Baseline | Now | Change | |\n|---|--:|--:|--:|---|"
        for row in rows[:FIGURES_SHOWN]:
            yield f"| {' | '.join(map(_plain, row[:4]))} | {_READINGS.get(row.reading, row.reading)} |"
    for title, cases, total in case_groups(decision.evidence):
        table = list(_case_table(client, decision.candidate, cases, total))
        if title == FLAKY:
            yield from _folded(f"{title} ({total:,})", table)
        else:
            yield from (f"\n### {title} ({total:,})\n", *table)
    if decision.evidence.reuse:
        yield from _differences(decision.evidence.reuse)
    if others := other_reasons(decision):
        yield "\n### Also\n"
        yield from (f"- {_prose(_for_a_reviewer(reason, card))}" for reason in others)
    for title, effect, changed, total in dataset_changes(decision.evidence):
        items = [f"- {_plain(task_and_id(case))}" for case in changed[:_ROWS]]
        yield from _folded(f"{title} ({total:,}), {effect}", [*items, *_more(total)])


def _differences(report: ReuseReport) -> Iterator[str]:
    for shown in shown_differences(report):
        yield f"\n### {_plain(shown.title)}\n\n{_plain(shown.cases, 400)}"
        if shown.lines:
            # A request's own backticks must not end the block.
            fence = "`" * (max(map(len, re.findall("`+", "".join(shown.lines))), default=0) + 3)
            yield "\n".join([f"\n{fence}diff", *shown.lines, fence])


def _case_table(client: Client, candidate: str, cases: list[CaseRates], total: int) -> Iterator[str]:
    yield "| Task | Case | Baseline | Now | A failure |\n|---|---|--:|--:|---|"
    for case in cases[:_ROWS]:
        names = f"{_plain(case.task or '', 100)} | {_plain(case.case_id, 80)}"
        yield f"| {names} | {' | '.join(passes(case))} | {_plain(a_failure(client, candidate, case))} |"
    yield from _more(total)


def _more(total: int) -> Iterator[str]:
    if total > _ROWS:
        yield f"\nAnd {total - _ROWS:,} more."


def _folded(title: str, lines: list[str]) -> list[str]:
    return [f"\n<details><summary>{title}</summary>\n", *lines, "\n</details>"]
