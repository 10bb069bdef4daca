import pytest

from everdict.errors import BadRequest, NotFound
from tests.support.planted import answered, crashed, planted, queued

CASES = [{"id": name, "task": name, "tags": ["all"]} for name in ("fixed", "flaky", "stuck", "lost", "fine", "gone")]


def yesterday(case, trial):
    return answered("yes" if case.id == "fine" or (case.id == "flaky" and trial) else "no")


def today(case, trial):
    if case.id == "lost":
        return crashed("", "EVICTED")
    return answered("no" if case.id in ("stuck", "fine") else "yes")


def changes(client, card):
    return {case.case_id: case.change for case in client.scorecard(card.id).fixes.cases}


def test_the_failures_run_again_and_each_is_told_apart(idle_api):
    before = planted(CASES, yesterday, trials=2)
    edited = [CASES[0] | {"note": "new"}, *CASES[1:-1]]
    card = planted(edited, today, retries=0, cases={"failedIn": before.id})
    found = changes(idle_api.client, card)
    assert found == {"fixed": "fixed", "flaky": "passesNow", "stuck": "stillFailing", "lost": "noVerdict"}
    fixes = idle_api.client.scorecard(card.id).fixes
    assert fixes.not_run == 1
    assert [case.case_id for case in fixes.cases if case.edited] == ["fixed"]
    assert idle_api.client.rerun(card.id).subset == card.subset


def test_chosen_cases_are_set_against_the_newest_whole_run(idle_api):
    planted(CASES, yesterday)
    planted(CASES, today, cases={"ids": ["fine"], "spotCheck": True})
    card = planted(CASES, today, cases={"ids": ["fine", "fixed"], "spotCheck": True})
    assert changes(idle_api.client, card) == {"fixed": "fixed", "fine": "broken"}


def test_a_spot_check_is_never_a_baseline_even_with_every_case(idle_api):
    whole = planted(CASES, yesterday)
    card = planted(CASES, lambda case, trial: answered("yes"), cases={"tags": ["all"], "spotCheck": True})
    for attempt in (
        lambda: idle_api.client.set_baseline(card.id, force="Please."),
        lambda: idle_api.client.gate(card.id, whole.id),
        lambda: queued(CASES, gate={"baseline": card.id}),
    ):
        with pytest.raises(BadRequest, match="never a baseline"):
            attempt()
    assert idle_api.client.diff(whole.id, card.id).transition_counts["fixed"] == 5


@pytest.mark.parametrize("comparability", ["by_case", "allow_partial"])
def test_a_spot_check_that_skips_only_new_cases_passes_no_gate(idle_api, comparability):
    old = [{"task": str(number), "tags": ["old"]} for number in range(30)]
    whole = planted(old, lambda case, trial: answered("yes"))
    chosen = {"tags": ["old"], "spotCheck": True}
    card = planted([*old, {"task": "new"}], lambda case, trial: answered("yes"), cases=chosen)
    policy = {"comparability": comparability, "allowUnverifiedIdentity": True}
    request = {"baseline": whole.id, "candidate": card.id, "policy": policy}
    decided = idle_api.post("/scorecards/gate", request)
    assert decided["decision"] == "blocked_missing"
    assert [reason["detail"] for reason in decided["reasons"] if not reason.get("waived")] == [
        "This spot check left out 1 case, so it cannot pass a gate."
    ]


def test_a_run_of_the_failures_cannot_pass_a_gate(idle_api):
    whole = planted(CASES, yesterday)
    card = planted(CASES, lambda case, trial: answered("yes"), cases={"failedIn": whole.id})
    assert idle_api.client.scorecard(card.id).outcome.reason.startswith("No gate decided this")
    with pytest.raises(BadRequest, match="cannot be gated"):
        idle_api.client.gate(whole.id, card.id)
    with pytest.raises(BadRequest, match="cannot be gated"):
        queued(CASES, cases={"failedIn": whole.id}, gate={"baseline": whole.id})
    with pytest.raises(BadRequest, match="nothing to run again"):
        queued(CASES, cases={"failedIn": card.id})
    with pytest.raises(NotFound):
        queued(CASES, "others", cases={"failedIn": whole.id})
    other = {"id": "other", "cases": [{"id": "stuck", "task": "Something else.", "expected": "yes"}]}
    with pytest.raises(BadRequest, match="none of the cases that failed"):
        queued([], dataset=other, cases={"failedIn": whole.id})


def test_the_loop_at_the_command_line(shell):
    rows = [f"Refund order {n},ok,billing" for n in range(3)] + ["Où est mon colis,ok,shipping", "Hello,ok,"]
    shell.write("cases.csv", "\n".join(["task,expected,tags", *rows]))
    evaluation = {"dataset": {"file": "cases.csv"}, "graders": [{"id": "answer-match"}]}
    crash = 'case {{task}} in Refund*) echo "LookupError: no "{{task}} >&2; exit 1;; Où*) ;; *) echo ok;; esac'
    shell.write("eval.yaml", evaluation | {"harness": {"command": crash}})
    printed = shell.run("run", "eval.yaml", "--markdown", "summary.md").stdout
    assert "4 trials did not pass, for 2 causes\n3 trials  LookupError: no Refund order …\n" in printed
    assert "FAIL Où est mon colis\n" in printed
    assert "| 3 | LookupError: no Refund order … |" in (shell.folder / "summary.md").read_text()
    groups = shell.json("show", "latest", "--by", "tag")["groups"]
    assert {group["name"]: len(group["caseIds"]) for group in groups} == {"billing": 3, "shipping": 1, "(none)": 1}

    mended = "case {{task}} in Où*) ;; *) echo ok;; esac"
    shell.write("eval.yaml", evaluation | {"harness": {"command": mended}, "gate": {"baseline": "latest"}})
    done = shell.run("run", "eval.yaml", "--failed-in", "latest")
    assert "Fixed (3)\n  Refund order 0  0/1 → 1/1\n" in done.stdout
    assert "Still failing (1)\n  Où est mon colis" in done.stdout
    assert "gate is left out" in done.stderr

    shell.write("eval.yaml", evaluation | {"harness": {"command": "echo ok"}})
    card = shell.json("run", "eval.yaml", "--case", "OÙ colis", "--case", groups[0]["caseIds"][0])
    assert card["fixes"]["counts"] == {"fixed": 2}
