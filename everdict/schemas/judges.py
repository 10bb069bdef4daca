"""These shapes describe rubrics and judges, as they are written and as they are sealed."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator
from pydantic.alias_generators import to_camel

from everdict.core.digests import content_digest, short
from everdict.core.metric_names import judge_metric
from everdict.schemas.base import Name, RelativePath, Seconds, Shape, Text
from everdict.schemas.cases import EvalCase
from everdict.schemas.completions import DotPath
from everdict.schemas.harnesses import Environment, HarnessSpec
from everdict.schemas.model_specs import ModelRef, ModelSpec, Provider, Words
from everdict.schemas.registry import NewVersion, Ref

JudgeKind = Literal["model", "code", "harness"]
BuiltIn = Literal["correctness", "faithfulness", "relevance", "refusal", "no-refusal", "similarity"]


def _no_colon(name: str) -> str:
    if ":" in name:
        raise ValueError("must have no colon, which separates the parts of a metric's name")
    return name


MetricPart = Annotated[Name, Field(max_length=80), AfterValidator(_no_colon)]
Share = Annotated[float, Field(ge=0, le=1)]


def _form(value: Any) -> str:
    if isinstance(value, dict):
        return "<named>" if "ref" in value or value.keys() <= {"id", "version", "env"} else "<inline>"
    if isinstance(value, Ref | ModelRef):
        return "<named>"
    return "<inline>" if isinstance(value, Shape) else "<text>"


ModelBinding = Annotated[
    Annotated[Words, Tag("<text>")] | Annotated[ModelRef, Tag("<named>")] | Annotated[ModelSpec, Tag("<inline>")],
    Discriminator(_form),
]
"""Text is the id of a registered model, or else a provider's own name for one."""


class Criterion(Shape):
    id: MetricPart
    description: Words
    weight: float = Field(default=1, gt=0, le=1e6)
    pass_threshold: Share | None = None


def _distinct(criteria: list[Criterion]) -> list[Criterion]:
    ids = [criterion.id for criterion in criteria]
    if repeated := [name for name in ids if ids.count(name) > 1]:
        raise ValueError(f"the id {repeated[0]!r} is given twice")
    return criteria


Criteria = Annotated[list[Criterion], Field(max_length=50), AfterValidator(_distinct)]


class RubricSpec(Shape):
    text: Words | None = None
    criteria: Criteria = []
    prompt_template: Words | None = None
    description: Text | None = None
    tags: list[Text] = []

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.text or self.criteria or self.prompt_template):
            raise ValueError("give 'text', 'criteria' or 'promptTemplate'")
        return self


class RubricRegistration(RubricSpec):
    id: Name
    version: NewVersion


RubricChoice = Annotated[
    Annotated[Words, Tag("<text>")] | Annotated[Ref, Tag("<named>")] | Annotated[RubricSpec, Tag("<inline>")],
    Discriminator(_form),
]


class DocumentSource(Shape):
    """Where to find the documents that the agent retrieved."""

    field: DotPath | None = Field(default=None, description="A path in an answer that is JSON.")
    tool: Text | None = Field(default=None, min_length=1, description="The tool whose results they are.")

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.field is None) == (self.tool is None):
            raise ValueError("give either 'field' or 'tool'")
        return self


class Requirement(Shape):
    """Evidence without which a run is not judged."""

    kind: Literal["final_answer", "tool_call", "dom", "screenshot", "artifact", "span"]
    name: Text | None = Field(default=None, description="Of the tool call or the span.")
    role: Text | None = Field(default=None, description="Of the artifact.")

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "span" and not self.name:
            raise ValueError("a span needs a 'name'")
        if (self.name and self.kind not in ("tool_call", "span")) or (self.role and self.kind != "artifact"):
            raise ValueError("'name' is only for a tool_call or a span, and 'role' only for an artifact")
        return self

    def __str__(self) -> str:
        return f"{self.kind} {self.name or self.role or ''}".strip()


