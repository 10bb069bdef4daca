"""These commands compare scorecards and choose baselines."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from everdict.cli.ci_origin import checked_out_commit
from everdict.cli.decisions import print_decision, print_diff
from everdict.cli.exits import Exit, Outcome, outcome_of
from everdict.cli.process import open_client
from everdict.cli.running import Output, prepare, wait_for
from everdict.cli.viewing import print_document, print_scorecard
from everdict.client import Client, Eval
from everdict.client.api import scorecard_path
from everdict.client.eval_file import read_document
from everdict.core.terminal import Span, say, say_table, warn
from everdict.core.text import counted, one_line
from everdict.errors import BadRequest, Conflict, Forbidden, NoBaseline, NotFound
from everdict.schemas.base import parse
from everdict.schemas.gate_decisions import BASELINE_TRIALS, GatePolicy
from everdict.schemas.gate_records import BaselineRecord, GateChoice, Promotion, SubmittedGate

_EXITS = {"pass": Exit.OK, "block": Exit.BELOW_THE_BAR}


def diff(baseline: str, candidate: str, as_json: bool) -> None:
    with open_client() as client:
        found = client.diff(baseline, candidate)
        if as_json:
            print_document(found)
        else:
            print_diff(client, found, baseline, candidate)


def _policy(path: Path | None) -> GatePolicy:
    document = read_document(path) if path else {}
    if isinstance(document, dict) and document.keys() & {"dataset", "harness", "gate"}:
        return parse(GateChoice, document.get("gate") or {}, f"{path}: gate").policy
    return parse(GatePolicy, document, str(path))


def gate(baseline: str, candidate: str, policy: Path | None, output: Output) -> None:
    rules = _policy(policy)
    with open_client() as client:
        decision = client.gate(baseline, candidate, rules)
        outcome = Outcome(_EXITS.get(decision.decision, Exit.COULD_NOT_TELL), decision.summary)
        if output.as_json:
            print_document(decision)
        else:
            print_decision(client, decision)
        card = client.scorecard(candidate, inline=0)
        card.gate = SubmittedGate(id=decision.id, baseline=decision.baseline, status="decided", scorecards=[])
        output.write_reports(client, card, outcome)
    sys.exit(outcome.code)


def override(candidate: str, reason: str) -> None:
    with open_client() as client:
        decisions = client.scorecard(candidate, inline=0).gates
        if not decisions:
            raise NotFound("This scorecard has no gate decision.")
        body = {"decisionId": decisions[-1].id, "reason": reason}
        client.request("POST", scorecard_path(candidate, "gate", "override"), body)
    say(f"Recorded: {candidate} ships despite the decision {decisions[-1].decision}.")


def verify(scorecard_id: str, as_json: bool) -> None:
    with open_client() as client:
        report = client.verify(scorecard_id)
    if as_json:
        print_document(report)
    else:
        styles = {"match": "green", "drifted": "red"}
        say_table([[(c.status, styles.get(c.status, "yellow")), c.subject, c.note or ""] for c in report.checks])
    sys.exit(Exit.OK if all(check.status == "match" for check in report.checks) else Exit.COULD_NOT_TELL)


def record(
    eval_file: Path,
    force: str | None,
    as_json: bool,
    predecessor: str | None = None,
    *,
    live: bool = False,
    **overrides: Any,
) -> None:
    """`predecessor` is the scorecard to compare with if the eval has no baseline, as after it was renamed."""
    parse(Promotion, {"scorecard": "new", "force": force})
    loaded = prepare(eval_file, None, None, overrides)
    body = loaded.body
    if body.matrix:
        raise BadRequest("A baseline is one variant of a matrix. Run the eval, and then: everdict baseline set ID")
    body.trials = overrides["trials"] or max(BASELINE_TRIALS, body.trials)
    # It needs something that can decide, has no bar to reach, and supersedes no pull request's run.
    body.min_pass_rate, body.origin.pr_number = 0, None
    body.origin.sha = body.origin.sha or checked_out_commit(eval_file.parent)
    choice, body.gate = body.gate or GateChoice(), None
    body.record = body.record is not False
    if live:
        choice.reuse = False
    tell = warn if as_json else say
    with open_client(workers=True) as client:
        if force and "gates:override" not in client.request("GET", "/me")["actions"]:
            raise Forbidden("This key's role cannot force a promotion. A member or an admin can.")
        if body.cases and not force and client.plan(loaded).subset:
            raise BadRequest("This eval runs only some of its cases, and a baseline needs them all. Remove 'cases'.")
        if not force:
            _gate_as_promotion(client, loaded, choice, predecessor, tell)
        card = wait_for(client, client.submit(loaded).id)
        print_scorecard(client, card, as_json)
        sys.stdout.flush()
        try:
            tell(f"\n{_promoted(client.set_baseline(card.id, force))}")
        except (Conflict, BadRequest) as refusal:
            warn(f"\nerror: {refusal.message}")
            sys.exit(outcome_of(card).code or Exit.BELOW_THE_BAR)


def _gate_as_promotion(
    client: Client, loaded: Eval, choice: GateChoice, predecessor: str | None, tell: Callable[[str], None]
) -> None:
    """If there is a baseline, the run is gated against it, and has no fewer trials than it has."""
    body = loaded.body
    body.gate = GateChoice(policy=choice.policy.for_promotion(), confirm=choice.confirm, reuse=choice.reuse)
    try:
        present = client.plan(loaded).baseline
    except NoBaseline:
        body.gate = body.gate.model_copy(update={"baseline": predecessor}) if predecessor else None
        return
    assert present
    if (trials := client.scorecard(present, inline=0).orchestration.trials) > body.trials:
        tell(f"The present baseline has {trials} trials of each case, so this one gets as many.")
        body.trials = trials


def _promoted(baseline: BaselineRecord) -> str:
    news = f"{baseline.scorecard} is now the baseline for {baseline.harness.id} on {baseline.dataset.id}."
    if baseline.trials >= BASELINE_TRIALS:
        return news
    thin = (
        f"It has {counted(baseline.trials, 'trial')} of each case. With {BASELINE_TRIALS}, a gate sees smaller drops."
    )
    return f"{news}\n{thin}"


def promote(scorecard_id: str, force: str | None, as_json: bool) -> None:
    try:
        with open_client() as client:
            baseline = client.set_baseline(scorecard_id, force)
    except Conflict as refusal:
        if not refusal.data.get("topUp"):
            raise
        warn(f"{scorecard_id} has fewer trials than the present baseline, so the rest are run first.")
        with open_client(workers=True) as client:
            baseline = client.set_baseline(wait_for(client, client.top_up(scorecard_id).id).id)
    if as_json:
        print_document(baseline)
    else:
        say(_promoted(baseline))


def list_baselines(as_json: bool) -> None:
    with open_client() as client:
        page = client.request("GET", "/baselines")
    if as_json:
        print_document(page)
        return
    rows: list[list[Span]] = [
        [(word, "bold") for word in ("ID", "PROMOTED", "HARNESS", "DATASET", "FOLDER", "TRIALS", "FORCED")]
    ]
    for item in (BaselineRecord.model_validate(item, extra="ignore") for item in page["items"]):
        when = f"{item.promoted_at.astimezone():%Y-%m-%d %H:%M}"
        folder, forced = item.folder or "", one_line(item.forced or "", 40)
        rows.append([item.scorecard, when, item.harness.id, item.dataset.id, folder, str(item.trials), forced])
    say_table(rows)
