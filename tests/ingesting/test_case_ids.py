import csv
import io

import pytest

from tests.ingest import kit
from tests.support.evals import cases


def transcript(task, **ids):
    return ids | {"messages": [{"role": "user", "content": task}, {"role": "assistant", "content": "word1"}]}


def ingest(api, *records, **options):
    file = api.upload("log.jsonl", kit.lines(*records).encode())
    graders = [{"id": "answer-match", "config": {"expect": "word1"}}]
    return api.run({"files": [file], "graders": graders} | options, "/scorecards/ingest")


def case_ids(card):
    return [result["caseId"] for result in card["scorecard"]["results"]]


@pytest.mark.parametrize("ids", [{"id": 1}, {"custom_id": "row"}, {"task_id": 1, "trial": 0}])
def test_transcripts_with_one_id_and_different_tasks_are_different_cases(api, ids):
    card = ingest(api, transcript("a", **ids), transcript("b", **ids), transcript("a ", **ids))
    assert sorted(map(case_ids(card).count, set(case_ids(card)))) == [1, 2]


def test_a_task_of_the_dataset_outweighs_a_rows_number(api):
    assert case_ids(ingest(api, transcript("word1", id="c0"), dataset={"cases": cases(2)})) == ["c1"]


def test_numbered_trials_may_open_in_other_words_and_the_export_has_each(api):
    card = ingest(api, transcript("Hi!", task_id=7, trial=0), transcript("Hello.", task_id=7, trial=1))
    assert case_ids(card) == ["7", "7"]
    api.client.export(card["id"], file := io.BytesIO())
    assert [row["task"] for row in csv.DictReader(io.StringIO(file.getvalue().decode("utf-8-sig")))] == [
        "Hi!",
        "Hello.",
    ]
