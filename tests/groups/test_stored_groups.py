import csv
import io
import json

import pytest

from everdict.errors import BadRequest, NotFound
from everdict.models import Case
from everdict.schemas.results import Findings
from scorecards.models import Run, Trial, TrialGroup
from tests.support.planted import a_shop, answered, commit_results, crashed, planted, queued

CAUSES = {
    "KeyError: 'invoice … is gone'": 12,
    "Refused to answer": 6,
    "The tool refund failed: Error: <b>order</b> … is closed": 2,
}


@pytest.fixture
def client(idle_api):
    return idle_api.client


def sizes(found):
    return {group.name: group.total for group in found.groups}


def test_a_cause_has_its_size_its_cases_and_what_they_share(client):
    card = a_shop()
    found = client.groups(card.id)
    assert sizes(found) == CAUSES
    shared = [[(one.by, one.value) for one in group.concentrations] for group in found.groups]
    assert shared == [[("tag", "billing")], [("vars.lang", "de")], []]
    crash = found.groups[0]
    assert crash.examples[0].task == "Größe of ЗАКАЗ 000?"
    assert crash.examples[0].detail.endswith("KeyError: 'invoice INV-0 is gone'")
    assert [result.case_id for result in client.verdicts(card.id, group=crash.key)] == crash.case_ids
    first = client.request("GET", f"/scorecards/{card.id}/verdicts", group=crash.key, limit=8)
    rest = client.request("GET", f"/scorecards/{card.id}/verdicts", group=crash.key, cursor=first["nextCursor"])
    assert [item["caseId"] for item in first["items"] + rest["items"]] == crash.case_ids


def test_what_an_earlier_release_stored_gets_its_causes_and_its_search(client):
    card = a_shop()
    before = client.groups(card.id)
    TrialGroup.objects.all().delete()
    Run.objects.update(signs=None)
    Case.objects.update(words=None)
    assert client.groups(card.id) == before
    assert len(list(client.verdicts(card.id, search="заказ 01"))) == 11


def test_a_scorecard_at_work_is_grouped_but_nothing_is_stored(client):
    card = queued([{"task": "a"}, {"task": "b"}])
    commit_results(card, lambda case, trial: answered(""))
    assert sizes(client.groups(card.id)) == {"Empty answer": 2}
    assert not TrialGroup.objects.exists()


def test_a_trial_that_waits_for_its_judge_has_no_cause_yet(client):
    card = queued([{"task": "a"}])
    commit_results(card, lambda case, trial: (Findings(scores=[]), answered("yes")[1]))
    card.trials.update(state=Trial.JUDGING)
    assert sizes(client.groups(card.id)) == {}


def test_repeats_of_one_case_are_no_evidence_about_its_tag(client):
    cases = [{"id": f"c{n}", "task": "Any.", "tags": [f"t{n % 4}"]} for n in range(20)]
    card = planted(cases, lambda case, trial: answered("no" if case.id == "c0" else "yes"), trials=20)
    assert client.groups(card.id).groups[0].concentrations == []


def test_a_tool_that_the_failures_call_is_named(client):
    def result_of(case, trial):
        return answered("no", tools=[("old_search", "fine")]) if int(case.id) < 8 else answered("yes")

    card = planted([{"id": n, "task": "Any."} for n in range(30)], result_of)
    assert [(one.by, one.value) for one in client.groups(card.id).groups[0].concentrations] == [("tool", "old_search")]


def test_a_baseline_shows_which_causes_are_new_and_which_are_gone(client):
    good, bad = a_shop(broken=False), a_shop()
    assert [group.in_baseline for group in client.groups(bad.id, baseline=good.id).groups] == [0, 6, 2]
    assert [group.total for group in client.groups(good.id, baseline=bad.id).gone] == [12]


