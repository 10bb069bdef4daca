"""A test script that writes its reward to a file, as Harbor tasks do."""

import posixpath
from dataclasses import replace
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from everdict.core import limits
from everdict.core.documents import parse_json, with_numbers
from everdict.core.text import decode_output
from everdict.errors import BadRequest
from everdict.schemas.base import Command, Seconds, Text
from everdict.schemas.cases import EvalCase
from everdict.schemas.scores import Score
from judges.graders.base import CannotMeasure, GradeContext
from judges.graders.commands import ShellGrader, report
from runners.environments.base import verifier_of
from runners.sandboxes.base import Exit, File

_REWARD_BYTES = 64 * limits.KIB
_EMPTY = """for folder; do
    rm -rf "$folder"/* "$folder"/.[!.]* "$folder"/..?* || exit
done"""


def _own_folder(path: str) -> str:
    path = posixpath.normpath(path)
    if not path.strip("/.") or ".." in path.split("/") or path.startswith(("//", "-")):
        raise ValueError("must be a folder of its own, since it is emptied")
    return path


Folder = Annotated[Text, AfterValidator(_own_folder)]


class RewardFile(ShellGrader):
    kind = "reward-file"
    default_metric = "tests_pass"
    authority = "ground_truth"

    cmd: Command = "bash /tests/test.sh"
    tests_dir: Folder = "/tests"
    reward_dir: Folder = "/logs/verifier"
    timeout_sec: Seconds = 600
    pass_threshold: float = 1

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.pass_threshold <= 0:
            raise ValueError("passThreshold must be above 0, or a reward of 0 would pass")
        return self

    @property
    def folders(self) -> tuple[str, ...]:
        return tuple(folder for folder in (self.tests_dir, self.reward_dir) if folder.startswith("/"))

    def check(self, case: EvalCase) -> None:
        if not self.files and "cmd" not in self.model_fields_set and not (case.env and case.env.kind == "harbor"):
            raise BadRequest(f"reward-file has no tests for the case {case.id!r}. Give it 'files', with a test.sh.")

    def write_files(self, context: GradeContext) -> None:
        job = context.job
        shipped = job.load(job.case.env.tests) if job.case.env and job.case.env.kind == "harbor" else []
        self._write_tests(context, shipped)

    def _write_tests(self, context: GradeContext, shipped: list[File]) -> None:
        context.job.sandbox.put(
            File(f"{self.tests_dir}/{file.path}", file.content, file.executable or file.path == "test.sh")
            for file in [*shipped, *self.filled_files(context)]
        )

    def hidden_files(self, context: GradeContext, folder: str = "") -> dict[str, str]:
        env = context.job.case.env
        shipped = env.tests if env and env.kind == "harbor" else []
        folder = posixpath.join(context.job.sandbox.workdir, self.tests_dir)
        return {f"{folder}/{file.path}": "" for file in shipped} | super().hidden_files(context, folder)

    def grade(self, context: GradeContext) -> list[Score]:
        verifier = verifier_of(context.job.case)
        if verifier is None:
            return self._test(context, has_tests=False)
        from runners.environments.verifiers import in_verifier

        written = [folder for folder in self.folders if not (verifier.has_tests and folder == self.tests_dir)]
        with in_verifier(context.job, verifier, written) as job:
            return self._test(replace(context, job=job), has_tests=verifier.has_tests)

    def _clear(self, context: GradeContext, *folders: str) -> None:
        sandbox = context.job.sandbox
        # Writing a file replaces any link on the way to it, so what is emptied next is the folder itself.
        sandbox.put(File(f"{folder}/.everdict", b"") for folder in folders)
        emptied = sandbox.run(["sh", "-c", _EMPTY, "sh", *folders], {}, 120)
        if emptied.code or self._read(context) is not None:
            raise CannotMeasure("grader_error", report(emptied, f"{self.reward_dir} cannot be emptied."))

    def _test(self, context: GradeContext, *, has_tests: bool) -> list[Score]:
        if has_tests:
            self._clear(context, self.reward_dir)
            context.job.sandbox.run(["chmod", "+x", f"{self.tests_dir}/test.sh"], {}, 120)
            self._write_tests(context, [])
        else:
            self._clear(context, self.tests_dir, self.reward_dir)
            self.write_files(context)
        ended = self.execute(context, self.argv(context))
        rewards = self._rewards(context, ended)
        several = rewards if len(rewards) > 1 else {}
        parts = [Score(grader_id=self.grader_id, metric=f"reward:{key}", value=value) for key, value in several.items()]
        if several and "reward" not in rewards:
            problem = "reward.json has several rewards, and none is called 'reward'."
            return [self.not_measured("contract_violation", report(ended, problem)), *parts]
        value = rewards["reward"] if several else next(iter(rewards.values()))
        passed = value >= self.pass_threshold
        problem = "" if passed else f"The reward is {value:g}, and {self.pass_threshold:g} passes."
        return [*self.reported(value, passed, ended, problem), *parts]

    def _read(self, context: GradeContext) -> tuple[str, str] | None:
        for name in ("reward.json", "reward.txt"):
            if (content := context.job.sandbox.get(f"{self.reward_dir}/{name}", _REWARD_BYTES)) is not None:
                return name, decode_output(content).strip()
        return None

    def _rewards(self, context: GradeContext, ended: Exit) -> dict[str, float]:
        found = self._read(context)
        if found is None:
            raise CannotMeasure("grader_error", report(ended, f"The tests wrote no reward in {self.reward_dir}."))
        name, text = found
        try:
            rewards = with_numbers(parse_json(text, name)) if name == "reward.json" else {"reward": float(text)}
            if 0 < len(rewards) <= limits.SCORES_PER_GRADER and all(abs(value) < 1e100 for value in rewards.values()):
                return {key[:150]: float(value) for key, value in rewards.items()}
        except (BadRequest, ValueError, TypeError, AttributeError):
            pass
        expected = "finite numbers by name" if name == "reward.json" else "one finite number"
        raise CannotMeasure("contract_violation", report(ended, f"{name} must hold {expected}, not {text[:100]!r}."))
