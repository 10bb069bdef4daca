"""This module words causes and slices in the same way for the terminal, Markdown and the pages."""

from everdict.core.metric_names import LATENCY, metric_value
from everdict.core.text import counted, one_line
from everdict.schemas.groups import COLUMN_PREFIX, Concentration, Group, GroupedReasons

CAUSES_SHOWN = 5


def size_in_words(group: Group) -> str:
    trials = counted(group.total, "trial")
    return trials if group.cases == group.total else f"{trials} of {counted(group.cases, 'case')}"


def feature_name(found: Concentration) -> str:
    value = one_line(found.value, 40)
    if found.by in ("tag", "tool"):
        return f"{found.by} {value}"
    return f"{one_line(found.by.removeprefix(COLUMN_PREFIX), 30)} = {value}"


def concentration_in_words(found: Concentration) -> str:
    return f"{feature_name(found)}: {found.share:.0%} of these cases, {found.share_elsewhere:.0%} of the others"


def cost_in_words(group: Group) -> str:
    if group.usd_per_trial is None:
        return "-"
    trials = group.total + group.errors
    priced = f" ({group.priced_trials:,} of {trials:,} priced)" if group.priced_trials < trials else ""
    return metric_value("usd", group.usd_per_trial) + priced


def latency_in_words(group: Group) -> str:
    return "-" if group.latency_ms is None else metric_value(LATENCY, group.latency_ms)


def reasons_in_words(report: GroupedReasons) -> str:
    tokens = f"{report.input_tokens or 0:,} tokens in and {report.output_tokens or 0:,} out"
    cost = "an unknown cost, since the model has no prices" if report.usd is None else metric_value("usd", report.usd)
    calls, trials = counted(report.calls, "call"), counted(report.trials, "trial")
    if report.estimated:
        said = f"{report.model} would read the reasons of {trials} in {calls}: about {tokens}, for {cost}."
    else:
        said = f"{report.model} grouped {report.grouped:,} of {trials} in {calls}: {tokens}, for {cost}."
    if report.problem:
        said += f" It stopped early. {one_line(report.problem, 300)}"
    if report.left:
        said += f" That leaves {counted(report.left, 'trial')} for another request."
    return said
