"""This module checks everything about a submission that can be found wrong before anything runs."""

from collections.abc import Collection
from typing import Any

from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.harnesses import HarnessSpec, TraceSpec, secret_names
from everdict.schemas.runners import is_self_hosted
from everdict.schemas.submissions import Submission
from everdict.workspaces.access import Caller
from judges.graders.base import Grader
from judges.graders.catalog import with_folders
from judges.graders.commands import SandboxGrader
from judges.graders.turns import reads_turns
from judges.simulated_user import check_case, seal_user
from runners.commands.placeholders import FOR_GRADERS, IN_PARAMS, PLACEHOLDER, names_in, require_values
from runners.environments.base import requirements_of
from runners.harnesses.catalog import harness_for
from runners.harnesses.gateway_keys import held_secrets
from runners.harnesses.replaying import require_self_contained
from runners.sandboxes.base import Requirements
from scorecards.placement.choosing import seal_placement
from scorecards.placement.needs import Needs
from scorecards.submission.grading import GradingReview
from scorecards.submission.selection import SelectedCase

_NOTHING = Needs((Requirements(),), ())
_OF_A_PLATFORM = {"mapping", "config", "endpoint", "authSecret", "project", "service", "correlate"}
_TRACE_KEYS = {
    "none": {"mapping"},
    "file": {"mapping", "path"},
    "everdict": {"mapping"},
    "source": {"mapping", "source"},
}


class Review:
    """Give it each selected case, then call `finish`."""

    placement: dict[str, Any]
    """This is known after `finish`, since the default runtime depends on whether any case has an image."""

    def __init__(self, caller: Caller, request: Submission, spec: HarnessSpec) -> None:
        self._request = request
        self._caller = caller
        self._harness = harness_for(spec)
        self._needs: dict[str, tuple[Needs, str]] = {}
        self.grading = GradingReview(caller, request, request.dataset)
        self.user = seal_user(caller.workspace, request.user) if request.user else None
        self._held_secrets = held_secrets(spec)
        self.secrets = secret_names(spec.env) - self._held_secrets
        self._uses_sandbox = False
        self._placeholders = set(self._harness.placeholders)
        self._common_placeholders = self._admit(self.grading.plan.common or [])

    def _admit(self, graders: list[Grader]) -> set[str]:
        """Returns the placeholders that a case must fill for these graders and for the harness."""
        placeholders = set(self._harness.placeholders)
        for grader in graders:
            self.secrets |= grader.secrets()
            self._uses_sandbox |= isinstance(grader, SandboxGrader)
            placeholders |= grader.placeholders([*self._harness.known_placeholders, *FOR_GRADERS])
        self._placeholders |= placeholders
        return placeholders

    def add(self, selected: SelectedCase) -> None:
        case, graders = selected.case, self.grading.add(selected)
        try:
            placeholders = self._common_placeholders if self.grading.plan.is_common(case) else self._admit(graders)
        except BadRequest as error:
            raise BadRequest(f"The case {case.id!r}: {error.message}") from None
        if case.env:
            self._admit_environment(case)
        self._harness.check(case)
        if case.turns or self.user:
            self._admit_conversation(case, graders)
        needs = Needs.of(case, with_folders(requirements_of(self._harness.spec, case), graders), graders)
        # Only the first case with each kind of need is kept.
        self._needs.setdefault("" if needs == _NOTHING else repr(needs), (needs, case.id))
        require_values(placeholders, case)

    def _admit_conversation(self, case: EvalCase, graders: list[Grader]) -> None:
        self._harness.check_turns(case)
        if self.user:
            check_case(self.user, case)
        is_read = self._request.judges or any(map(reads_turns, graders))
        if case.expected_by_turn and graders and not is_read:
            raise BadRequest(
                f"The case {case.id!r} has a turn with an expected answer, which nothing here would check. "
                "Add the grader answer-match, or a judge."
            )

    def _admit_environment(self, case: EvalCase) -> None:
        env = case.env
        self._uses_sandbox |= env is not None and env.kind != "prompt"
        self.secrets |= secret_names(case.variables)
        self.secrets |= secret_names(self._harness.variables(case)) - self._held_secrets
        if env and env.kind == "harbor" and env.unsupported:
            raise BadRequest(
                f"The task {case.id!r} cannot run here. It needs {'; '.join(env.unsupported)}. "
                "To run the other tasks, choose them with 'cases'."
            )
        if env and env.kind == "repo" and env.source.git:
            from runners.case_files import git_token

            git_token(self._caller.workspace, env.source)

    def finish(self, harness: str) -> None:
        request, spec = self._request, self._harness.spec
        self.placement = seal_placement(self._caller, request, harness, list(self._needs.values()))
        elsewhere = self.placement.get("runtime_spec") or is_self_hosted(self.placement["runtime"])
        refuse_unused_settings(spec, self._placeholders, uses_sandbox=self._uses_sandbox or bool(request.judges))
        if "model" in self._placeholders and spec.model is None:
            raise BadRequest("{{model}} is used, but the harness has no 'model'.")
        if "root" in self._placeholders and (request.root is None or elsewhere):
            raise BadRequest("{{root}} needs the local runtime and a 'root', which the CLI sets to the eval's folder.")
        if spec.replayable and not self.placement.get("runtime_spec") and not spec.image:
            require_self_contained(spec)
        if request.needs_verdicts and not (self.grading.decides or request.judges):
            raise BadRequest("Nothing in this eval can pass or fail a case. Add a grader, such as answer-match.")


def refuse_unused_settings(spec: HarnessSpec, placeholders: Collection[str], *, uses_sandbox: bool) -> None:
    """`placeholders` are those that the harness and the graders use. `uses_sandbox` is about graders and cases.

    Whoever wrote a setting believes that it has an effect. These rules apply at submit and are no part of the shapes,
    because stored documents must still open.
    """
    used = {*placeholders, *(name for service in spec.services for name in PLACEHOLDER.findall(service.command or ""))}
    _refuse_unused_params(spec, used)
    _refuse_unused_trace_keys(spec.trace)
    if spec.model and PLACEHOLDER.search(spec.model):
        raise BadRequest("harness.model: placeholders are not filled in here. Give the model's name.")
    if spec.url and not uses_sandbox and (spec.files or spec.image):
        raise BadRequest("harness: 'files' and 'image' never reach an agent at a URL, and no grader here uses them.")


def _refuse_unused_params(spec: HarnessSpec, used: set[str]) -> None:
    for name, value in spec.params.items():
        if name not in used and spec.is_chat:
            raise BadRequest(
                f"harness.params.{name} would not be sent: a chat endpoint gets only 'system' and 'prompt'. "
                "Set it on a registered model, or write the request with frontDoor.request.bodyTemplate."
            )
        if name not in used:
            raise BadRequest(f"harness.params.{name} would change nothing: {{{{{name}}}}} is used nowhere.")
        in_a_service = any(name in PLACEHOLDER.findall(service.command or "") for service in spec.services)
        if in_a_service and names_in(value, IN_PARAMS):
            raise BadRequest(f"harness.params.{name}: a service starts once for all cases, so it has no case's values.")


def _refuse_unused_trace_keys(trace: TraceSpec) -> None:
    written = trace.model_dump(exclude_defaults=True, exclude={"kind"})
    unused = written.keys() - _TRACE_KEYS.get(trace.kind, _OF_A_PLATFORM)
    if unused:
        raise BadRequest(f"harness.trace: the kind {trace.kind} has no {min(unused)!r}. Set 'kind', or remove it.")
