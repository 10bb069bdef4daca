"""SWE-bench's rule: with the test patch applied, every listed test passes."""

import json
import os
import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from everdict.core import limits
from everdict.schemas.base import Command, Text
from everdict.schemas.patterns import matching
from everdict.schemas.scores import Score
from judges.graders.base import CannotMeasure, GradeContext
from judges.graders.commands import SandboxGrader, report
from judges.graders.tampering import find_hooks, restore_hooks, through_guards
from runners.commands.strict import strict
from runners.failures import TrialError
from runners.job import Job
from runners.sandboxes.base import COULD_NOT_START, File

# Marks the test files among what `prepare` returns. No path of a hook starts with it.
_TEST_FILE = "/"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def _from_json(value: Any) -> Any:
    """The published datasets hold these lists as JSON text."""
    return json.loads(value) if isinstance(value, str) else value


TestIds = Annotated[
    list[Annotated[Text, matching(r"^[^-]", "a test's id, which cannot start with -")]], BeforeValidator(_from_json)
]


class SweBench(SandboxGrader):
    kind = "swe-bench"
    default_metric = "resolved"
    authority = "ground_truth"

    test_patch: Text = ""
    fail_to_pass: TestIds = Field(min_length=1)
    pass_to_pass: TestIds = []
    test_cmd: Command = Field(default="python -m pytest", description="The tests' ids are added as its arguments.")

    def prepare(self, job: Job) -> dict[str, bytes]:
        seeded = {path: job.sandbox.get(path, limits.CASE_BYTES) for path in self._test_files()}
        kept = {_TEST_FILE + path: content for path, content in seeded.items() if content is not None}
        return find_hooks(job.sandbox) | kept

    def grade(self, context: GradeContext) -> list[Score]:
        before: dict[str, bytes] = context.prepared
        restore_hooks(context.job.sandbox, {path: text for path, text in before.items() if path[0] != _TEST_FILE})
        self._install_tests(context, {path[1:]: text for path, text in before.items() if path[0] == _TEST_FILE})
        self.write_files(context)
        tests, is_pytest = [*self.fail_to_pass, *self.pass_to_pass], "pytest" in self.test_cmd
        script = _script(self.test_cmd, is_pytest)
        ended = self.execute(context, ["sh", "-c", script, "sh", *tests])
        if ended.code in COULD_NOT_START or re.search(r": No module named pytest$", ended.stderr, re.MULTILINE):
            raise CannotMeasure("grader_error", report(ended, "The test command could not start."))
        # Exit code 0 is not enough: a skipped test gives it too, and so does code that ends the process.
        missed = _not_passed(tests, ended.stdout) if is_pytest else []
        problem = f"{len(missed)} of {len(tests)} tests did not pass, such as {missed[0]}." if missed else None
        return self.pass_or_fail(ended.code == 0 and not missed, report(ended, problem))

    def _test_files(self) -> set[str]:
        from runners.environments.git import GitError, scratch_repository

        paths = {test.partition("::")[0] for test in (*self.fail_to_pass, *self.pass_to_pass)}
        if self.test_patch:
            try:
                with scratch_repository() as repository:
                    # Backwards too, for the old name of a renamed file.
                    for direction in ([], ["--reverse"]):
                        listed = repository.git("apply", "--numstat", "-z", *direction, stdin=self._patch)
                        paths |= {os.fsdecode(entry.split(b"\t", 2)[2]) for entry in listed.split(b"\0") if entry}
            except GitError as error:
                raise TrialError("ENVIRONMENT_SETUP_FAILED", f"swe-bench: testPatch: {error.problem}") from error
        return {os.path.normpath(path) for path in paths if not {"", "..", ".git"} & set(path.lower().split("/"))}

    @property
    def _patch(self) -> bytes:
        return (self.test_patch.removesuffix("\n") + "\n").encode()

    def _install_tests(self, context: GradeContext, seeded: dict[str, bytes]) -> None:
        """The patch goes onto the files as they were seeded, so whatever the agent did to them is overwritten."""
        from runners.environments.git import GitError, scratch_repository

        with scratch_repository() as repository:
            repository.write(seeded)
            try:
                if self.test_patch:
                    repository.git("apply", "--whitespace=nowarn", stdin=self._patch)
            except GitError as error:
                raise CannotMeasure(
                    "grader_error", f"testPatch does not fit the seeded files: {error.problem}"
                ) from None
            patched = {name: repository.folder / name for name in self._test_files()}
            # A patch can make a link, which must not lead to reading a file of the worker.
            root = repository.folder.resolve()
            files = [
                File(name, path.read_bytes(), os.access(path, os.X_OK))
                for name, path in patched.items()
                if path.is_file() and path.resolve() == root / name
            ]
        if removed := seeded.keys() - {file.path for file in files}:
            context.job.sandbox.run(["rm", "-rf", "--", *removed], {}, 120)
        context.job.sandbox.put(files)


def _script(command: str, is_pytest: bool) -> str:
    options = "-rA " if is_pytest else ""
    try:
        return strict(through_guards(f'{command.strip()} {options}"$@"'), "tests")
    except ValueError as error:
        raise CannotMeasure("grader_error", f"testCmd: {error}.") from None


def _not_passed(tests: list[str], output: str) -> list[str]:
    """An id may also name a file, a class, or a test with parameters."""
    outcomes = re.findall(r"^(?:PASSED|XFAIL) (.+)$", _COLOUR.sub("", output), re.MULTILINE)
    passed = {line[: end.start()] for line in outcomes for end in re.finditer(r"::|\[|/| |$", line)}
    return [test for test in tests if test.removeprefix("./").rstrip("/") not in passed]
