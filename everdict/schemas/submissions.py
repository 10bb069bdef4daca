"""Requests that start work."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from everdict.core import limits
from everdict.schemas.base import Name, Positive, Seconds, Shape, Text, VariableName
from everdict.schemas.cases import InlineDataset
from everdict.schemas.conversations import UserSpec
from everdict.schemas.gate_records import GateChoice
from everdict.schemas.harnesses import HarnessChoice, named_or_inline
from everdict.schemas.judges import JudgeChoice
from everdict.schemas.matrix_axes import Axes, with_typed_params, with_whole_harnesses
from everdict.schemas.model_specs import ModelPrices
from everdict.schemas.patterns import matching
from everdict.schemas.platforms import SinkSpec
from everdict.schemas.policy import CriticalCase
from everdict.schemas.registry import Ref
from everdict.schemas.runtimes import RuntimeSpec
from everdict.schemas.scores import GraderSpec

DatasetChoice = Annotated[
    Annotated[Ref, Tag("<named>")] | Annotated[InlineDataset, Tag("<inline>")], Discriminator(named_or_inline)
]
RuntimeChoice = Annotated[
    Annotated[Name, Tag("<named>")] | Annotated[RuntimeSpec, Tag("<inline>")],
    Discriminator(lambda value: "<inline>" if isinstance(value, dict | RuntimeSpec) else "<named>"),
]
RuntimeChoices = Annotated[
    Annotated[RuntimeChoice, Tag("<one>")] | Annotated[list[Name], Field(min_length=1, max_length=50), Tag("<list>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list) else "<one>"),
]


class CaseSelection(Shape):
    """Applied in this order: these ids, then any of these tags, then the first `limit`."""

    ids: list[Text] | None = None
    tags: list[Text] | None = None
    limit: Positive | None = None
    failed_in: Name | None = Field(default=None, description="Only cases that did not pass in this scorecard.")
    spot_check: bool | None = Field(
        default=None,
        description="The scorecard says which cases are fixed, and is never a baseline. Set by `failedIn`.",
    )

    @model_validator(mode="after")
    def _failures_make_a_spot_check(self) -> Self:
        if self.failed_in:
            self.spot_check = True
        return self


class Budget(Shape):
    """No case starts once a limit is reached, and no judgment once `usd` is. Those under way finish and can pass it."""

    usd: float | None = Field(default=None, gt=0)
    runs: Positive | None = None


class CallerOrigin(Shape):
    repo: Text | None = Field(default=None, max_length=300)
    sha: Text | None = None
    ref: Text | None = None
    pr_number: Positive | None = None
    run_url: Text | None = None
    pipeline_id: int | None = Field(
        default=None, ge=1, le=2**53, description="Higher for a later push, and the same when a job is run again."
    )
    eval_file: Text | None = Field(default=None, description="Tells apart evals with the same ids on one pull request.")
    folder: Text | None = Field(default=None, description="Evals in different folders have their own baselines.")


class RunOptions(Shape):
    harness: HarnessChoice
    user: UserSpec | None = None
    runtime: RuntimeChoices | None = Field(default=None, description="One, a list, `auto`, `self` or `self:RUNNER`.")
    oom_auto_boost: bool = Field(default=False, description="Run a trial again with twice the memory if it ran out.")
    timeout_sec: Seconds = Field(default=1800, description="For cases that set none.")
    retries: int = Field(default=1, ge=0, le=5, description="Further attempts after a retryable error.")
    root: str | None = Field(default=None, description="The value of `{{root}}`. The CLI sends the eval's folder.")


class Webhook(Shape):
    url: str = matching(
        r"^https?://[^\s/@]+(/\S*)?$",
        "a URL that starts with http:// or https://, with no user or password",
        max_length=2000,
    )
    secret: VariableName = Field(description="The name of the secret that signs it.")


def _named_or_written(value: Any) -> str:
    return "<named>" if isinstance(value, str) else "<inline>"


class Delivery(Shape):
    """Where results go once the scorecard has settled."""

    trace_sink: (
        Annotated[
            Annotated[Name, Tag("<named>")] | Annotated[SinkSpec, Tag("<inline>")], Discriminator(_named_or_written)
        ]
        | None
    ) = Field(default=None, description="Default: the harness's. `none` turns it off.")
    webhook: Webhook | None = None


class BatchOptions(Delivery, RunOptions):
    trials: int = Field(default=1, ge=1, le=limits.TRIALS_PER_CASE)
    concurrency: int = Field(default=4, ge=1, le=limits.CONCURRENCY)
    cases: CaseSelection | None = None
    budget: Budget | None = None
    origin: CallerOrigin = Field(default_factory=CallerOrigin)


CaseGraders = Literal["add", "replace"]


class Grading(Shape):
    graders: list[GraderSpec] | None = Field(default=None, description="For every case.")
    case_graders: CaseGraders | None = Field(
        default=None,
        description="Whether a case's own graders apply beside `graders`, or are replaced by them. "
        "Default: `add`, but `replace` for a registered dataset and for Harbor tasks.",
    )
    critical_cases: list[CriticalCase] = []
    judges: list[JudgeChoice] = Field(default=[], max_length=20)
    min_pass_rate: float | None = Field(default=None, ge=0, le=1, description="The CLI exits 1 under it.")
    gate: GateChoice | None = None
    prices: ModelPrices | None = Field(default=None, description="By model, for calls that report tokens and no cost.")
    root: str | None = Field(default=None, description="The eval's folder, for `{{root}}` and a `MODULE:CLASS`.")

    @property
    def needs_verdicts(self) -> bool:
        return self.min_pass_rate is not None or bool(self.gate or self.critical_cases)


class Submission(Grading, BatchOptions):
    """An eval: the body of `POST /scorecards`."""

    dataset: DatasetChoice
    record: bool | None = Field(
        default=None, description="Keep its model replies for gates to reuse. Default: if it has a gate or repeats."
    )
    matrix: Axes | None = Field(
        default=None,
        description="Lists of values for `model`, `params.NAME` or `harness`. Each combination gets a scorecard. "
        "Beside a list of harnesses, the eval's `harness` holds what they share, and may be empty.",
    )

    @model_validator(mode="before")
    @classmethod
    def _harnesses_of_matrix(cls, document: Any) -> Any:
        return with_typed_params(with_whole_harnesses(document))


class AdHocTask(Shape):
    prompt: Text = Field(min_length=1)
    timeout_sec: Seconds | None = None


class Experiment(BatchOptions):
    """Runs an agent and grades nothing."""

    dataset: DatasetChoice | None = None
    task: AdHocTask | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.dataset is None) == (self.task is None):
            raise ValueError("give either 'dataset' or 'task'")
        return self


class SingleRun(RunOptions):
    case: dict[str, Any] = Field(description="One case, written as in a dataset's `cases`.")
    judges: list[JudgeChoice] = Field(default=[], max_length=20)


class Rerun(Shape):
    """What to change. All else is as in the scorecard that runs again."""

    judges: list[JudgeChoice] | None = Field(default=None, max_length=20)
    runtime: RuntimeChoices | None = None
    concurrency: int | None = Field(default=None, ge=1, le=limits.CONCURRENCY)
    retries: int | None = Field(default=None, ge=0, le=5)
    oom_auto_boost: bool | None = None
    cases: CaseSelection | None = None
