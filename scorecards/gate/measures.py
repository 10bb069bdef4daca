"""This module finds how a change to an eval alters what a case's agent is given, and how it is graded."""

import re
from functools import cached_property
from typing import NamedTuple

from everdict.core.digests import canonical_json, content_digest, text_digest
from everdict.errors import BadRequest, Forbidden
from everdict.plugins import GRADERS
from everdict.pricing import PriceList
from everdict.schemas.cases import EvalCase
from everdict.schemas.judges import SealedJudge
from judges.graders.base import Grader
from judges.graders.catalog import REVISIONS
from judges.graders.checks.combined import WeightedCode
from judges.graders.commands import SandboxGrader
from judges.graders.plans import GradingPlan
from judges.graders.script import Script
from runners.commands.placeholders import PLACEHOLDER
from scorecards.gate.prices import ComparedPrices
from scorecards.scores.revisions import RevisionScores
from scorecards.trials.context import agent_of

_ANSWER_KEY = ("expected", "expected_by_turn", "milestones")
_NOT_GIVEN = {"expected", "first_expected", "milestones", "id", "tags", "graders", "vars", "turns"}


class Measure:
    """A measure is how one scorecard grades, at one scoring revision."""

    def __init__(self, scoring: RevisionScores, prices: ComparedPrices | None = None) -> None:
        """`prices` are those of the candidate that it is compared with."""
        self.scoring, self.card = scoring, scoring.card
        self.prices = prices or ComparedPrices(PriceList.of(self.card.orchestration))
        self.judges = {judge.id: judge for judge in scoring.judges}
        self.judge_digests = {judge.id: judge.digest for judge in scoring.judges}
        revisions = self.card.orchestration.grader_revisions or {}
        self.outdated = {kind for kind, revision in REVISIONS.items() if revisions.get(kind, 1) != revision}
        """These are the kinds of grader whose code has changed since they scored it."""
        self.renamed: dict[str, str] = {}
        """These are the ids that its cases go by in a comparison, where those are not the stored ones."""
        self._compared_plan: GradingPlan | None = None

    def compared_id(self, stored_id: str) -> str:
        return self.renamed.get(stored_id, stored_id)

    def digest_of(self, own_graders: str) -> str:
        """Stands for the graders of a case, given the digest of its own."""
        if own_graders and self.card.orchestration.uses_case_graders:
            return self._plan_digest + own_graders
        return self._plan_digest

    @cached_property
    def _plan_digest(self) -> str:
        plan = self.card.orchestration
        return content_digest([plan.graders, plan.grader_sources] if plan.grader_sources else plan.graders)

    def graders(self, case: EvalCase, target: "Measure") -> dict[str, list[Grader]] | None:
        """Returns them by id, or None if this release refuses one, or the target's code is not at hand any more."""
        by_id: dict[str, list[Grader]] = {}
        try:
            self._compared_plan = self._compared_plan or target._plan.earlier(self.card.orchestration)
            for grader in self._compared_plan.graders(case):
                by_id.setdefault(grader.grader_id, []).append(grader)
        except (BadRequest, Forbidden):
            return None
        return by_id

    @cached_property
    def _plan(self) -> GradingPlan:
        return GradingPlan.of(self.card.orchestration)

    def agent_reads(self, column: str) -> bool:
        return f"vars.{column}" in self._agent_text

    @property
    def agent_reads_id(self) -> bool:
        return "case_id" in PLACEHOLDER.findall(self._agent_text)

    @cached_property
    def _agent_text(self) -> str:
        """What a simulated user is told reaches the agent too."""
        agent, user = agent_of(self.card), self.card.orchestration.user
        return (agent.to_json() if agent else "") + (user.instructions if user else "")


class Regrading(NamedTuple):
    """This is what it takes to give a case's stored trials another scorecard's measure."""

    case: EvalCase
    stale: set[str]
    """These are the ids of the graders whose stored scores no longer count. A judge's is its metric."""
    graders: list[Grader]
    judges: list[SealedJudge]
    changed: set[str]
    """These are the ids, among those graders and judges, that take the place of one that the stored trials had."""