def test_slices_have_rates_costs_and_latencies(client):
    card = a_shop()
    tags = client.groups(card.id, "tag").groups
    rates = [(group.name, group.passed, group.total) for group in tags]
    assert rates == [("billing", 0, 12), ("orders", 18, 24), ("returns", 22, 24)]
    assert tags[1].interval.low < 0.75 < tags[1].interval.high
    assert tags[1].usd_per_trial == pytest.approx(0.025)
    assert tags[1].latency_ms == 250
    assert sizes(client.groups(card.id, "vars.lang")) == {"de": 6, "en": 54}
    with pytest.raises(BadRequest, match=r"Did you mean 'vars\.lang'"):
        client.groups(card.id, "lang")
    with pytest.raises(NotFound, match="no stored group"):
        list(client.verdicts(card.id, group="0123"))


def test_any_column_can_slice_and_an_error_is_counted_apart(client):
    cases = [{"task": f"t{n}", "note": f"n{n}" if n else "", "tags": ["a", "b"][:n]} for n in range(3)]
    card = planted(
        cases, lambda case, trial: crashed("", "EVICTED") if case.task == "t2" else answered("yes"), retries=0
    )
    assert sizes(client.groups(card.id, "vars.note")) == {"n1": 1, "n2": 0, "(none)": 1}
    errors = {group.name: group.errors for group in client.groups(card.id, "tag").groups}
    assert errors == {"a": 1, "b": 1, "(none)": 0}
    [whole] = client.analytics.pivot(pivot_by="tag").rows
    assert whole.cases == 3


def test_a_query_pools_slices_over_scorecards(client):
    a_shop(), a_shop(broken=False)

    def values(**query):
        return {row.labels[0]: round(row.value, 3) for row in client.analytics.pivot(**query).rows if row.value}

    assert values(group_by=["tag"]) == {"billing": 0.5, "orders": 0.75, "returns": 0.917}
    assert values(group_by=["vars.lang"], measure="usd") == {"de": 0.01, "en": 0.029}
    assert values(group_by=["tag"], measure="latency")["orders"] == 250
    assert values(measure="latency") == {"agent": 270.37}
    with pytest.raises(BadRequest, match=r"Did you mean 'vars\.lang'"):
        values(group_by=["vars.lng"])
    with pytest.raises(BadRequest, match="only one tag or column"):
        values(group_by=["tag", "vars.lang"])


def test_exports_carry_tags_columns_the_model_and_the_cause(client):
    card = a_shop()
    refused = client.groups(card.id).groups[1].key

    def exported(file_format, **options):
        client.export(card.id, file := io.BytesIO(), file_format, **options)
        return file.getvalue().decode("utf-8-sig")

    row = list(csv.DictReader(io.StringIO(exported("csv"))))[1]
    expected = {"model": "small", "cause": "Refused to answer"}
    assert row | expected | {"tags": "orders", "vars.lang": "de"} == row
    lines = [json.loads(line) for line in exported("jsonl", group=refused).splitlines()]
    assert len(lines) == 6
    assert lines[0] | expected | {"tags": ["orders"], "vars": {"lang": "de"}} == lines[0]
    assert len(exported("jsonl", group=refused, as_dataset=True).splitlines()) == 6


def test_search_finds_words_in_any_letter_case_and_script(client):
    tasks = [
        "Die GRÖSSE der Straße",
        "İstanbul'da hava",
        "Где мой ЗАКАЗ?",
        "ΟΔΟΣ Ερμού",
        "東京の天気は",
        "100% café_au",
    ]
    card = planted([{"task": task} for task in tasks], lambda case, trial: answered("yes"))
    searches = ["strasse größe", "ISTANBUL", "заказ где", "οδός", "天気", "% CAFE_"]
    found = [[result.task for result in client.verdicts(card.id, search=search)] for search in searches]
    assert found == [[task] for task in tasks]
    assert [result.task for result in client.verdicts(card.id, case_id="мой заказ")] == [tasks[2]]
    with pytest.raises(BadRequest, match="Several cases have the words"):
        list(client.verdicts(card.id, case_id="a"))


def test_traces_with_no_times_give_a_slice_no_latency(idle_api):
    card = planted([{"task": str(n), "tags": ["all"]} for n in range(2)], lambda case, trial: answered("yes"))
    assert [group.latency_ms for group in idle_api.client.groups(card.id, "tag").groups] == [None]
