"""These shapes say how everdict learns that an agent behind HTTP has finished."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from everdict.schemas.base import Positive, Shape, Text
from everdict.schemas.patterns import matching

DotPath = Annotated[Text, Field(min_length=1, max_length=500, description="Such as `result.items[0].text`.")]
Route = Annotated[
    str,
    matching(
        r"^((GET|POST|PUT|PATCH) )?/\S*$", "a path, with or without its method, such as POST /ask", max_length=2000
    ),
]

_SETTINGS = {
    "sync": {"failed"},
    "poll": {"status_path", "done", "failed", "interval_ms"},
    "stream": {"done", "failed", "delta"},
    "callback": {"done", "failed"},
    "trace": {"interval_ms"},
}


class Matcher(Shape):
    field: DotPath
    equals: Text | None = None
    one_of: list[Text] | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _one_test(self) -> Self:
        if (self.equals is None) == (self.one_of is None):
            raise ValueError("give either 'equals' or 'oneOf'")
        return self


class Completion(Shape):
    mode: Literal["sync", "poll", "stream", "callback", "trace"] = "sync"
    status_path: Route | None = None
    done: Matcher | None = None
    failed: Matcher | None = None
    delta: DotPath | None = Field(default=None, description="The piece of the answer in each event of a stream.")
    interval_ms: Positive | None = Field(default=None, description="Default: 1000 for `poll`, 2000 for `trace`.")
    timeout_ms: Positive | None = Field(default=None, description="It can only shorten the case's time limit.")

    @model_validator(mode="after")
    def _settings_fit_the_mode(self) -> Self:
        for name, field in Completion.model_fields.items():
            if name not in {"mode", "timeout_ms", *_SETTINGS[self.mode]} and getattr(self, name) is not None:
                raise ValueError(f"the mode {self.mode} has no {field.alias}")
        if self.mode == "poll" and not (self.status_path and self.done):
            raise ValueError("the mode poll needs 'statusPath' and 'done'")
        return self


class Correlate(Shape):
    """Whose id names the run in `statusPath` and at the trace source: everdict's, or one in the agent's reply."""

    mode: Literal["injected", "returned"] = "injected"
    path: DotPath | None = None

    @model_validator(mode="after")
    def _path_if_returned(self) -> Self:
        if (self.mode == "returned") != (self.path is not None):
            raise ValueError("'path' and the mode returned go together")
        return self
