"""This module finds which graders apply to each case of a submission, and what they declare about the verdict."""

from collections import Counter
from collections.abc import Iterator

from everdict.core.digests import SequenceDigest
from everdict.errors import BadRequest
from everdict.plugins import GRADERS
from everdict.schemas.cases import InlineDataset
from everdict.schemas.policy import Match, MetricRule
from everdict.schemas.registry import Ref
from everdict.schemas.scorecards import Orchestration
from everdict.schemas.scores import GraderSpec
from everdict.schemas.submissions import Grading
from everdict.workspaces.access import Caller
from judges.graders.base import Grader, is_reserved
from judges.graders.catalog import GraderCatalog
from judges.graders.columns import depends_on_case, refuse_unknown_placeholders
from judges.graders.plans import GradingPlan, grading_digest
from scorecards.submission.selection import SelectedCase


class GradingReview:
    """Give it each selected case, then call `seal`."""

    def __init__(self, caller: Caller, request: Grading, dataset: Ref | InlineDataset | None) -> None:
        self._caller = caller
        self._rules: dict[tuple[str | None, str | None], MetricRule] = {}
        self._case_graders = SequenceDigest()
        self._cases_by_grader: Counter[str] = Counter()
        self._catalog = GraderCatalog(request.root)
        self._specs = normal_form(request, self._catalog)
        self.plan = GradingPlan(self._specs, _adds_case_graders(request, dataset), self._catalog)
        if self.plan.common:
            self._declare(self._specs or [], self.plan.common)

    @property
    def rules(self) -> list[MetricRule]:
        return list(self._rules.values())

    @property
    def decides(self) -> bool:
        return any(rule.authority != "observational" for rule in self._rules.values())

    def add_rule(self, rule: MetricRule) -> None:
        self._rules[rule.match.grader, rule.match.metric] = rule

    def add(self, selected: SelectedCase) -> list[Grader]:
        """Returns the case's graders. Raises BadRequest if one of them could never grade it."""
        case = selected.case
        self._case_graders.add(selected.grading_digest)
        if case.graders:
            self._cases_by_grader.update({spec.id for spec in case.graders})
        try:
            graders = self.plan.graders(case)
            if not self.plan.is_common(case):
                self._declare(self.plan.specs(case), graders)
            if self.plan.uses_case_graders:
                for spec in case.graders:
                    refuse_unknown_placeholders(spec)
        except BadRequest as error:
            if repr(case.id) in error.message:
                raise
            raise BadRequest(f"The case {case.id!r}: {error.message}") from None
        for grader in graders:
            grader.check(case)
        return graders

    def seal(self, sealed: Orchestration) -> str:
        """Records the graders in `sealed`, and returns their digest for the manifest."""
        sealed.graders = self._specs
        if self._catalog.sources:
            sealed.grader_sources, sealed.grader_folder = self._catalog.sources, self._catalog.folder
        if self._specs is not None and self._cases_by_grader:
            if self.plan.uses_case_graders:
                sealed.case_graders = "add"
            else:
                sealed.replaced_graders = dict(self._cases_by_grader)
        return grading_digest(sealed, str(self._case_graders))

    def _declare(self, specs: list[GraderSpec], graders: list[Grader]) -> None:
        for spec, grader in zip(specs, graders, strict=True):
            for rule in _declared(spec, grader):
                if rule.authority == "ground_truth" and grader.authority != "ground_truth":
                    self._caller.require("graders:declare-ground-truth")
                if self._rules.setdefault((rule.match.grader, rule.match.metric), rule) != rule:
                    raise BadRequest(
                        f"Two {grader.grader_id} graders disagree on the authority, direction or max of "
                        f"{rule.match.metric or 'their metrics'}. Give each its own config.id."
                    )


def _adds_case_graders(request: Grading, dataset: Ref | InlineDataset | None) -> bool:
    """Whoever wrote the eval also wrote its own cases, but a registered dataset and Harbor tasks come from others."""
    if request.case_graders:
        return request.case_graders == "add"
    return isinstance(dataset, InlineDataset) and dataset.harbor is None


def normal_form(request: Grading, catalog: GraderCatalog | None = None) -> list[GraderSpec] | None:
    """Returns each config as its grader reads it, so that `1` and `1.0` seal alike. A wrong config is refused."""
    if request.graders is None:
        return None
    catalog = catalog or GraderCatalog(request.root)
    normal = []
    for spec in request.graders:
        refuse_unknown_placeholders(spec)
        if depends_on_case(spec):
            normal.append(spec)
        else:
            config = catalog.build(spec).model_dump(mode="json", exclude_defaults=True)
            normal.append(spec.model_copy(update={"config": config}))
    return normal


def _declared(spec: GraderSpec, grader: Grader) -> Iterator[MetricRule]:
    authority = spec.authority or ("objective" if grader.is_trace_check else grader.authority)
    direction = spec.direction or grader.direction
    if authority != "observational" and grader.authority == "observational" and not grader.is_trace_check:
        raise BadRequest(
            f"{spec.id} gives a number here, not a pass or a fail, so its authority cannot be {authority}."
        )
    if spec.metrics and not grader.names_own_metrics:
        raise BadRequest(f"{spec.id} has one metric. Put 'authority' and 'direction' on the grader, not in 'metrics'.")
    for metric in spec.metrics:
        if is_reserved(metric.id):
            raise BadRequest(f"{spec.id}: the metric {metric.id!r} is reserved for the grader or judge that owns it.")
        yield MetricRule(
            match=Match(grader=grader.grader_id, metric=metric.id),
            authority=metric.authority or authority,
            direction=metric.direction or direction,
        )
    yield MetricRule(
        match=Match(grader=grader.grader_id, metric=None if grader.names_own_metrics else grader.metric_name),
        authority=authority,
        direction=direction,
        veto=grader.is_trace_check and authority != "observational",
    )
    if grader.kind not in GRADERS.built_in and not grader.names_own_metrics:
        # It may report more metrics, and one that is named like a built-in one must not get that one's authority.
        yield MetricRule(match=Match(grader=grader.grader_id), authority=authority)
