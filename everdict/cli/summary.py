"""What `run` ends with: the rate, the errors, the flaky cases and the first failures."""

from itertools import islice

from everdict.cli.decisions import print_decision, say_wrapped
from everdict.cli.terminal import Span, say, say_table
from everdict.client import Client
from everdict.client.api import scorecard_path
from everdict.core.metric_names import metric_label, metric_value
from everdict.core.text import clip, counted, one_line
from everdict.errors import listed
from everdict.schemas.results import CaseResult, Outcome, TrialVerdict
from everdict.schemas.scorecards import Movement, ScorecardRecord
from everdict.schemas.summaries import CaseTally, MetricSummary, TrialSummary
from everdict.wording.explanations import percent, rate_in_words, reasons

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
    # A gate tells failures that matter from those that do not.
    _print_first(client, card, "failed", 0 if card.decision else outcomes.failed)
    _print_first(client, card, "error", missing[0])
    _print_first(client, card, "unmeasured", missing[1])
    say()
    say_table([[(label, "bold"), text] for label, text in facts(card)])
    if card.scoring and (moved := card.scoring[-1].moved):
        _print_movement(moved, card.scoring[-1].revision, card.orchestration.trials > 1)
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
        say(
            f"  {words[trial.before]} → {words[trial.after]}  {one_line(trial.case_id, 80)}",
            f" (trial {trial.trial})" * repeats,
        )
    if (more := sum(kinds.values()) - 2 * _SHOWN) > 0:
        say((f"  and {more:,} more (--json lists the first 200)", "dim"))


def _print_heading(card: ScorecardRecord) -> None:
    took = f" in {(card.settled_at - card.created_at).total_seconds():,.1f} s" if card.settled_at else ""
    status = "interrupted" if card.interrupted else "finished" if card.status == "succeeded" else card.status
    say((f"{card.kind.capitalize()} {card.id}", "bold"), f" {status}{took}")
    cases = card.cases
    size = f"{cases:,} of {card.subset.total:,} cases" if card.subset else counted(cases, "case")
    repeats = f" × {card.orchestration.trials} trials" * (card.orchestration.trials > 1)
    if card.orchestration.ingest:
        named = f" of {card.harness.id}" * (card.harness.id != "_traces")
        say(
            (
                f"{counted(card.requested, 'trace')}{named}, {size}"
                + f" of {card.dataset}" * (card.dataset.id != "_traces"),
                "dim",
            )
        )
        return
    say((f"{card.harness} on {card.dataset}, {size}{repeats}", "dim"))


def facts(card: ScorecardRecord) -> list[tuple[str, Span]]:
    assert card.outcomes
    outcomes, totals = card.outcomes, card.verdict_summary
    rows: list[tuple[str, Span]] = []
    if not card.orchestration.decides:
        crashed = f" The agent crashed in {counted(outcomes.failed, 'trial')}." * bool(outcomes.failed)
        rows.append(("Pass rate", f"none: no grader here can pass or fail a case.{crashed}"))
    elif totals:
        rows.append(("Pass rate", rate_in_words(totals)))
    else:
        rows.append(("So far", f"{outcomes.passed:,} passed, {outcomes.failed:,} failed"))
    rows.append(("Errors", _errors(card)))
    if card.trial_summary and card.orchestration.trials > 1 and card.orchestration.decides:
        rows += _repeats(card.trial_summary)
    if card.critical_failures:
        rows.append(("Critical", (f"never passed: {_cases(card.critical_failures)}", "red")))
    metrics = card.summary or []
    if len(metrics) > 1 or (metrics and metrics[0].pass_rate != metrics[0].mean):
        rows += [(one_line(metric_label(metric.metric), 30), _metric(metric)) for metric in metrics[:20]]
    rows += _ignored_checks(card)
    if card.scoring and (used := card.scoring[-1].usage) and used.calls:
        tokens = f", {used.input_tokens:,} tokens in, {used.output_tokens or 0:,} out" if used.input_tokens else ""
        rows.append(
            (
                "Judging",
                f"{counted(used.calls, 'call')}{tokens}, "
                + ("cost unknown" if used.usd is None else f"${used.usd:,.4f}"),
            )
        )
    if card.spent.usd:
        rows.append(("Cost", _cost(card)))
    if replaced := card.origin.replaced_verdicts:
        rows.append(("Biased", (f"retries replaced {counted(replaced, 'failing verdict')}", "yellow")))
    if card.error:
        rows.append(("Stopped", (f"{card.error.message} ({card.error.code}, in {card.error.phase})", "red")))
    if (ingest := card.orchestration.ingest) and ingest.unmatched:
        names = one_line(listed(ingest.first_unmatched, _SHOWN), 200)
        rows.append(
            ("Not scored", (f"{counted(ingest.unmatched, 'trace')} of no case in the dataset: {names}", "yellow"))
        )
    if export := card.export:
        where = f"{export.exported:,} to {export.sink} {export.url or ''}"
        rows.append(
            (
                "Exported",
                where
                if export.status == "succeeded"
                else (f"{export.status}, and still owed: {export.message or export.sink}", "yellow"),
            )
        )
    if card.superseded_by:
        rows.append(("Replaced by", card.superseded_by))
    return rows


