"""This module prints what `run` ends with: the rate, the errors, the flaky cases and the first failures."""

from itertools import islice

from everdict.cli.decisions import print_decision, say_wrapped
from everdict.cli.groups import causes_of, print_fixes, print_largest_causes, print_weakest_tags
from everdict.client import Client
from everdict.client.api import scorecard_path
from everdict.core.terminal import Span, say, say_table
from everdict.core.text import clip, counted, one_line
from everdict.schemas.groups import Groups
from everdict.schemas.results import CaseResult, Outcome, TrialVerdict
from everdict.schemas.scorecards import Movement, ScorecardRecord
from everdict.schemas.trace import dialogue_of
from everdict.wording.explanations import case_label, reasons
from everdict.wording.facts import facts

_SHOWN = 5
_LINES_OF_OUTPUT = 4
LABELS: dict[Outcome | None, tuple[str, str]] = {
    "passed": ("PASS", "green"),
    "failed": ("FAIL", "red"),
    "error": ("ERROR", "yellow"),
    "unmeasured": ("NO VERDICT", "yellow"),
    "cancelled": ("CANCELLED", "dim"),
    None: ("WITHHELD", "yellow"),
}


def print_summary(client: Client, card: ScorecardRecord) -> None:
    _print_gate(client, card)
    _print_heading(card)
    outcomes = card.outcomes
    if outcomes is None:
        say((card.policy_resolution.reason or "", "yellow"))
        return
    missing = (outcomes.infra_failed, outcomes.unmeasured if card.orchestration.decides else 0)
    causes = causes_of(client, card)
    # A gate tells failures that matter from those that do not.
    _print_first(client, card, causes, "failed", 0 if card.decision else outcomes.failed)
    _print_first(client, card, causes, "error", missing[0])
    _print_first(client, card, causes, "unmeasured", missing[1])
    say()
    say_table([[(label, "bold"), text] for label, text in facts(card)])
    if card.scoring and (moved := card.scoring[-1].moved):
        _print_movement(moved, card.scoring[-1].revision, card.orchestration.trials > 1)
    print_weakest_tags(client, card, causes)
    print_largest_causes(card, causes)
    if card.fixes:
        print_fixes(card.fixes)
    for override in (gate.override for gate in card.gates if gate.override):
        say_wrapped(f"Overridden by {override.by} on {override.at.astimezone():%Y-%m-%d}: {override.reason}")
    if card.interrupted:
        say(f"\nTo go on: everdict resume {card.id}")
    elif card.error and card.error.code == "COST_UNKNOWN":
        say("\nChange the eval as that says, and run it again.")
    elif card.status == "failed" or (card.status == "succeeded" and any(missing)):
        say(f"\nTo run the trials with no verdict again: everdict retry {card.id}")


def _print_gate(client: Client, card: ScorecardRecord) -> None:
    decision = card.decision or next(reversed(card.gates), None)
    if decision is None:
        return
    if (read := decision.candidate_scoring) and read.revision != card.revision:
        say(f"Its gate decided {decision.decision} on revision {read.revision}, which is no longer current.")
        say(f"To gate these scores: everdict gate {decision.baseline} {card.id}")
    else:
        print_decision(client, decision)
    say()


def _print_movement(moved: Movement, revision: int, repeats: bool) -> None:
    kinds = {
        "pass → fail": moved.to_fail,
        "fail → pass": moved.to_pass,
        "newly decided": moved.gained,
        "lost": moved.lost,
    }
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
    say((f"\nRevision {revision}: ", "bold"), f"verdicts moved: {counts}" if counts else "no verdict moved")
    words = {True: "pass", False: "fail", None: "none"}
    for trial in sorted(moved.trials, key=lambda trial: (trial.before is None, trial.after is True))[: 2 * _SHOWN]:
        number = f" (trial {trial.trial})" if repeats else ""
        say(f"  {words[trial.before]} → {words[trial.after]}  {case_label(trial.case_id, trial.task, 80)}", number)
    if (more := sum(kinds.values()) - 2 * _SHOWN) > 0:
        say((f"  and {more:,} more (--json lists the first 200)", "dim"))


