"""JUnit XML: a test for the gate or the run as a whole, and one for each trial."""

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import quoteattr

from everdict.cli.exits import Exit, Outcome
from everdict.client import Client
from everdict.explanations import in_one_line, reasons
from everdict.schemas.results import TrialVerdict
from everdict.schemas.scorecards import ScorecardRecord

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_junit(path: Path, client: Client, card: ScorecardRecord, outcome: Outcome) -> None:
    counts: Counter[str] = Counter()
    # The counts come first in the file, and a large scorecard's tests should not wait in memory for them.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as tests, path.open("w", encoding="utf-8") as file:
        for test in _tests(client, card, outcome):
            counts.update(["tests", *(child.tag for child in test)])
            tests.write(_NOT_XML.sub("\ufffd", tostring(test, encoding="unicode")) + "\n")
        totals = f'tests="{counts["tests"]}" failures="{counts["failure"]}" errors="{counts["error"]}"'
        name = quoteattr(f"{card.harness.id} on {card.dataset.id}")
        file.write(f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites {totals}>\n')
        file.write(f'<testsuite name={name} id="{card.id}" {totals} skipped="{counts["skipped"]}">\n')
        tests.seek(0)
        shutil.copyfileobj(tests, file)
        file.write("</testsuite>\n</testsuites>\n")


def _tests(client: Client, card: ScorecardRecord, outcome: Outcome) -> Iterator[Element]:
    if card.gate or outcome.code != Exit.OK:
        overall = Element("testcase", classname="everdict", name="gate" if card.gate else "scorecard")
        if outcome.code != Exit.OK:
            tag = "failure" if outcome.code == Exit.BELOW_THE_BAR else "error"
            details = [reason.detail for reason in card.decision.reasons] if card.decision else []
            SubElement(overall, tag, message=outcome.reason).text = "\n".join(details)
        yield overall
    # A reporter fails the job for any failure, and the gate has the last word on which ones matter.
    passed = card.decision is not None and outcome.code == Exit.OK
    flaky = {case.case_id for case in card.decision.evidence.flaky or ()} if card.decision else set()
    for result in client.verdicts(card.id):
        yield _trial(card, result, excused=passed or (result.verdict is False and result.case_id in flaky))


def _trial(card: ScorecardRecord, result: TrialVerdict, *, excused: bool) -> Element:
    name = result.case_id + f" (trial {result.trial})" * (card.orchestration.trials > 1)
    test = Element("testcase", classname=card.dataset.id, name=name)
    if result.trace_ms is not None:
        test.set("time", f"{result.trace_ms / 1000:.3f}")
    if result.outcome == "unmeasured" and not card.orchestration.decides:
        SubElement(test, "skipped", message="Not graded.")
    elif not result.verdict:
        tag = "skipped" if excused else "failure" if result.verdict is False else "error"
        problem = SubElement(test, tag, message="No regression: " * excused + in_one_line(result))
        problem.text = "\n".join(f"{label}: {text}" for label, text in reasons(result))
    return test
