"""Judging: one sealed judge, any number of runs."""

import logging
import threading
from collections.abc import Callable

from everdict.errors import EverdictError
from everdict.pricing import PriceList
from everdict.schemas.judges import SealedJudge
from everdict.schemas.judgments import JudgeCall, Judgment, Preview
from everdict.schemas.model_specs import ModelPrices
from judges.evidence import JudgeEvidence
from judges.graders.base import CannotMeasure
from judges.hosting import NoCap, OpenSandbox, Permit
from judges.kinds.base import Judge, unmeasured
from judges.kinds.code import CodeJudge
from judges.kinds.harness import HarnessJudge
from judges.masking import Redactor
from judges.prompts.assembly import preview, shows_the_run
from judges.prompts.built_in import evidence_for
from judges.sealing import load_secrets
from runners.failures import Interrupted, TrialError

logger = logging.getLogger(__name__)


class JudgeRunner:
    """Thread-safe. Only building it reads the database, so build it once for a scorecard."""

    def __init__(
        self,
        workspace: str,
        sealed: SealedJudge,
        open_sandbox: OpenSandbox,
        permit: Permit | None = None,
        prices: ModelPrices | None = None,
    ) -> None:
        self.sealed = sealed
        self._prices = PriceList(prices, sealed.model.spec if sealed.model else None)
        self.model_key = sealed.model_key
        self._redactor = Redactor([])
        self._judge: Judge | CannotMeasure
        try:
            secrets = load_secrets(workspace, sealed)
        except EverdictError as error:
            self._judge = CannotMeasure("missing_secret", error.message)
            return
        self._redactor = Redactor(secrets.values())
        try:
            self._judge = _build(sealed, secrets, open_sandbox, permit or NoCap())
        except EverdictError as error:
            self._judge = self._cause(error)

    def judge(self, evidence: JudgeEvidence, stop: threading.Event | None = None) -> Judgment:
        """A judge's fault gives an unmeasured score with its reason. Raises only Interrupted, once `stop` is set."""
        stop = stop or threading.Event()
        if stop.is_set():
            raise Interrupted
        # Filled in as it goes, so that calls which were paid for are kept however it ends.
        judgment = Judgment(scores=[], calls=[], cuts=[])
        try:
            view = preview(self.sealed, evidence)
            judgment.cuts = view.cuts
            judgment.scores = self._ready(evidence, view).judge(evidence, view, judgment, stop)
        except Exception as error:
            if stop.is_set():
                raise Interrupted from None
            judgment.scores = [unmeasured(self.sealed, self._cause(error), judgment.reply)]
        if (model := self.sealed.model) and judgment.reply is not None and not judgment.calls:
            # A program was given the model, and its calls cannot be seen from here.
            judgment.calls.append(JudgeCall(model=model.spec.model))
        self._prices.price_judge_calls(judgment.calls, model.spec.url if model else None)
        return self._redactor.storable(judgment)

    @property
    def mask(self) -> Callable[[str], str]:
        return self._redactor.mask

    def close(self) -> None:
        if isinstance(self._judge, Judge):
            self._judge.close()

    def _ready(self, evidence: JudgeEvidence, view: Preview) -> Judge:
        if isinstance(self._judge, CannotMeasure):
            raise CannotMeasure(self._judge.reason, self._judge.detail)
        if problem := evidence_for(self.sealed.spec, evidence).problem:
            raise CannotMeasure("missing_evidence", problem)
        if view.requirements and view.requirements.missing:
            raise CannotMeasure("missing_evidence", " ".join(view.requirements.warnings))
        if not shows_the_run(view):
            raise CannotMeasure("missing_evidence", "The judge would see nothing that the agent did.")
        return self._judge

    def _cause(self, error: Exception) -> CannotMeasure:
        if isinstance(error, CannotMeasure):
            return error
        if isinstance(error, TrialError):
            return CannotMeasure("grader_error", {"problem": error.failure.message, "output": error.failure.log_tail})
        if isinstance(error, EverdictError):
            return CannotMeasure("unsupported", error.message)
        logger.error("The judge %s crashed.", self.sealed, exc_info=error)
        return CannotMeasure("grader_error", f"The judge crashed with {type(error).__name__}.")


def _build(sealed: SealedJudge, secrets: dict[str, str], open_sandbox: OpenSandbox, permit: Permit) -> Judge:
    if sealed.spec.kind != "model":
        return (CodeJudge if sealed.spec.kind == "code" else HarnessJudge)(sealed, secrets, open_sandbox, permit)
    # Only an eval that calls a model pays for loading the HTTP stack.
    from judges.kinds.embedding import EmbeddingJudge
    from judges.kinds.model import ModelJudge

    return (EmbeddingJudge if sealed.spec.builtin == "similarity" else ModelJudge)(sealed, secrets, permit)