ContextChoice = Annotated[
    Annotated[Words, Tag("<text>")] | Annotated[DocumentSource, Tag("<inline>")],
    Discriminator(lambda value: "<inline>" if isinstance(value, dict | DocumentSource) else "<text>"),
]


class JudgedCases(Shape):
    """A case is judged if it has one of these ids, or one of these tags."""

    ids: list[Text] = []
    tags: list[Text] = []

    @model_validator(mode="after")
    def _names_some(self) -> Self:
        if not (self.ids or self.tags):
            raise ValueError("give 'ids' or 'tags'")
        return self


_PROMPTED = {"builtin", "reference", "context", "rubric", "criteria", "prompt_template", "inputs", "max_evidence_chars"}
_KEYS_BY_KIND = {
    "model": _PROMPTED | {"model", "provider"},
    "harness": _PROMPTED | {"harness", "runtime", "timeout_sec"},
    "code": {"language", "code", "entrypoint", "files", "image", "model", "provider", "runtime", "timeout_sec"},
}


class JudgeSpec(Shape):
    kind: JudgeKind
    requires: list[Requirement] = Field(default=[], max_length=50)
    pass_threshold: Share | None = Field(default=None, description="Decides by the score, whatever the judge says.")
    required: bool = Field(default=False, description="Its failure fails the trial, whatever decides otherwise.")
    description: Text | None = None
    tags: list[Text] = []
    cases: JudgedCases | None = Field(default=None, description="Default: every case.")

    builtin: BuiltIn | None = Field(default=None, description="In place of a rubric.")
    reference: Words | None = Field(default=None, description="For correctness and similarity. Default: `expected`.")
    context: ContextChoice | None = Field(default=None, description="For faithfulness. Default: what was retrieved.")
    rubric: RubricChoice | None = None
    criteria: Criteria = []
    prompt_template: Words | None = None
    inputs: list[Literal["trace", "dom", "screenshot"]] = ["trace"]
    max_evidence_chars: int = Field(default=100_000, ge=1000, le=4_000_000)

    model: ModelBinding | None = None
    provider: Provider | None = Field(default=None, description="For a model given by the provider's name for it.")
    harness: Ref | None = None

    language: Literal["python", "node"] = "python"
    code: Words | None = None
    entrypoint: RelativePath | None = None
    files: dict[RelativePath, Text] = {}
    image: Text | None = None
    runtime: Name | None = None
    timeout_sec: Seconds | None = Field(default=None, description="Default: 600 for code, 300 for a harness.")

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for name in sorted(set().union(*_KEYS_BY_KIND.values()) - _KEYS_BY_KIND[self.kind]):
            if getattr(self, name) != JudgeSpec.model_fields[name].default:
                raise ValueError(f"a {self.kind} judge takes no {to_camel(name)!r}")
        if self.kind == "code":
            if (self.code is None) == (self.entrypoint is None):
                raise ValueError("give either 'code' or 'entrypoint'")
            if self.entrypoint and self.entrypoint not in self.files and not self.image:
                raise ValueError("'entrypoint' must be one of 'files', or be in the 'image'")
        elif getattr(self, self.kind) is None:
            raise ValueError(f"a {self.kind} judge needs {self.kind!r}")
        elif not (self.builtin or self.rubric or self.criteria or self.prompt_template):
            raise ValueError("say what to judge by, with 'builtin', 'rubric', 'criteria' or 'promptTemplate'")
        return self

    @model_validator(mode="after")
    def _fits_its_built_in(self) -> Self:
        if self.reference and self.builtin not in ("correctness", "similarity"):
            raise ValueError("'reference' goes with builtin: correctness or similarity")
        if self.context and self.builtin != "faithfulness":
            raise ValueError("'context' goes with builtin: faithfulness")
        if self.builtin and (self.rubric or self.prompt_template):
            raise ValueError("a built-in judge has its own rubric and prompt. Add 'criteria', or leave out 'builtin'")
        if self.builtin == "similarity" and (self.kind != "model" or self.criteria or self.inputs != ["trace"]):
            raise ValueError("similarity needs an embedding model, and takes no 'criteria' or 'inputs'")
        return self

    def applies_to(self, case: EvalCase) -> bool:
        return self.cases is None or case.id in self.cases.ids or any(tag in self.cases.tags for tag in case.tags)


