import csv
import io
import json

import pytest

from everdict.errors import Conflict
from scorecards.analytics import export
from tests.support.evals import an_eval


def exported(api, scorecard_id, file_format):
    file = io.BytesIO()
    api.client.export(scorecard_id, file, file_format)
    return file.getvalue().decode("utf-8-sig")


def test_an_export_holds_every_result_and_an_agents_text_stays_text(api, monkeypatch):
    monkeypatch.setattr(export, "_AT_ONCE", 2)
    tasks = ["=1+1", " @SUM(A1)", 'é, "x";=2\nnext', "-2+3", "plain", "-2.5"]
    rows = [{"id": f"+{number}", "task": task, "expected": "plain"} for number, task in enumerate(tasks)]
    card = api.run(an_eval("printf %s {{task}}", rows))
    table = list(csv.DictReader(io.StringIO(exported(api, card["id"], "csv"), newline="")))
    assert [row["task"] for row in table] == ["'=1+1", "' @SUM(A1)", tasks[2], "'-2+3", "plain", "-2.5"]
    assert not [cell for row in table[:5] for cell in row.values() if cell.lstrip().startswith(tuple("=+-@"))]
    assert [(row["verdict"], row["score:answer_match"]) for row in table[3:5]] == [("false", "0.0"), ("true", "1.0")]
    results = [one if one["verdict"] else one | {"cause": "Wrong answer"} for one in card["scorecard"]["results"]]
    assert list(map(json.loads, exported(api, card["id"], "jsonl").splitlines())) == results


def test_a_scorecard_at_work_is_not_exported(idle_api):
    with pytest.raises(Conflict, match="still at work"):
        exported(idle_api, idle_api.post("/scorecards", an_eval())["id"], "csv")
