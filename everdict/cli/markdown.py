"""A summary fit for a pull request's comment: the decision first, then what broke."""

import re
from collections.abc import Iterator
from pathlib import Path

from everdict.cli.decisions import HEADLINES, case_groups, passes
from everdict.cli.exits import Exit, Outcome
from everdict.cli.summary import facts
from everdict.client import Client
from everdict.explanations import in_one_line
from everdict.schemas.scorecards import ScorecardRecord
from everdict.text import one_line

_ROWS = 20
_MARKS = {Exit.OK: "✅", Exit.BELOW_THE_BAR: "❌"}
_WITHOUT_GATE = {Exit.OK: "Finished", Exit.BELOW_THE_BAR: "Under the minimum pass rate"}
_COMMAND = re.compile(r"(`everdict [\w -]+`)")


def write_markdown(path: Path, client: Client, card: ScorecardRecord, outcome: Outcome) -> None:
    path.write_text("\n".join(_lines(client, card, outcome)) + "\n", encoding="utf-8")


def _plain(text: str, most: int = 200) -> str:
    """Agents' and datasets' text must not become markup, a link or a mention."""
    escaped = re.sub(r"[\\`*_\[\]<>|#~&$!]", r"\\\g<0>", one_line(text, most))
    return re.sub(r"(?<=@)|(?<=:)(?=//)|(?<=www)(?=\.)|(?<=#)(?=\d)", "\u200b", escaped)


def _prose(text: str) -> str:
    parts = _COMMAND.split(text)
    joined = " ".join(part if index % 2 else _plain(part, 2000) for index, part in enumerate(parts))
    return re.sub(r"(?<=`) (?=[.,)])", "", joined)


def _lines(client: Client, card: ScorecardRecord, outcome: Outcome) -> Iterator[str]:
    decision = card.decision
    headline = _WITHOUT_GATE.get(outcome.code, "Could not tell")
    if decision and (decision.decision != "pass" or outcome.code == Exit.OK):
        headline = HEADLINES[decision.decision][0]
    yield f"## {_MARKS.get(outcome.code, '⚠️')} {headline}: {_plain(card.harness.id)} on {_plain(card.dataset.id)}"
    if outcome.reason:
        yield f"\n{_prose(outcome.reason.removeprefix(f'{headline}. '))}"
    if decision:
        yield from (f"- {_prose(r.detail)}" for r in decision.reasons[1:_ROWS] if not r.case_id and not r.waived)
        for title, cases, total in case_groups(decision.evidence):
            yield f"\n### {title} ({total:,})\n\n| Case | Baseline | Now | A failure |\n|---|---|---|---|"
            for case in cases[:_ROWS]:
                why = "".join(map(in_one_line, client.verdicts(card.id, 1, outcome="failed", case_id=case.case_id)))
                yield f"| {_plain(case.case_id, 80)} | {' | '.join(passes(case))} | {_plain(why)} |"
    elif card.outcomes and card.outcomes.failed:
        yield f"\n### Failures ({card.outcomes.failed:,})\n\n| Case | Why |\n|---|---|"
        for result in client.verdicts(card.id, _ROWS, outcome="failed"):
            yield f"| {_plain(result.case_id, 80)} | {_plain(in_one_line(result))} |"
    if card.outcomes:
        yield "\n| | This run |\n|---|---|"
        for label, text in facts(card):
            yield f"| {_plain(label)} | {_plain(text if isinstance(text, str) else text[0], 400)} |"
    against = f", against the baseline `{decision.baseline}`" if decision else ""
    yield f"\nScorecard `{card.id}`{against}."
