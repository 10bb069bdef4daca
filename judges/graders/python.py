"""A Python function as a grader. It runs on warm workers, in the user's interpreter."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from pydantic import Field

from everdict.core import limits
from everdict.schemas.base import Command, PythonFunction, RelativePath, Seconds, Text
from everdict.schemas.harnesses import Environment, secret_names, with_secrets
from everdict.schemas.scorecards import UNUSABLE
from everdict.schemas.scores import Score
from judges.graders.base import CannotMeasure, GradeContext
from judges.graders.own_scores import OwnScores, case_as_json
from runners.exits import how_it_ended
from runners.failures import TrialError
from runners.job import Job
from runners.python_workers import one_call
from runners.python_workers.endings import Ending
from runners.python_workers.lending import borrowed_pool
from runners.python_workers.pool import Caller
from runners.python_workers.program import Function, local_interpreter
from runners.python_workers.template import Recipe
from runners.sandboxes.base import Exit, File, Requirements

_OFFERED = ("answer", "expected", "case", "trace")
_KEYS_OF_A_SCORE = {"pass", "value", "metric", "status"}
_NO_SCORE = "It must return a boolean, a number, a score such as {'pass': True}, or several by name or in a list"


class PythonGrader(OwnScores):
    """Calls a function with any of answer, expected, case and trace. Write it as {python: "MODULE:FUNCTION"}."""

    kind = "python"

    function: PythonFunction
    files: dict[RelativePath, Text] = Field(default={}, description="Its modules. The CLI finds and sends them.")
    interpreter: Command | None = None
    env: Environment = {}
    min: float | None = Field(default=None, description="A number that it returns passes from this value up.")
    timeout_sec: Seconds = 600

    @property
    def grader_id(self) -> str:
        return self.id or self.function.replace(":", ".").rpartition(".")[2]

    def secrets(self) -> set[str]:
        return secret_names(self.env)

    def _recipe(self, job: Job) -> Recipe:
        if missing := self.secrets() - job.secrets.keys():
            raise CannotMeasure("missing_secret", f"It needs the secret {min(missing)}.")
        return Recipe(
            Function(self.function, _OFFERED),
            local_interpreter(self.interpreter, job.root),
            tuple(File(path, text.encode()) for path, text in self.files.items()),
            with_secrets(self.env, job.secrets),
            limits.IMPORT_SEC,
        )

    def prepare(self, job: Job) -> None:
        """Imports the function, so that no agent is paid for whose answer could not be graded."""
        if job.why_no_local_code is None:
            caller = Caller(None, job.check)
            with borrowed_pool(self._recipe(job), caller) as pool:
                pool.names(caller)
        elif not job.contained:
            raise TrialError(UNUSABLE, self._refusal(job))

    def _refusal(self, job: Job) -> str:
        return (
            f"The grader {self.function} needs the local runtime, and {job.why_no_local_code}. "
            "If the harness has an image, it runs in a container of that."
        )

    def grade(self, context: GradeContext) -> list[Score]:
        job = context.job
        if job.why_no_local_code is None:
            caller = Caller(None, job.check)
            with borrowed_pool(self._recipe(job), caller) as pool:
                return self._scores_of(pool.call(caller, partial(_request, context), self.timeout_sec))
        if job.new_sandbox is None or not job.contained:
            raise CannotMeasure("unsupported", self._refusal(job))
        return self._scores_of(self._call_in_container(context, self._recipe(job)))

    def _call_in_container(self, context: GradeContext, recipe: Recipe) -> Ending:
        """The container has the agent's image, but the agent has never touched it."""
        with context.job.elsewhere(Requirements(image=context.job.case.image or context.job.harness.image)) as job:
            job.sandbox.put(recipe.files)
            request = _request(context, _OFFERED)
            command = one_call.command_for(job.sandbox, self.interpreter or "python3", recipe.function, request)
            ended = job.sandbox.run(command, recipe.env, self.timeout_sec)
            cut_short = Ending("stopped" if ended.timed_out else "died", code=ended.code, traceback=ended.stderr)
            return one_call.ending_in(job.sandbox) or cut_short

    def _scores_of(self, ending: Ending) -> list[Score]:
        if ending.kind == "stopped":
            raise CannotMeasure("grader_timeout", f"It timed out after {self.timeout_sec:g} s.")
        if ending.kind == "unreadable":
            raise CannotMeasure("contract_violation", f"{_NO_SCORE}: {ending.problem}.")
        if ending.kind != "returned":
            how = f"raised {ending.error}" if ending.error else f"{how_it_ended(Exit(ending.code, '', ''), 0)}."
            raise CannotMeasure("grader_error", {"problem": f"It {how}", "output": ending.traceback})
        value = ending.text if ending.json is None else json.loads(ending.json)
        items = self._items_in(value)
        if not 0 < len(items) <= limits.SCORES_PER_GRADER:
            raise CannotMeasure("contract_violation", f"{_NO_SCORE}, and returned {repr(value)[:100]}.")
        return [self.score_of(item) for item in items]

    def _items_in(self, value: Any) -> list[Any]:
        if isinstance(value, list):
            return [self._item(each) for each in value]
        if isinstance(value, dict) and _KEYS_OF_A_SCORE.isdisjoint(value):
            named = {name: self._item(each) for name, each in value.items()}
            return [{"metric": name} | item if isinstance(item, dict) else item for name, item in named.items()]
        return [self._item(value)] if isinstance(value, int | float | dict) else []

    def _item(self, value: Any) -> Any:
        if isinstance(value, bool):
            return {"pass": value}
        item = {"value": value} if isinstance(value, int | float) else value
        if self.min is not None and isinstance(item, dict) and isinstance(item.get("value"), int | float):
            return {"pass": item["value"] >= self.min} | item
        return item


def _request(context: GradeContext, names: Sequence[str]) -> dict[str, Any]:
    values: dict[str, Any] = {"expected": context.job.case.expected}
    if "answer" in names:
        values["answer"] = context.answer().rstrip("\r\n")
    if "case" in names:
        values["case"] = case_as_json(context.job.case)
    if "trace" in names:
        if context.run.gaps:
            # A function that looks for something bad in the trace would find nothing, and pass.
            raise CannotMeasure("missing_evidence", " ".join(context.run.gaps))
        values["trace"] = [event.model_dump(mode="json", exclude_none=True) for event in context.run.trace]
    return {"values": values}
