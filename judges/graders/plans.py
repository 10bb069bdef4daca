"""Which graders grade a case: the eval's, its own, or both."""

from typing import Self

from pydantic import ConfigDict

from everdict.core.digests import content_digest
from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.scorecards import Orchestration
from everdict.schemas.scores import GraderSpec, Score
from judges.graders.base import GradeContext, Grader
from judges.graders.catalog import GraderCatalog
from judges.graders.columns import depends_on_case, filled_for


class GradingPlan:
    def __init__(self, graders: list[GraderSpec] | None, adds_case_graders: bool, catalog: GraderCatalog) -> None:
        self.catalog = catalog
        self._specs = graders or []
        self.uses_case_graders = graders is None or adds_case_graders
        self.common: list[Grader] | None = None
        """The eval's graders, built once, unless a config takes values from the case."""
        if not any(depends_on_case(spec) for spec in self._specs):
            self.common = [catalog.build(spec) for spec in self._specs]

    @classmethod
    def of(cls, sealed: Orchestration) -> Self:
        """Raises BadRequest if an outside grader is no longer the code that was sealed."""
        catalog = GraderCatalog(sealed.grader_folder)
        for kind, digest in (sealed.grader_sources or {}).items():
            if catalog.source_of(kind) != digest:
                raise BadRequest(
                    f"The grader {kind} was edited after the scorecard sealed it. Restore it, or run the eval again."
                )
        return cls(sealed.graders, sealed.case_graders == "add", catalog)

    def earlier(self, sealed: Orchestration) -> "GradingPlan":
        """Returns another scorecard's plan, to compare with this one. It loads no code that this one lacks."""
        catalog = GraderCatalog()
        for kind, digest in (sealed.grader_sources or {}).items():
            is_same = self.catalog.sources.get(kind) == digest
            catalog.outside[kind] = self.catalog.find(kind) if is_same else type("Gone", (_Gone,), {"kind": kind})
        return GradingPlan(sealed.graders, sealed.case_graders == "add", catalog)

    def is_common(self, case: EvalCase) -> bool:
        """Whether the case is graded by `common` alone."""
        return self.common is not None and not (self.uses_case_graders and case.graders)

    def specs(self, case: EvalCase) -> list[GraderSpec]:
        """Returns the specs that grade the case, with its values filled in."""
        specs = self._specs
        if self.uses_case_graders and case.graders:
            # A case that brings its own check and no expected answer leaves answer-match nothing to compare.
            if case.expected is None and not case.expected_by_turn:
                specs = [spec for spec in specs if not _compares_with_expected(spec)]
            specs = specs + [spec for spec in case.graders if spec not in specs]
        return [filled_for(spec, case) if depends_on_case(spec) else spec for spec in specs]

    def graders(self, case: EvalCase) -> list[Grader]:
        if self.common is not None and self.is_common(case):
            return self.common
        return [self.catalog.build(spec) for spec in self.specs(case)]


class _Gone(Grader):
    """It stands for an outside grader that has since been edited or dropped."""

    model_config = ConfigDict(extra="ignore")

    def grade(self, context: GradeContext) -> list[Score]:
        raise NotImplementedError


def _compares_with_expected(spec: GraderSpec) -> bool:
    own_answer = {"answer-match": "expect", "similarity": "reference"}.get(spec.id)
    return own_answer is not None and own_answer not in spec.config


def grading_digest(sealed: Orchestration, of_case_graders: str) -> str:
    """The seal of all the graders in force, given the digest of the cases' own."""
    of_specs = _specs_digest(sealed, of_case_graders)
    return content_digest([of_specs, sealed.grader_sources]) if sealed.grader_sources else of_specs


def _specs_digest(sealed: Orchestration, of_case_graders: str) -> str:
    if sealed.graders is None:
        return of_case_graders
    if sealed.case_graders == "add":
        return content_digest([sealed.graders, of_case_graders])
    return content_digest(sealed.graders)
