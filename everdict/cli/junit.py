"""This module writes JUnit XML, with a test for the gate or the run as a whole, and one for each trial."""

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import quoteattr

from everdict.cli.decisions import decision_lines
from everdict.cli.exits import Exit, Outcome
from everdict.client import Client
from everdict.core.terminal import plain_text
from everdict.core.text import without_controls
from everdict.schemas.results import TrialVerdict
from everdict.schemas.scorecards import ScorecardRecord
from everdict.wording.decisions import HEADLINES, main_reason
from everdict.wording.explanations import in_one_line, reasons

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_junit(path: Path, client: Client, ended: list[tuple[ScorecardRecord, Outcome]]) -> None:
    """Each scorecard is a suite. A matrix has several."""
    counts: Counter[str] = Counter()
    # The counts come first in the file, and a large scorecard's tests should not wait in memory for them.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as suites, path.open("w", encoding="utf-8") as file:
        for card, outcome in ended:
            counts += _write_suite(suites, client, card, outcome)
        file.write(f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites {_totals(counts)}>\n')
        suites.seek(0)
        shutil.copyfileobj(suites, file)
        file.write("</testsuites>\n")


def _write_suite(file: IO[str], client: Client, card: ScorecardRecord, outcome: Outcome) -> Counter[str]:
    counts: Counter[str] = Counter()
    variant = f" [{card.origin.variant.name}]" if card.origin.variant else ""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as tests:
        for test in _tests(client, card, outcome):
            # A reporter would take tests with the same class and name for one.
            test.attrib["classname"] += variant
            counts.update(["tests", *(child.tag for child in test)])
            tests.write(_NOT_XML.sub("\ufffd", tostring(test, encoding="unicode")) + "\n")
        name = _NOT_XML.sub("\ufffd", quoteattr(f"{card.harness.id}{variant} on {card.dataset.id}"))
        file.write(f'<testsuite name={name} id="{card.id}" {_totals(counts)} skipped="{counts["skipped"]}">\n')
        tests.seek(0)
        shutil.copyfileobj(tests, file)
        file.write("</testsuite>\n")
    return counts


def _totals(counts: Counter[str]) -> str:
    return f'tests="{counts["tests"]}" failures="{counts["failure"]}" errors="{counts["error"]}"'


def _tests(client: Client, card: ScorecardRecord, outcome: Outcome) -> Iterator[Element]:
    decision = card.decision
    if card.gate or outcome.code != Exit.OK:
        yield _overall(client, card, outcome)
    # A reporter fails the job for any failure, and the gate has the last word on which ones matter.
    passed = decision is not None and outcome.code == Exit.OK
    flaky = {case.case_id for case in decision.evidence.flaky} if decision else set()
    named = [*decision.evidence.broken, *decision.evidence.suspects] if decision else []
    tasks = {case.case_id: case.task for case in named}
    for result in client.verdicts(card.id):
        excused = passed or (result.verdict is False and result.case_id in flaky)
        yield _trial(card, result, tasks.get(result.case_id) or result.task, excused=excused)


def _overall(client: Client, card: ScorecardRecord, outcome: Outcome) -> Element:
    test = Element("testcase", classname="everdict", name="gate" if card.gate else "scorecard")
    decision, message = card.decision, outcome.reason
    if decision and message == decision.summary:
        message = f"{HEADLINES[decision.decision][0]}. {main_reason(decision)}"
    if outcome.code == Exit.OK:
        details = SubElement(test, "system-out")
    else:
        details = SubElement(test, "failure" if outcome.code == Exit.BELOW_THE_BAR else "error", message=message)
    details.text = plain_text(decision_lines(client, decision)) if decision else ""
    return test


def _trial(card: ScorecardRecord, result: TrialVerdict, task: str | None, *, excused: bool) -> Element:
    """It is named by the case's id, by which a reporter follows it from run to run."""
    name = f"{result.case_id} (trial {result.trial})" if card.orchestration.trials > 1 else result.case_id
    test = Element("testcase", classname=card.dataset.id, name=without_controls(name))
    if result.trace_ms is not None:
        test.set("time", f"{result.trace_ms / 1000:.3f}")
    if result.outcome == "unmeasured" and not card.orchestration.decides:
        SubElement(test, "skipped", message="Not graded.")
    elif not result.verdict:
        why = f"task: {task}; {in_one_line(result)}" if task else in_one_line(result)
        if excused:
            problem = SubElement(test, "skipped", message=f"No regression: {why}")
        else:
            problem = SubElement(test, "failure" if result.verdict is False else "error", message=why)
        problem.text = without_controls("\n".join(f"{label}: {text}" for label, text in reasons(result)))
    return test