def given_to_agent(case: EvalCase, *measures: Measure) -> str:
    """Returns a digest of the parts of a case that the agent of any of these scorecards is given."""
    columns = sorted(item for item in case.vars.items() if any(one.agent_reads(item[0]) for one in measures))
    said = [turn.content for turn in case.turns]
    return text_digest(case.model_dump_json(exclude=_NOT_GIVEN) + canonical_json([columns, said]))


def is_given_the_same(old: EvalCase, new: EvalCase, source: Measure, target: Measure) -> bool:
    return given_to_agent(old, source, target) == given_to_agent(new, source, target)


def _changed_columns(old: EvalCase, new: EvalCase) -> list[str]:
    return [name for name in {*old.vars, *new.vars} if old.vars.get(name) != new.vars.get(name)]


def regrading(old: EvalCase, new: EvalCase, source: Measure, target: Measure) -> Regrading | None:
    """Returns None if the graders of either side cannot be built."""
    before, after = source.graders(old, target), target.graders(new, target)
    if before is None or after is None:
        return None
    edit = _Edit(old, new)
    plan = Regrading(new, set(before) | {judge.metric for judge in source.judges.values()}, [], [], set())
    # A new one that comes while an old one goes may be the same under another name.
    dropped_a_grader = bool(before.keys() - after.keys())
    dropped_a_judge = bool(source.judges.keys() - target.judges.keys())
    for grader_id, graders in after.items():
        configs = [_config(grader) for grader in graders]
        is_same = configs == [_config(grader) for grader in before.get(grader_id, [])]
        has_a_predecessor = grader_id in before or dropped_a_grader
        if has_a_predecessor and (not is_same or any(map(edit.reaches_grader, graders))):
            plan.changed.add(grader_id)
        elif is_same and not any(grader.kind in source.outdated for grader in graders):
            plan.stale.remove(grader_id)
            continue
        plan.stale.add(grader_id)
        plan.graders.extend(graders)
    for judge in target.judges.values():
        is_same = source.judge_digests.get(judge.id) == target.judge_digests[judge.id]
        if is_same and not edit.reaches_judge(judge):
            plan.stale.remove(judge.metric)
            continue
        plan.judges.append(judge)
        if judge.id in source.judges or dropped_a_judge:
            plan.changed.add(judge.metric)
    return plan


def _config(grader: Grader) -> tuple[type[Grader], dict[str, object]]:
    return type(grader), vars(grader)


class _Edit:
    """These are the parts of a case that changed, and which graders and judges read them."""

    def __init__(self, old: EvalCase, new: EvalCase) -> None:
        self._old, self._new = old, new
        self._answer_key = any(getattr(old, name) != getattr(new, name) for name in _ANSWER_KEY)
        columns = _changed_columns(old, new)
        self._placeholders = [f"vars.{name}" for name in columns]
        self._words = [*columns, "tags"] if old.tags != new.tags else columns

    def reaches_grader(self, grader: Grader) -> bool:
        if grader.kind not in GRADERS.built_in or grader.kind == "python":
            # A grader of the user's own is handed the whole case, and may read any part of it.
            return self._answer_key or bool(self._words)
        if not isinstance(grader, SandboxGrader):
            return self._answer_key
        text = canonical_json(grader)
        if isinstance(grader, Script | WeightedCode):
            return self._answer_key or self._is_named_in_code(text)
        return (self._answer_key and "expected" in text) or any(name in text for name in self._placeholders)

    def reaches_judge(self, judge: SealedJudge) -> bool:
        if self._answer_key or not self._words:
            return self._answer_key
        if judge.spec.cases and judge.spec.applies_to(self._old) != judge.spec.applies_to(self._new):
            return True
        if judge.spec.builtin == "faithfulness" and any("context" in name for name in self._placeholders):
            return True
        text = canonical_json(judge)
        if judge.spec.kind == "model":
            return any(name in text for name in self._placeholders)
        return self._is_named_in_code(text)

    def _is_named_in_code(self, text: str) -> bool:
        """Code is handed the whole case, and is taken to read the parts that it names."""
        return any(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) for word in self._words)
