"""Prompt templates, and what a judge is asked to judge by."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.judges import Criterion, RubricSpec, SealedJudge
from judges.graders import columns
from runners.commands.placeholders import PLACEHOLDER, names_in, require_values

_PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_-]*)\}")
_COLUMN = r"\{\{ *(vars\.[^{}\n]{0,200}[^{}\s]) *\}\}"
_PLACEHOLDER_OR_COLUMN = re.compile(rf"{_PLACEHOLDER.pattern}|{_COLUMN}")

OF_THE_JUDGE = ("rubric", "criteria", "verdict_instruction")
OF_THE_CASE = ("task", "expected")
OF_THE_RUN = ("dom", "diff", "final_answer", "response", "required_evidence", "trace")
BUILT_IN = (*OF_THE_JUDGE, *OF_THE_CASE, *OF_THE_RUN)


def placeholders(template: str) -> list[str]:
    return list(dict.fromkeys(_PLACEHOLDER.findall(template)))


def fill(template: str, values: Mapping[str, str]) -> str:
    """One pass, so that a value is never read as a template. Unknown names stay as typed."""
    return _PLACEHOLDER_OR_COLUMN.sub(lambda found: values.get(found[1] or found[2], found[0]), template)


def check_template(template: str | None, where: str) -> None:
    if template is not None and "verdict_instruction" not in placeholders(template):
        raise BadRequest(f"{where} must contain {{verdict_instruction}}, which tells the judge how to answer.")


class Instructions(NamedTuple):
    rubric: str | None
    criteria: list[Criterion]
    template: str | None
    shows_screenshot: bool

    @classmethod
    def of(cls, sealed: SealedJudge, case: EvalCase | None = None) -> Self:
        """The judge's own criteria and template win over its rubric's. A case's milestones join the criteria."""
        spec = sealed.spec
        rubric = sealed.rubric.spec if sealed.rubric else RubricSpec.model_construct()
        milestones = {
            milestone.id: Criterion.model_construct(id=f"milestone:{milestone.id}", description=milestone.description)
            for milestone in (case.milestones if case else [])
        }
        wanted = "screenshot" in spec.inputs or any(need.kind == "screenshot" for need in spec.requires)
        criteria = [*(spec.criteria or rubric.criteria), *milestones.values()]
        template = spec.prompt_template or rubric.prompt_template
        return cls(rubric.text, criteria, template, wanted and not sealed.harness)

    @property
    def _texts(self) -> list[str]:
        return [self.rubric or "", *(criterion.description for criterion in self.criteria)]

    @property
    def double_braces(self) -> set[str]:
        """Every name in double braces. A rubric may well quote such a name, so not all are placeholders."""
        return {name for text in [*self._texts, self.template or ""] for name in PLACEHOLDER.findall(text)}

    @property
    def case_placeholders(self) -> set[str]:
        """The names, such as `vars.tone`, that each case must have a value for."""
        names = {name for text in self._texts for name in names_in(text, columns.OF_THE_CASE)}
        return names | names_in(self.template or "", ())

    def filled(self, values: Mapping[str, str]) -> Self:
        """Returns it with the case's values in the rubric and the criteria. `fill` does the template."""

        def with_values(text: str) -> str:
            return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)

        criteria = [item.model_copy(update={"description": with_values(item.description)}) for item in self.criteria]
        return self._replace(rubric=self.rubric and with_values(self.rubric), criteria=criteria)

    def check_case(self, case: EvalCase) -> None:
        require_values(self.case_placeholders, case)
        bare_columns = (self.double_braces & case.vars.keys()) - {*BUILT_IN, *columns.OF_THE_CASE}
        if bare_columns:
            name = min(bare_columns)
            raise BadRequest(f"{{{{{name}}}}} would stay as typed. For the column, write {{{{vars.{name}}}}}.")

    def check(self) -> None:
        check_template(self.template, "promptTemplate")
        if self.template is None or self.shows_screenshot:
            return
        if set(placeholders(self.template)) <= {*OF_THE_JUDGE, *OF_THE_CASE}:
            raise BadRequest("promptTemplate shows nothing that the agent did. Add {final_answer} or {trace}.")