def _print_heading(card: ScorecardRecord) -> None:
    took = f" in {(card.settled_at - card.created_at).total_seconds():,.1f} s" if card.settled_at else ""
    status = "finished" if card.status == "succeeded" else str(card.status)
    if card.interrupted:
        status = "interrupted"
    say((f"{card.kind.capitalize()} {card.id}", "bold"), f" {status}{took}")
    cases = card.cases
    size = f"{cases:,} of {card.subset.total:,} cases" if card.subset else counted(cases, "case")
    repeats = f" × {card.orchestration.trials} trials" if card.orchestration.trials > 1 else ""
    if card.orchestration.ingest:
        of_harness = "" if card.harness.id == "_traces" else f" of {card.harness.id}"
        of_dataset = "" if card.dataset.id == "_traces" else f" of {card.dataset}"
        say((f"{counted(card.requested, 'trace')}{of_harness}, {size}{of_dataset}", "dim"))
    else:
        say((f"{card.harness} on {card.dataset}, {size}{repeats}", "dim"))
    if variant := card.origin.variant:
        say((f"{variant.name}, a variant of {variant.matrix}", "dim"))


def _print_first(client: Client, card: ScorecardRecord, causes: Groups, outcome: Outcome, total: int) -> None:
    """Prints a trial of each of the largest causes, then the first cases. Errors that read alike are shown once."""
    if not total:
        return
    seen: set[object] = set()
    # The groups of a scorecard that is still at work are not stored, so its results cannot be listed by them.
    largest = causes.groups[:_SHOWN] if card.verdict_summary else []
    typical = [
        verdict for group in largest for verdict in client.verdicts(card.id, 1, outcome=outcome, group=group.key)
    ]
    for verdict in [*typical, *client.verdicts(card.id, min(_SHOWN * card.orchestration.trials, 100), outcome=outcome)]:
        key = verdict.case_id if outcome == "failed" else tuple(reasons(verdict))
        if key not in seen and len(seen) < _SHOWN:
            seen.add(key)
            say()
            print_result(result_with_task(client, card.id, verdict), repeats=card.orchestration.trials > 1)
    if total > len(seen):
        say((f"\n{total - len(seen):,} more: everdict results {card.id} --outcome {outcome}", "dim"))


def result_with_task(client: Client, scorecard_id: str, verdict: TrialVerdict) -> CaseResult:
    """Returns the trial's result with only the trace's first message, which is all that a summary shows of it."""
    item = next(client.items(scorecard_path(scorecard_id, "results"), 1, caseId=verdict.case_id, trial=verdict.trial))
    item["trace"] = list(islice((event for event in item["trace"] if event["kind"] == "message"), 1))
    return CaseResult.model_validate(item, extra="ignore")


def print_result(result: CaseResult, *, repeats: bool, whole: bool = False) -> None:
    trial = f" (trial {result.trial})" if repeats else ""
    say(LABELS[result.outcome], " ", (case_label(result.case_id, result.task, 100), "bold"), trial)
    messages = [event for event in result.trace if event.kind == "message"]
    parts = [("id", result.case_id)] if result.task else []
    if whole or not result.task:
        parts += [("task", event.text) for event in messages[:1] if event.role == "user"]
    if whole and result.conversation:
        parts += [("user" if said.role == "user" else "agent", said.text) for said in dialogue_of(result.trace)[1:]]
    elif whole:
        parts += [("answer", event.text) for event in messages[-1:] if event.role == "assistant"]
    parts += reasons(result, whole=whole)
    if result.outcome == "unmeasured" and all(score.status == "measured" for score in result.scores):
        parts.append(("why", "No grader or judge gave this case a pass or a fail."))
    if result.conversation and result.conversation.ended_by == "maxTurns":
        parts.append(("ended", f"It reached maxTurns ({result.conversation.turns})."))
    if result.truncated:
        parts.append(("cut", f"Only the end of {' and '.join(result.truncated)} was kept."))
    rows: list[list[Span]] = [
        [(one_line(label, 30).ljust(8) if not number else "", "dim"), line]
        for label, text in parts
        for number, line in enumerate((text.strip().splitlines() or [""]) if whole else _excerpt(label, text))
    ]
    if rows:
        say_table(rows, indent="  ")


def _excerpt(label: str, text: str) -> list[str]:
    if label in ("output", "stderr"):
        return [clip(line, 160) for line in text.splitlines()[-_LINES_OF_OUTPUT:]]
    return [one_line(text, 100 if label in ("task", "expected", "actual") else 300)]
