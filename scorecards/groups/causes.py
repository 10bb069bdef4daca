"""This module describes each cause: its size, its examples, and what its cases have in common."""

from collections import Counter, defaultdict

from everdict.core.text import one_line
from everdict.schemas.cases import EvalCase
from everdict.schemas.groups import CAUSE, Example
from everdict.wording.explanations import in_one_line
from scorecards.groups.table import TrialTable, Values, group_key
from scorecards.models import Trial, TrialGroup
from scorecards.rules.causes.concentrations import FEWEST_CASES, Feature, Sample, concentrations
from scorecards.rules.causes.grouping import Cause
from scorecards.scores.revisions import with_scores

_EXAMPLES = 3
_TASK_CHARS = 200
_TOOL = "tool"


def described(table: TrialTable, causes: list[Cause], columns: dict[str, Values]) -> list[TrialGroup]:
    if not causes:
        return []
    # One trial stands for each of a cause's cases, so that repeats count once.
    firsts = [{table.trials[pk].case: pk for pk in reversed(cause.trials)} for cause in causes]
    chosen = [sorted(first.values())[:_EXAMPLES] for first in firsts]
    examples = _examples(table, [pk for trial_ids in chosen for pk in trial_ids])
    features = _Features(table, columns)
    samples = [features.sample(first, cause) for first, cause in zip(firsts, causes, strict=True)]
    groups = []
    for cause, shown, found in zip(
        causes, chosen, concentrations(samples, len(table.by_case), features.count), strict=True
    ):
        summary = table.summary(CAUSE, cause.name, cause.trials)
        summary.key = group_key(CAUSE, cause.clue.kind, cause.clue.subject, cause.pattern)
        summary.total, summary.pass_rate, summary.interval = len(cause.trials), None, None
        summary.kind, summary.subject, summary.pattern = cause.clue.kind, cause.clue.subject, cause.pattern
        summary.by_model = cause.clue.by_model or None
        summary.concentrations, summary.examples = found, [examples[pk] for pk in shown]
        groups.append(TrialGroup.of(CAUSE, summary, cause.trials))
    return groups


class _Features:
    def __init__(self, table: TrialTable, columns: dict[str, Values]) -> None:
        self._table = table
        self._of_case: dict[int, list[Feature]] = defaultdict(list)
        self._totals = Counter((_TOOL, tool) for case in table.by_case for tool in self._usual_tools(case))
        for by, values in columns.items():
            for value, cases in values.items():
                if len(cases) >= FEWEST_CASES:
                    feature = (by, value)
                    self._totals[feature] = len(cases)
                    for case in cases:
                        self._of_case[case].append(feature)
        self.count = len(self._totals)

    def _usual_tools(self, case: int) -> tuple[str, ...]:
        """A case that is outside a cause is represented by its first trial."""
        return self._table.trials[self._table.by_case[case][0]].tools

    def sample(self, trial_of_case: dict[int, int], cause: Cause) -> Sample:
        inside = Counter(feature for case in trial_of_case for feature in self._of_case.get(case, ()))
        counted = inside + Counter((_TOOL, tool) for case in trial_of_case for tool in self._usual_tools(case))
        inside.update((_TOOL, tool) for pk in trial_of_case.values() for tool in self._table.trials[pk].tools)
        if cause.clue.kind == "tool":
            # That a failing tool was called says nothing new.
            del inside[_TOOL, cause.clue.subject]
        outside = {feature: self._totals[feature] - counted[feature] for feature in inside}
        return Sample(len(trial_of_case), inside, outside)


def _examples(table: TrialTable, trial_ids: list[int]) -> dict[int, Example]:
    ladder, judged = table.scoring.ladder, table.scoring.judge_scores(trial_ids)
    assert ladder
    columns = ("pk", "number", "case__document", "receipt__run_id", "receipt__run__findings")
    found = {}
    for pk, number, document, run_id, stored in (
        Trial.objects.filter(pk__in=trial_ids).values_list(*columns).iterator(20)
    ):
        case, findings = EvalCase.model_validate_json(document), with_scores(stored, judged.get(pk))
        findings.scores = list(ladder.decide(findings).scores)
        task = one_line(case.task, _TASK_CHARS)
        found[pk] = Example(case_id=case.id, task=task, trial=number, run_id=run_id, detail=in_one_line(findings))
    return found
