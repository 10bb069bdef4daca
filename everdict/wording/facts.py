"""This module words a scorecard's totals as labelled rows, for the terminal, the reports and the pages."""

from everdict.core.metric_names import is_of_a_judge, metric_label, metric_value
from everdict.core.terminal import Span
from everdict.core.text import counted, one_line
from everdict.errors import listed
from everdict.schemas.conversations import ConversationSummary
from everdict.schemas.scorecards import ScorecardRecord
from everdict.schemas.summaries import CaseTally, MetricSummary, TrialSummary
from everdict.wording.explanations import case_label, percent, rate_in_words

_SHOWN = 5


def facts(card: ScorecardRecord) -> list[tuple[str, Span]]:
    assert card.outcomes
    outcomes, totals = card.outcomes, card.verdict_summary
    rows: list[tuple[str, Span]] = []
    if not card.orchestration.decides:
        crashed = f" The agent crashed in {counted(outcomes.failed, 'trial')}." if outcomes.failed else ""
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
        cost = "cost unknown" if used.usd is None else f"${used.usd:,.4f}"
        rows.append(("Judging", f"{counted(used.calls, 'call')}{tokens}, {cost}"))
    if card.conversations:
        rows += _conversations(card.conversations)
    if card.spent.whole_usd or card.spent.unpriced:
        rows.append(("Cost", _cost(card)))
    if reused := card.spent.reused_runs:
        rows.append(("Reused", f"{counted(reused, 'trial')} had replies of the baseline, so this is in no trend"))
    if replaced := card.origin.replaced_verdicts:
        rows.append(("Biased", (f"retries replaced {counted(replaced, 'failing verdict')}", "yellow")))
    if card.error:
        rows.append(("Stopped", (f"{card.error.message} ({card.error.code}, in {card.error.phase})", "red")))
    if (ingest := card.orchestration.ingest) and ingest.unmatched:
        names = one_line(listed(ingest.first_unmatched, _SHOWN), 200)
        unmatched = counted(ingest.unmatched, "trace")
        rows.append(("Not scored", (f"{unmatched} of no case in the dataset: {names}", "yellow")))
    if (export := card.export) and export.status == "succeeded":
        rows.append(("Exported", f"{export.exported:,} to {export.sink} {export.url or ''}"))
    elif export:
        rows.append(("Exported", (f"{export.status}, and still owed: {export.message or export.sink}", "yellow")))
    if card.superseded_by:
        rows.append(("Replaced by", card.superseded_by))
    return rows


def _conversations(totals: ConversationSummary) -> list[tuple[str, Span]]:
    length = f"{totals.turns / totals.trials:.1f} on average"
    rows: list[tuple[str, Span]] = [("Turns", length)]
    if stopped := totals.reached_max_turns:
        rows = [("Turns", (f"{length}; {stopped:,} of {counted(totals.trials, 'trial')} reached maxTurns", "yellow"))]
    if used := totals.user_usage:
        tokens = f"{used.prompt_tokens:,} tokens in, {used.completion_tokens:,} out"
        cost = "cost unknown" if used.unpriced_calls else f"${used.usd:,.4f}"
        rows.append(("Simulated user", f"{counted(used.calls, 'call')}, {tokens}, {cost}"))
    return rows


def _ignored_checks(card: ScorecardRecord) -> list[tuple[str, Span]]:
    """Names the checks that were written but had no say, so that nobody takes the pass rate for theirs."""
    rows: list[tuple[str, Span]] = []
    for metric in card.summary or []:
        if metric.overruled:
            remedy = "required: true" if is_of_a_judge(metric.metric) else "the deciding graders' authority"
            failed = f"{one_line(metric.metric, 60)} failed {counted(metric.overruled, 'trial')} that passed"
            rows.append(("Overruled", (f"{failed}. To let it fail them, give it {remedy}", "yellow")))
    if replaced := card.orchestration.replaced_graders:
        own = ", ".join(f"{grader} on {counted(count, 'case')}" for grader, count in replaced.items())
        advice = "To keep them, set caseGraders: add"
        rows.append(("Replaced", (f"the eval's graders ran in place of {one_line(own, 200)}. {advice}", "yellow")))
    return rows


def _cost(card: ScorecardRecord) -> str:
    total = f"${card.spent.whole_usd:,.4f}"
    if card.spent.inherited_usd:
        total += f" (${card.spent.inherited_usd:,.4f} of it for inherited trials)"
    if not card.spent.whole_usd:
        return "unknown. If a model has no listed price, give it one in 'prices'"
    if unpriced := card.spent.unpriced:
        return f"at least {total}: it is unknown for {unpriced:,} of the runs and judges' calls"
    traced = card.orchestration.sees_model_calls or card.orchestration.ingest
    if card.orchestration.user:
        return f"{total} with the simulated user's" if traced else f"{total}; the agent reports none"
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
    shown = ", ".join(
        f"{case_label(case.case_id, case.task, 40)} ({case.passed}/{case.trials})" for case in tallies[:_SHOWN]
    )
    return f"{shown}, …" if len(tallies) > _SHOWN else shown


def _metric(metric: MetricSummary) -> str:
    parts = []
    if metric.pass_rate is not None and metric.interval:
        parts.append(f"{percent(metric.pass_rate)} pass ({metric.interval.low:.1%} to {metric.interval.high:.1%})")
    if metric.mean is not None and metric.mean != metric.pass_rate:
        parts.append(f"mean {metric_value(metric.metric, metric.mean)}")
    if metric.mode:
        parts.append(f"mostly {one_line(metric.mode, 40)}")
    if metric.unmeasured:
        parts.append(f"{metric.unmeasured:,} not measured")
    return ", ".join(parts)
