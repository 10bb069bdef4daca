"""These shapes say what a gate reused of its baseline's model replies, and what differed where it could not."""

from pydantic import Field

from everdict.schemas.base import Shape


class Waits(Shape):
    """This is how long a trial waited for its model when it was recorded."""

    longest_ms: float = 0
    total_ms: float = 0


class ReusePlan(Shape):
    baseline: str = Field(description="The scorecard whose recorded replies are offered.")
    any_endpoint: bool = Field(default=False, description="Also those of endpoints that are not a provider's own.")
    refusal: str | None = Field(default=None, description="Why none of the agent's replies can be reused.")
    at_once_within: Waits | None = Field(
        default=None, description="A trial that waited no longer gets its replies at once, and not at their own pace."
    )


class Difference(Shape):
    place: str = Field(description="What differs, such as `the system prompt`.")
    call: int | None = Field(default=None, description="The number of the model call, from 1.")
    diff: str = Field(description="The baseline's lines start with `-`, and the candidate's with `+`.")


class TrialReuse(Shape):
    """This says how an agent, a simulated user or a judge fared with the replies that one trial recorded."""

    baseline: str
    reused_calls: int = 0
    live_calls: int = 0
    checks: int = Field(default=0, description="Calls that only checked a key and a model, and are no evidence.")
    whole: bool = Field(default=False, description="Every call was reused, so nothing was paid but checks.")
    gave_up: bool = Field(default=False, description="It hung up on a recorded reply, or stopped before the last one.")
    waits: Waits | None = Field(default=None, description="Given if it was reused whole, and ended in the same way.")
    reused_usd: float = 0
    reused_tokens: int = 0
    check_usd: float = 0
    check_tokens: int = 0
    difference: Difference | None = Field(default=None, description="The first from the baseline's trial.")
    live_because: str | None = Field(default=None, description="Why a call was live although it may not differ.")


class SharedDifference(Difference):
    """The diff is that of `caseId`, which is a broken case if any is among them."""

    case_id: str
    cases: int
    case_ids: list[str] = Field(description="The first 200.")
    broken: int = Field(description="How many of the cases are broken or suspect.")


class ReuseReport(Shape):
    """This covers a gate's first trials and its extra ones."""

    summary: str
    cases: int
    touched_cases: int
    paid_runs: int
    paid_usd: float
    free_runs: int
    reused_usd: float
    reused_calls: int
    live_calls: int = Field(description="Of the trials that were offered recorded replies.")
    checks: int
    notes: list[str] = Field(default=[], description="Why calls were live although they may not differ.")
    differences: list[SharedDifference] = Field(default=[], description="The first 200. Broken cases come first.")
