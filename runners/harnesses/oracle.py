"""Two built-in harnesses check a dataset: `oracle` should pass every case, and `nop` none."""

from everdict.core.text import as_text
from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.harnesses import Environment
from runners.environments.base import SOLUTION
from runners.harnesses.command import CommandHarness
from runners.job import Job
from runners.sandboxes.base import File

_SCRIPT = "solve.sh"
ORACLE = f"{SOLUTION}/{_SCRIPT}"


class OracleHarness(CommandHarness):
    """The oracle runs a Harbor task's own solution. For any other case, it answers with the expected answer."""

    def check(self, case: EvalCase) -> None:
        if case.env and case.env.kind == "harbor":
            if _SCRIPT not in (file.path for file in case.env.solution):
                raise BadRequest(f"The task {case.id!r} has no solution/{_SCRIPT} for the oracle to run.")
        elif case.expected is None and not case.expected_by_turn:
            raise BadRequest(f"The case {case.id!r} has no expected answer for the oracle to give.")

    def variables(self, case: EvalCase) -> Environment:
        solution = case.env.solution_variables if case.env and case.env.kind == "harbor" else {}
        return super().variables(case) | solution

    def argv(self, job: Job) -> list[str]:
        env = job.case.env
        if not (env and env.kind == "harbor"):
            answer = next(iter(job.case.acceptable_answers), "")
            return ["cat", job.hand_over("expected.txt", as_text(answer))]
        job.sandbox.put(
            File(f"{SOLUTION}/{file.path}", file.content, file.executable or file.path == _SCRIPT)
            for file in job.load(env.solution)
        )
        return [ORACLE]
