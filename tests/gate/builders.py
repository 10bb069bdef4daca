"""Sides written as text: "PF" is a case that passed and then failed. E is an error, C a crash, U unmeasured."""

from everdict.schemas.gate_decisions import GateDecision, GatePolicy, GateStep
from everdict.schemas.policy import CriticalCase
from everdict.schemas.results import Failure, Findings
from everdict.schemas.scorecards import IDENTITY_VERSION, Manifest, SealedDataset, SealedHarness
from everdict.schemas.scores import Score
from scorecards.rules.gate.planner import Planner, stored_gate
from scorecards.rules.gate.reruns import Batch
from scorecards.rules.gate.sides import Platform, Side
from scorecards.rules.verdicts.policy import LADDER, compose, stamp


def score(metric, value, passed=None, **more):
    return Score(grader_id=metric, metric=metric, value=value, passed=passed, **more)


UNMEASURED = score("answer_match", None, status="unmeasured")
FINDINGS = {
    "P": Findings(scores=[score("answer_match", 1, True)]),
    "F": Findings(scores=[score("answer_match", 0, False)]),
    "U": Findings(scores=[UNMEASURED]),
    "C": Findings(scores=[UNMEASURED], failure=Failure(stage="run", fault="agent", code="EXIT", message="")),
    "E": Findings(scores=[], failure=Failure(stage="run", fault="infra", code="DOWN", message="")),
}


def manifest(spec="spec", model=None, version=IDENTITY_VERSION):
    return Manifest(
        identity_version=version,
        dataset=SealedDataset(id="cases", version="1", digest="cases"),
        harness=SealedHarness(id="agent", version="1", spec_digest=spec, model=model),
        grading="graders",
    )


def critical(*case_ids, prefix=None):
    matchers = [CriticalCase(case_id=case_id) for case_id in case_ids]
    return compose([], [*matchers, CriticalCase(prefix=prefix)] if prefix else matchers)


def side(results, policy=LADDER, content=None, grading=None, **changes):
    fields = {
        "id": "card",
        "harness": "agent@1",
        "policy": policy,
        "stamp": stamp(policy or LADDER),
        "manifest": manifest(),
        "judges": {},
        "trials": max(map(len, results.values())),
        "platforms": {Platform("linux", "local")},
    }
    built = Side(**fields | changes)
    for case_id, trials in results.items():
        built.add_case(case_id, (content or {}).get(case_id, case_id), (grading or {}).get(case_id, "graders"))
        for number, trial in enumerate(trials):
            built.add_trial(case_id, number, FINDINGS[trial] if isinstance(trial, str) else trial)
    return built


def suite(cases, trials, **special):
    return {f"c{number:03}": trials for number in range(cases)} | special


def _side(given):
    return given if isinstance(given, Side) else side(given)


def gate(baseline, candidate, anchor=None, **policy):
    return stored_gate(_side(baseline), _side(candidate), GatePolicy(**policy), anchor and _side(anchor))


def kinds(decision):
    return {reason.kind for reason in decision.reasons if not reason.waived}


def named(cases):
    return [case.case_id for case in cases]


def repeating(candidate=None, baseline=None, otherwise="P"):
    """An agent whose trial n of a case is letter n of that case's pattern, round and round."""

    def agent(side_name, case_id, number):
        pattern = ((candidate if side_name == "candidate" else baseline) or {}).get(case_id, otherwise)
        return {"P": True, "F": False, "E": None}[pattern[number % len(pattern)]]

    return agent


def confirm(baseline, candidate, agent, replayable=False, budget=None, **policy) -> tuple[GateDecision, list[Batch]]:
    """Makes a new planner at every step, as a worker that keeps nothing in memory would."""
    baseline, candidate, batches = _side(baseline), _side(candidate), []
    for _ in range(60):
        answer = Planner(baseline, candidate, GatePolicy(**policy), replayable=replayable).step(batches, budget)
        if not isinstance(answer, GateStep):
            return answer, batches
        for request in answer.requests:
            numbers = range(request.first_trial, request.first_trial + request.trials)
            verdicts = {key: [agent(request.side, key, number) for number in numbers] for key in request.case_ids}
            batches.append(Batch(request, verdicts))
    raise AssertionError("The gate never decided.")
