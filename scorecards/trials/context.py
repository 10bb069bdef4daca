from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

from django.conf import settings
from django.utils.crypto import salted_hmac

from everdict.core.digests import content_digest
from everdict.errors import BadRequest
from everdict.pricing import PriceList
from everdict.schemas.cases import EvalCase
from everdict.schemas.harnesses import HarnessSpec
from everdict.schemas.policy import VerdictPolicy
from everdict.schemas.scorecards import IDENTITY_VERSION, GatewayPlan, Orchestration
from everdict.workspaces.access import why_local_runtime_is_off
from everdict.workspaces.outbound_policy import configured_policy
from everdict.workspaces.secrets import sandbox_secrets
from judges.graders.base import Grader
from judges.graders.catalog import with_folders
from judges.graders.plans import GradingPlan
from judges.sealing import load_secrets
from judges.simulated_user import UserModel
from judges.store import api_key
from runners.environments.base import requirements_of
from runners.gateway.allowance import Allowance
from runners.gateway.upstreams import stand_ins, upstreams_in
from runners.harnesses.binding import bound
from runners.harnesses.catalog import harness_for
from runners.harnesses.gateway_keys import gateway_secrets, worth_masking
from runners.harnesses.service.callbacks import StoredCallbacks
from runners.harnesses.store import load_files, request_secrets, resolved_spec
from runners.job import CaseFiles, HarnessContext
from runners.reuse.replay import Reuse
from runners.runtimes.base import Runtime
from runners.runtimes.catalog import runtime_named
from runners.sandboxes.base import Requirements
from scorecards.models import Scorecard
from scorecards.placement import orphans
from scorecards.placement.needs import Needs
from scorecards.queue.recordings import reuse_of
from scorecards.rules.verdicts.ladder import Ladder
from scorecards.scores.revisions import RevisionScores
from scorecards.trials.masking import Masker

if TYPE_CHECKING:
    from runners.gateway.callers import Gateway

# No `secretRef` can have this name, so the key is masked like any secret but reaches no sandbox.
_KEY_OF_THE_USER = "the simulated user's key"


def agent_of(card: Scorecard) -> HarnessSpec | None:
    """Returns None for an ingest, whose harness is only a name."""
    return None if card.orchestration.ingest else resolved_spec(card.harness, card.origin.pin_overrides)


class TrialContext:
    """This is all that a scorecard's trials need, as it was sealed at submit. Nothing here looks up `latest`.

    Raises an EverdictError if this process cannot run the scorecard.
    """

    gateway: "Gateway | None" = None
    reuse: Reuse | None = None

    def __init__(self, card: Scorecard) -> None:
        policy = card.policy
        if card.manifest.identity_version != IDENTITY_VERSION:
            raise BadRequest("The scorecard was sealed by a version of everdict that this one does not know.")
        if policy is None:
            raise BadRequest("The scorecard's stamped verdict policy cannot be resolved.")
        plan, spec = card.orchestration, agent_of(card)
        secrets = sandbox_secrets(card.workspace_id, plan.secrets)
        if spec is None:
            self._load_grading(card.workspace_id, plan, policy, secrets)
            return
        if content_digest(spec) != card.manifest.harness.spec_digest:
            raise BadRequest(f"The harness {card.harness} is no longer what the scorecard sealed.")
        spec = bound(spec, plan.model, plan.service_models)
        secrets |= request_secrets(card.workspace_id, spec) | gateway_secrets(card.workspace_id, spec, plan, secrets)
        if plan.user and (key := api_key(card.workspace_id, plan.user.model.spec)):
            secrets[_KEY_OF_THE_USER] = key
        self._load_grading(card.workspace_id, plan, policy, secrets)
        self._load_harness(card.id, spec)
        self._owners = (card.workspace_id, card.dataset.workspace_id)
        if not plan.self_hosted:
            self._load_runtimes()
            self.reuse = reuse_of(card, self.masker.mask)
            self.files = load_files(card.harness.workspace_id, spec.files)

    def _load_grading(
        self, workspace: str, plan: Orchestration, policy: VerdictPolicy, secrets: dict[str, str]
    ) -> None:
        self.workspace, self.plan, self.secrets = workspace, plan, secrets
        self.ladder = Ladder(policy)
        self.why_no_local_code = why_local_runtime_is_off()
        self.prices = PriceList.of(plan)
        self.masker = Masker(worth_masking(secrets, plan))
        self._grading = GradingPlan.of(plan)
        self.user_model: UserModel | None = None
        if plan.user:
            self.user_model = UserModel(plan.user, secrets.get(_KEY_OF_THE_USER), plan.prices, self.masker.mask)

    def _load_harness(self, scorecard_id: str, bound_spec: HarnessSpec) -> None:
        model = self.plan.model.spec if self.plan.model else None
        self.harness = harness_for(
            bound_spec, HarnessContext(scorecard_id, self.secrets_seals[0], model, StoredCallbacks())
        )
        if self.plan.gateway:
            self._load_gateway(bound_spec, self.plan.gateway)

    def _load_gateway(self, bound_spec: HarnessSpec, sealed: GatewayPlan) -> None:
        from runners.gateway.callers import Gateway

        env, budget = sealed.env | bound_spec.env, self.plan.budget
        self.gateway = Gateway(
            upstreams_in(env, self.secrets),
            stand_ins(env),
            configured_policy(),
            self.prices,
            Allowance(budget.usd) if budget and budget.usd else None,
            has_own_trace=self.plan.tracing is not None,
        )

    def _load_runtimes(self) -> None:
        self.runtime = runtime_named(self.plan.runtime, self.plan.runtime_spec)
        self.runtimes = {member.key: runtime_named(member.name, member.spec) for member in self.plan.pool or ()}
        for runtime in self.runtimes.values() or [self.runtime]:
            orphans.remember(runtime.spec, services=bool(self.harness.spec.services))

    def on(self, runtime: Runtime) -> "TrialContext":
        """Returns a copy for one trial that has been placed."""
        placed = copy(self)
        placed.case_files, placed.runtime = self.case_files, runtime
        return placed

    @cached_property
    def secrets_seals(self) -> list[str]:
        """Seals them under the present key, then the fallback, so that rotating the key restarts no agent."""
        values, keys = repr(sorted(self.secrets.items())), [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
        return [salted_hmac("sandbox", values, key, algorithm="sha256").hexdigest() for key in keys]

    @cached_property
    def case_files(self) -> CaseFiles:
        from runners.case_files import StoredCaseFiles

        return StoredCaseFiles(*self._owners)

    def requirements(self, case: EvalCase, graders: list[Grader]) -> Requirements:
        return with_folders(
            requirements_of(self.harness.spec, case, lambda files: self.case_files.files(files)), graders
        )

    def graders(self, case: EvalCase) -> list[Grader]:
        return self._grading.graders(case)

    def needs(self, case: EvalCase) -> Needs:
        graders = self.graders(case)
        return Needs.of(case, with_folders(requirements_of(self.harness.spec, case), graders), graders)


def require_runnable(card: Scorecard) -> None:
    """A missing secret must refuse the request, not fail a scorecard that another shell could still finish."""
    if card.stage != "scoring":
        TrialContext(card)
    scoring = RevisionScores(card, card.open_revision)
    for judge in scoring.judges:
        if not card.open_revision or judge.id in scoring.row.panel.selected:
            load_secrets(card.workspace_id, judge)
