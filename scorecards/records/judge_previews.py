"""This module shows a judge one run, and stores nothing."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from everdict.core.ids import new_id
from everdict.errors import BadRequest
from everdict.schemas.judgments import Judgment as Verdict
from everdict.schemas.judgments import Preview
from everdict.schemas.results import Findings
from everdict.schemas.scoring import JudgeTrial, JudgmentRecord, TryResult
from everdict.workspaces.access import Caller
from judges.evidence import JudgeEvidence, pasted_evidence
from judges.prompts.assembly import preview
from judges.runner import JudgeRunner
from judges.sealing import load_secrets, seal_draft
from runners.runtimes.store import choose_runtime
from scorecards.budgets import metering
from scorecards.judging.queueing import choose_host, hosted_sandbox
from scorecards.judging.work import stored_evidence
from scorecards.models import Judgment, Scorecard
from scorecards.models.scoring import JudgeHost
from scorecards.records.runs import find_run
from scorecards.trials.context import agent_of


def _evidence(caller: Caller, request: JudgeTrial) -> tuple[JudgeEvidence, Scorecard | None]:
    if request.evidence.source == "trace":
        return pasted_evidence(request.evidence), None
    caller.require("runs:read")
    run = find_run(caller, request.evidence.run_id)
    if run.evidence is None:
        raise BadRequest(f"The run {run.id} has not finished, so there is nothing to judge yet.")
    trial = run.trial or run.scorecard.trials.get()
    return stored_evidence(trial.case.document, run.evidence, trial.number), run.scorecard


def preview_judge(caller: Caller, request: JudgeTrial) -> Preview:
    return preview(seal_draft(caller.workspace, request.spec), _evidence(caller, request)[0])


def try_judge(caller: Caller, request: JudgeTrial) -> TryResult:
    sealed = seal_draft(caller.workspace, request.spec)
    evidence, card = _evidence(caller, request)
    load_secrets(caller.workspace, sealed)
    metering.require_budget(caller.workspace, running_agents=False)
    image = agent.image if card and (agent := agent_of(card)) else None
    name, spec = (card.orchestration.runtime, card.orchestration.runtime_spec) if card else ("local", None)
    if request.runtime:
        name, spec = request.runtime, choose_runtime(caller, request.runtime).spec
    host = choose_host(caller, sealed, name, spec, image) or JudgeHost(runtime="local")
    runner = JudgeRunner(caller.workspace, sealed, lambda *_: hosted_sandbox(host, new_id(32), []))
    # The main thread's children are taken for orphans, so a sandbox must not be run from it.
    with closing(runner), ThreadPoolExecutor(1) as thread:
        judgment = thread.submit(runner.judge, evidence).result()
    metering.open_meter(caller.workspace, None, runs_agents=False, **metering.used_by([judgment]))
    return TryResult(**dict(preview(sealed, evidence)) | dict(judgment))


def judgment_record(row: Judgment) -> JudgmentRecord:
    assert row.record and row.findings
    parts = dict(Verdict.model_validate_json(row.record)) | {
        "scores": Findings.model_validate_json(row.findings).scores
    }
    return JudgmentRecord.model_validate(
        parts | {"judge": row.judge, "revision": row.revision, "judged_at": row.judged_at}
    )