class WrittenJudge(JudgeSpec):
    """A built-in judge takes one line. It is a check, so it is required unless it says otherwise."""

    @model_validator(mode="before")
    @classmethod
    def _with_built_in_defaults(cls, written: Any) -> Any:
        if not (isinstance(written, dict) and written.get("builtin")):
            return written
        defaults = {"id": written["builtin"], "kind": "model", "required": True}
        if written["builtin"] == "similarity":
            # Only OpenAI's API has embeddings.
            defaults["provider"] = "openai"
        return defaults | written


class InlineJudge(WrittenJudge):
    id: MetricPart


class JudgeRegistration(InlineJudge):
    version: NewVersion


class DraftJudge(WrittenJudge):
    """A judge to preview or try, which is not registered."""

    id: MetricPart = "draft"
    version: Name | None = None


class JudgeRef(Ref):
    """A registered judge, of which this eval says whether it is required."""

    required: bool


def _named_or_inline(value: Any) -> str:
    if isinstance(value, JudgeRef):
        return "<required>"
    if isinstance(value, dict) and "required" in value and value.keys() <= {"id", "version", "required"}:
        return "<required>"
    return "<named>" if _form(value) == "<named>" else "<inline>"


_Named = Annotated[Ref, Tag("<named>")] | Annotated[JudgeRef, Tag("<required>")]
JudgeChoice = Annotated[_Named | Annotated[InlineJudge, Tag("<inline>")], Discriminator(_named_or_inline)]
DraftChoice = Annotated[_Named | Annotated[DraftJudge, Tag("<inline>")], Discriminator(_named_or_inline)]


class SealedPart(Shape):
    ref: Ref | None = Field(default=None, description="Absent if it is not a registered document.")
    digest: str


class SealedModel(SealedPart):
    spec: ModelSpec
    env: Environment = Field(default={}, description="What a sandbox that uses the model is given.")


class SealedRubric(SealedPart):
    spec: RubricSpec


class SealedAgent(SealedPart):
    spec: HarnessSpec
    owner: str = Field(description="The workspace that holds its files.")


class SealedJudge(Ref):
    """A judge and all that it refers to, resolved once. It holds the names of secrets, never their values."""

    spec_digest: str
    spec: JudgeSpec
    rubric: SealedRubric | None = None
    model: SealedModel | None = None
    harness: SealedAgent | None = None

    @property
    def digest(self) -> str:
        return content_digest(self)

    @property
    def choice(self) -> JudgeRef:
        """Returns this judge as another eval would name it."""
        return JudgeRef(id=self.id, version=self.version, required=self.spec.required)

    @property
    def metric(self) -> str:
        """Returns the metric of its overall score, which is also the `graderId` of all its scores."""
        return judge_metric(self.id)

    @property
    def model_key(self) -> str | None:
        """Returns a key that is the same for all judges that call one model at one endpoint."""
        return short(content_digest([self.model.spec.url, self.model.spec.model])) if self.model else None

    @property
    def max_concurrent(self) -> int | None:
        return self.model.spec.max_concurrent if self.model else None

    @property
    def image(self) -> str | None:
        return self.harness.spec.image if self.harness else self.spec.image


class FacetDrift(Shape):
    facet: str = Field(description="`judge:<id>`, or that and `:rubric`, `:model` or `:harness`.")
    status: Literal["match", "drifted", "missing"]
    sealed: str
    current: str | None = None
    detail: str | None = None
