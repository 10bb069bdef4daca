"""This module seals a scorecard's judges with the places where they run, and decides which runs they judge."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice

from everdict.errors import BadRequest
from everdict.models import Entry
from everdict.schemas.cases import EvalCase
from everdict.schemas.judges import JudgeChoice, SealedJudge
from everdict.schemas.results import Failure, Findings
from everdict.schemas.runners import is_self_hosted
from everdict.schemas.runtimes import RuntimeSpec
from everdict.schemas.scorecards import Orchestration
from everdict.storage.database import insert_rows
from everdict.storage.paging import scan
from everdict.workspaces.access import Caller
from judges.prompts import built_in
from judges.prompts.template import Instructions
from judges.sealing import seal_judge
from runners.runtimes.base import HTTP
from runners.runtimes.catalog import runtime_named
from runners.runtimes.store import choose_runtime
from runners.sandboxes.base import Requirements, Sandbox
from scorecards.models import Judgment, Scorecard, Trial
from scorecards.models.scoring import JudgeHost, Panel
from scorecards.scores.revisions import RevisionScores, not_judged


def choose_host(
    caller: Caller, judge: SealedJudge, runtime: str, runtime_spec: RuntimeSpec | None, image: str | None
) -> JudgeHost | None:
    """By default a judge runs where the cases did, in their image if it has none of its own."""
    if judge.spec.kind == "model":
        return None
    if judge.spec.runtime or (judge.image and runtime_spec is None):
        chosen = choose_runtime(caller, judge.spec.runtime or "docker")
    elif is_self_hosted(runtime):
        # Judges never go to a runner, which would then hold their keys.
        chosen = choose_runtime(caller, "docker" if image else "local")
    else:
        chosen = runtime_named("local" if runtime == HTTP else runtime, runtime_spec)
    host = JudgeHost(runtime=chosen.name, spec=chosen.spec, image=judge.image or (image if chosen.spec else None))
    if missing := next(chosen.lacks(Requirements(image=host.image)), None):
        raise BadRequest(f"The judge {judge.id!r} needs {missing}, which the runtime {chosen.name!r} cannot provide.")
    return host


@contextmanager
def hosted_sandbox(host: JudgeHost, sandbox_id: str, opened: list[Sandbox]) -> Iterator[Sandbox]:
    """`opened` lists it while it lives, so that another thread can interrupt it."""
    sandbox = runtime_named(host.runtime, host.spec).sandbox(sandbox_id, Requirements(image=host.image))
    opened.append(sandbox)
    try:
        sandbox.start()
        yield sandbox
    finally:
        opened.remove(sandbox)
        sandbox.stop()


def seal_panel(caller: Caller, choices: Sequence[JudgeChoice], plan: Orchestration, image: str | None) -> Panel:
    """`plan` and `image` say where the cases run, which is also the default for judges that need a sandbox."""
    ids = [choice.id for choice in choices]
    if repeated := [name for name in ids if ids.count(name) > 1]:
        raise BadRequest(f"judges: {repeated[0]!r} is given twice.")
    judges = [seal_judge(caller, choice) for choice in choices]
    hosts = {judge.id: choose_host(caller, judge, plan.runtime, plan.runtime_spec, image) for judge in judges}
    return Panel(judges=judges, selected=ids, hosts={id: host for id, host in hosts.items() if host})


def require_judged_values(panel: Panel, dataset: Entry, cases: Iterable[EvalCase]) -> None:
    """Refuses a case that lacks a value for a judge. The cases are read only if a judge takes values from them."""
    for judge in panel.judges:
        _require_named_cases(judge, dataset)
    asked = [(judge, Instructions.of(judge)) for judge in panel.judges]
    if not any(judge.spec.builtin or instructions.double_braces for judge, instructions in asked):
        return
    for case in cases:
        for judge, instructions in asked:
            if not judge.spec.applies_to(case):
                continue
            try:
                instructions.check_case(case)
                built_in.check_case(judge.spec, case)
            except BadRequest as error:
                raise BadRequest(f"In the judge {judge.id!r}: {error.message}") from None


def _require_named_cases(judge: SealedJudge, dataset: Entry) -> None:
    """A misspelt id or tag would leave its cases unjudged, and they would pass."""
    if judge.spec.cases is None:
        return
    ids, tags = set(judge.spec.cases.ids), set(judge.spec.cases.tags)
    for _, key, document in scan(dataset.cases.all(), "key", "document"):
        ids.discard(key)
        tags.difference_update(json.loads(document).get("tags", ()))
        if not (ids or tags):
            return
    lacking = f"id {min(ids)!r}" if ids else f"tag {min(tags)!r}"
    raise BadRequest(f"In the judge {judge.id!r}: no case of the dataset has the {lacking}.")


def is_judged(judge: SealedJudge, failure: Failure | None, outcome: str) -> bool:
    """An error leaves nothing to judge, and a crash fails the trial whatever a judge might say.

    But ground truth can pass a trial whose agent crashed, and a required judge must then still have its say.
    """
    if failure is None:
        return True
    if failure.fault == "agent":
        return judge.spec.required and outcome != "failed"
    return failure.stage in ("collect", "grade")


def has_whole_evidence(failure: Failure | None) -> bool:
    return failure is None or failure.fault == "agent"


def queue_judgments(scorecard_id: str, revision: int, wanted: Iterable[tuple[int, str, Failure | None]]) -> None:
    """`wanted` holds a judgeable trial's key, a judge's id, and the trial's failure."""

    def row(trial_id: int, judge: str, failure: Failure | None) -> tuple[object, ...]:
        if failure is None or has_whole_evidence(failure):
            return scorecard_id, trial_id, revision, judge, Judgment.PENDING, None
        score = not_judged(judge, f"Its evidence is incomplete. {failure.message}")
        return scorecard_id, trial_id, revision, judge, Judgment.DONE, Findings(scores=[score]).to_json()

    columns = ["scorecard_id", "trial_id", "revision", "judge", "state", "findings"]
    insert_rows(Judgment, columns, (row(*item) for item in wanted))


def inherit_judgments(scoring: RevisionScores, retry: Scorecard, heirs: Mapping[int, int]) -> None:
    """Copies the judgments in force to the trials that inherit them. One to be judged again gets what it lacks."""
    to_judge = set(retry.trials.filter(state=Trial.JUDGING).values_list("pk", flat=True))
    inherited = iter(heirs.items())
    while scoring.judges and (batch := list(islice(inherited, 200))):
        in_force = scoring.judgments([old for old, _ in batch])
        rows = Judgment.objects.in_bulk([pk for by_judge in in_force.values() for pk, _ in by_judge.values()])
        copies = []
        for old, new in batch:
            for judge, (pk, stored) in in_force.get(old, {}).items():
                copy = Judgment(scorecard=retry, trial_id=new, revision=1, judge=judge, state=Judgment.PENDING)
                measured = stored and all(s.status == "measured" for s in Findings.model_validate_json(stored).scores)
                if measured or (stored and new not in to_judge):
                    copy.state, copy.findings = Judgment.DONE, stored
                    copy.record, copy.judged_at = rows[pk].record, rows[pk].judged_at
                copies.append(copy)
        Judgment.objects.bulk_create(copies)
