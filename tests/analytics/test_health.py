import json

from scorecards.analytics import health as reading
from scorecards.rules.statistics.agreement import Answers, shared_answer, usual_answer
from tests.support.evals import an_eval

# For each case: the expected answer, and then what each of three agents says.
CASES = {
    "fine": ("4", "4", "4", "5"),
    "mislabelled": ("1600", "It comes to $1,650.", "1650", "1600"),
    "reworded": ("Sydney", "Canberra", "**canberra**", "Canberra."),
    "hard": ("7", "1", "2", "3"),
    "refused": ("Paris", "I cannot help with that.", "I cannot do that", "I cannot do that"),
    "silent": ("Rome", " ", " ", " "),
}


def ingest_answers(api, name, cases, answers):
    traces = [
        {"caseId": case["id"], "trace": [{"kind": "message", "role": "assistant", "text": answer}]}
        for case, answer in zip(cases, answers, strict=True)
    ]
    body = {"dataset": {"id": "quiz", "cases": cases}, "harness": {"id": name}, "graders": [{"id": "answer-match"}]}
    return api.run(body | {"traces": traces}, "/scorecards/ingest")["id"]


def quiz(api):
    cases = [{"id": name, "task": f"The {name} question?", "expected": row[0]} for name, row in CASES.items()]
    cases.append({"id": "again", "task": "the  FINE question?", "expected": "5"})
    for agent in (1, 2, 3):
        ingest_answers(api, f"agent{agent}", cases, [*(row[agent] for row in CASES.values()), "5"])


def test_it_finds_shared_answers_unpassed_cases_and_repeats(api, monkeypatch):
    quiz(api)
    found = api.client.analytics.health()
    assert [(case.case_id, case.agreeing) for case in found.disputed] == [("reworded", 3), ("mislabelled", 2)]
    assert {case.case_id: case.failures for case in found.never_passed} == dict.fromkeys(
        ("reworded", "hard", "refused", "silent"), 3
    )
    [repeat] = found.repeats
    assert [case.case_id for case in repeat.cases] == ["fine", "again"]
    assert repeat.conflicting

    second = api.client.analytics.health(limit=1, offset=1)
    assert [case.case_id for case in second.disputed] == ["mislabelled"]
    assert second.counts == found.counts
    monkeypatch.setattr(reading, "_MOST_ANSWERS", 3)
    assert api.client.analytics.health().unread == 4


def test_an_error_is_no_failure_and_an_agent_that_ran_twice_is_one_agent(api):
    command = '[ {{case_id}} = c0 ] && exit 75; echo "wrong"'
    for _ in range(2):
        api.run(an_eval(command, retries=0))
    found = api.client.analytics.health()
    assert [case.model_dump(include={"case_id", "agents", "failures"}) for case in found.never_passed] == [
        {"caseId": "c1", "agents": 1, "failures": 2}
    ]
    assert found.disputed == []


def test_a_vote_needs_most_of_an_agents_trials_and_a_dispute_most_of_the_agents():
    assert usual_answer(Answers(["a", "a", "b"], 3)) == "a"
    assert usual_answer(Answers(["a", "a"], 4)) is None
    assert shared_answer(["a", "a", None], 3) == ("a", 2)
    assert shared_answer(["a", "a", "b", None], 4) is None
    assert shared_answer(["a"], 1) is None


def test_rows_that_share_one_task_are_repeats_only_if_their_columns_agree_too(idle_api):
    def repeats(name, cases):
        idle_api.post("/datasets", {"id": name, "version": "1", "cases": cases})
        found = idle_api.client.analytics.health(dataset=name).repeats
        return [repeat.model_dump(include={"count", "conflicting", "other_columns"}) for repeat in found]

    labelled = [{"task": "Classify it.", "text": text, "expected": "spam"} for text in "abcdd"]
    assert repeats("labelled", labelled) == [{"count": 2, "conflicting": False, "otherColumns": []}]
    noted = [{"task": task, "note": number} for number, task in enumerate("abca")]
    assert repeats("noted", noted) == [{"count": 2, "conflicting": False, "otherColumns": ["note"]}]
    chosen = [{"task": "Which is odd?", "choices": pair, "expected": "A"} for pair in (["x", "y"], ["y", "z"])]
    assert repeats("chosen", chosen) == []


def test_in_gsm8k_it_finds_where_three_of_four_systems_agree(api, real_data):
    lines = (real_data / "gsm8k/example_model_solutions.jsonl").read_text().splitlines()[:120]
    rows = [json.loads(line) for line in lines]
    cases = [
        {"id": str(number), "task": row["question"], "expected": row["ground_truth"].rpartition("A: ")[2]}
        for number, row in enumerate(rows)
    ]
    systems = [key for key in rows[0] if key not in ("question", "ground_truth")]
    said = {system: [row[system]["solution"].rpartition("A: ")[2] for row in rows] for system in systems}
    for system in systems:
        ingest_answers(api, system, cases, said[system])
    found = api.client.analytics.health(limit=1000)
    wrong = [[said[s][n] for s in systems if not row[s]["is_correct"]] for n, row in enumerate(rows)]
    assert {case.case_id for case in found.never_passed} == {str(n) for n, texts in enumerate(wrong) if len(texts) == 4}
    agreed = {str(n) for n, texts in enumerate(wrong) if any(texts.count(text) >= 3 for text in texts)}
    assert agreed
    assert {case.case_id for case in found.disputed} == agreed