def _ignored_checks(card: ScorecardRecord) -> list[tuple[str, Span]]:
    """Names the checks that were written but had no say, so that nobody takes the pass rate for theirs."""
    rows: list[tuple[str, Span]] = []
    for metric in card.summary or []:
        if metric.overruled:
            remedy = "required: true" if metric.metric.startswith("judge:") else "the deciding graders' authority"
            failed = f"{one_line(metric.metric, 60)} failed {counted(metric.overruled, 'trial')} that passed"
            rows.append(("Overruled", (f"{failed}. To let it fail them, give it {remedy}", "yellow")))
    if replaced := card.orchestration.replaced_graders:
        own = ", ".join(f"{grader} on {counted(count, 'case')}" for grader, count in replaced.items())
        advice = "To keep them, set caseGraders: add"
        rows.append(("Replaced", (f"the eval's graders ran in place of {one_line(own, 200)}. {advice}", "yellow")))
    return rows


def _cost(card: ScorecardRecord) -> str:
    total = f"${card.spent.usd:,.4f}"
    if unpriced := card.spent.unpriced:
        return f"at least {total}: it is unknown for {unpriced:,} of the runs and judges' calls"
    traced = card.orchestration.tracing or card.orchestration.ingest
    return total if traced else f"{total} for judges; the agent reports none"


def _errors(card: ScorecardRecord) -> Span:
    assert card.outcomes
    outcomes = card.outcomes
    kinds = {
        "could not run": outcomes.infra_failed,
        "could not be graded": outcomes.unmeasured if card.orchestration.decides else 0,
        "cancelled": outcomes.cancelled,
        "not run": outcomes.requested - outcomes.executed if card.settled_at or card.interrupted else 0,
    }
    if not any(kinds.values()):
        return "0"
    parts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
    return f"{sum(kinds.values()):,} of {counted(card.requested, 'trial')} with no verdict: {parts}", "yellow"


def _repeats(trials: TrialSummary) -> list[tuple[str, Span]]:
    k = trials.k
    flaky = f"{trials.flaky_cases:,} of {counted(trials.cases, 'case')}"
    return [
        (f"pass@{k}", f"{percent(trials.pass_at_k)} of cases pass at least once in {k}"),
        (f"pass^{k}", f"{percent(trials.pass_hat_k[-1])} of cases pass every time"),
        ("Flaky", (f"{flaky}: {_cases(trials.flaky)}", "yellow") if trials.flaky else flaky),
    ]


def _cases(tallies: list[CaseTally]) -> str:
    shown = ", ".join(f"{one_line(case.case_id, 40)} ({case.passed}/{case.trials})" for case in tallies[:_SHOWN])
    return shown + ", …" * (len(tallies) > _SHOWN)


def _metric(metric: MetricSummary) -> str:
    parts = []
    if metric.pass_rate is not None and metric.interval:
        parts.append(f"{percent(metric.pass_rate)} pass ({metric.interval.low:.1%} to {metric.interval.high:.1%})")
    if metric.mean is not None and metric.mean != metric.pass_rate:
        parts.append(f"mean {metric_value(metric.metric, metric.mean)}")
    if metric.mode:
        parts.append(f"mostly {one_line(metric.mode, 40)}")
    return ", ".join(parts + [f"{metric.unmeasured:,} not measured"] * bool(metric.unmeasured))


def _print_first(client: Client, card: ScorecardRecord, outcome: Outcome, total: int) -> None:
    """One trial for each of the first cases. Errors that read the same are shown once."""
    if not total:
        return
    seen: set[object] = set()
    for verdict in client.verdicts(card.id, min(_SHOWN * card.orchestration.trials, 100), outcome=outcome):
        key = verdict.case_id if outcome == "failed" else tuple(reasons(verdict))
        if key not in seen and len(seen) < _SHOWN:
            seen.add(key)
            say()
            print_result(opening(client, card.id, verdict), repeats=card.orchestration.trials > 1)
    if total > len(seen):
        say((f"\n{total - len(seen):,} more: everdict results {card.id} --outcome {outcome}", "dim"))


def opening(client: Client, scorecard_id: str, verdict: TrialVerdict) -> CaseResult:
    """Its result with only the trace's first message, which is all that a summary shows of it."""
    item = next(client.items(scorecard_path(scorecard_id, "results"), 1, caseId=verdict.case_id, trial=verdict.trial))
    item["trace"] = list(islice((event for event in item["trace"] if event["kind"] == "message"), 1))
    return CaseResult.model_validate(item, extra="ignore")


def print_result(result: CaseResult, *, repeats: bool, whole: bool = False) -> None:
    say(LABELS[result.outcome], " ", (one_line(result.case_id, 100), "bold"), f" (trial {result.trial})" * repeats)
    messages = [event for event in result.trace if event.kind == "message"]
    parts = [("task", event.text) for event in messages[:1] if event.role == "user"]
    if whole:
        parts += [("answer", event.text) for event in messages[-1:] if event.role == "assistant"]
    parts += reasons(result, whole=whole)
    if result.outcome == "unmeasured" and all(score.status == "measured" for score in result.scores):
        parts.append(("why", "No grader or judge gave this case a pass or a fail."))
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
