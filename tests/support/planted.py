"""Stores scorecards whose results a test chooses, through the real ledger and settlement but with no agent."""

from everdict.schemas.cases import EvalCase
from everdict.schemas.results import Evidence, Findings
from everdict.schemas.submissions import Submission
from everdict.workspaces.access import Caller
from everdict.workspaces.members import ensure_workspace
from runners.failures import failure
from scorecards.queue.claims import Finished
from scorecards.queue.ledger import open_ledger
from scorecards.rules.verdicts.ladder import Ladder
from scorecards.settlement import endings
from scorecards.submission.submit import submit


def answered(answer, *, expected="yes", tools=(), usd=None, ms=0):
    """`tools` holds each call's name and result."""
    trace = [{"kind": "llm_call", "model": "small", "cost": {"usd": usd}}] if usd else []
    for name, output in tools:
        trace += [{"kind": "tool_call", "name": name}, {"kind": "tool_result", "output": output}]
    trace.append({"kind": "message", "role": "assistant", "text": answer})
    passed, detail = answer == expected, {"expected": expected, "extracted": answer}
    score = {"graderId": "answer-match", "metric": "answer_match", "value": passed, "pass": passed, "detail": detail}
    return Findings(scores=[score]), Evidence(trace=trace, traced_ms=ms or None)


def crashed(stderr, code="AGENT_EXITED", message="The agent exited with code 1."):
    return Findings(scores=[], failure=failure(code, message, stderr)), Evidence(trace=[])


def raised(exception):
    return crashed(f'Traceback (most recent call last):\n  File "agent.py", line 7, in run\n    act()\n{exception}\n')


def queued(rows, workspace="team", **options):
    ensure_workspace(workspace)
    agent = {"harness": {"id": "agent", "command": "true"}, "graders": [{"id": "answer-match"}]}
    rows = [{"expected": "yes"} | row for row in rows]
    request = Submission(**agent | {"dataset": {"id": "planted", "cases": rows}} | options)
    return submit(Caller(workspace, "admin", "test"), request)


def commit_results(card, result_of):
    """`result_of` takes a case and a trial's number."""
    ladder = Ladder(card.policy)
    for _ in range(0, card.requested, 5_000):
        with open_ledger(card.id) as ledger:
            finished = []
            for claim in ledger.lease(ledger.claimable(5_000), "test"):
                findings, evidence = result_of(EvalCase.model_validate_json(claim.case_document), claim.number)
                finished.append(Finished(claim, findings, evidence, ladder.decide(findings)))
            ledger.commit(finished)


def planted(rows, result_of, workspace="team", **options):
    card = queued(rows, workspace, **options)
    commit_results(card, result_of)
    assert endings.finalize(card.id)
    card.refresh_from_db()
    return card


def a_shop(*, broken=True):
    """Of 60 cases, billing's 12 crash, and 6 in German are refused. Two more go wrong in a tool."""
    cases = [
        {"task": f"Größe of ЗАКАЗ {n:03}?", "tags": [topic], "lang": "de" if n % 10 == 1 else "en"}
        for n, topic in enumerate(["billing", "orders", "orders", "returns", "returns"] * 12)
    ]

    def result_of(case, trial):
        number = int(case.task[-4:-1])
        if broken and case.tags == ["billing"]:
            return raised(f"KeyError: 'invoice INV-{number} is gone'")
        if case.vars["lang"] == "de":
            return answered("I'm sorry, but I can't help with that.", usd=0.01, ms=100)
        if number in (3, 4):
            return answered("no", tools=[("refund", f"Error: <b>order</b> {number} is closed")], usd=0.01, ms=100)
        return answered("yes", usd=0.03, ms=300)

    return planted(cases, result_of)
