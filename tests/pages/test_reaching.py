"""What the pages say is true, and all that they count can be reached."""

import csv
import html
import io
import re

from everdict.schemas.results import Findings
from everdict.schemas.scores import Score
from everdict.wording.explanations import in_one_line
from scorecards.pages import analytics, compare, pivot
from tests.analytics.kit import scored
from tests.support.evals import an_eval, held_at
from tests.support.mock_model import FAIL, PASS, MockModel, a_judge


def follow(member, path, name):
    """Returns the address of the first link whose text has `name`, or None."""
    found = re.search(rf'<a [^>]*?href="([^"]*)"[^>]*>[^<]*{re.escape(name)}', member.html(path).partition("<main")[2])
    if not found:
        return None
    address = html.unescape(found[1]).partition("#")[0]
    return path.partition("?")[0] + address if address.startswith("?") else address.removeprefix("/dashboard/")


def every_page(member, path):
    while path:
        yield path
        path = follow(member, path, "Next page")


def test_the_trend_measures_each_harness_against_itself(api, admin):
    for marks, harness in (("P P", "good"), ("F F", "weak"), ("P P", "good"), ("P F", "weak")):
        scored(api, marks, harness)
    for baseline, changes in (("first", [0, 0, 0, 0.5]), ("previous", [None, None, 0, 0.5])):
        points = admin.get(f"trend?baseline={baseline}").context["trend"].points
        assert [point.delta_vs_baseline for point in points] == changes
    assert admin.text("trend").count("% baseline") == 2


def test_analytics_page_through_every_row_keep_their_form_and_remember_the_dataset(api, admin, monkeypatch):
    for module in (analytics, pivot):
        monkeypatch.setattr(module, "TABLE_ROWS", 2)
    for harness in "abc":
        scored(api, "PF PF", harness)
    scored(api, "P", dataset="tried-once")
    for page, rows, total in (("flakes", "entries", 6), ("trend", "rows", 3), ("pivot", "rows", 3)):
        paths = list(every_page(admin, page))
        assert len({str(row) for path in paths for row in admin.get(path).context[rows]}) == total, page
        assert follow(admin, paths[-1], "Previous page").partition("cursor")[2] == paths[-2].partition("cursor")[2]

    assert admin.get("leaderboard").context["scope"].dataset == "words"
    admin.get("trend?dataset=tried-once")
    assert admin.get("leaderboard").context["scope"].dataset == "tried-once"

    assert "needs a “Metric”" in admin.get("pivot?measure=mean").context["refusal"]
    for page in ("pivot", "trend", "flakes", "leaderboard", "health", "operations"):
        refused = admin.get(f"{page}?from=2020-02-02&to=2020-01-01").content.decode()
        assert 'name="from" value="2020-02-02"' in refused, page
        assert "before it starts" in refused, page


def test_compare_sorts_cases_by_how_they_moved(api, admin):
    baseline = scored(api, "PPPPP PPPFF PPFFF FFFFF PPPPP", model="small")
    candidate = scored(api, "PPPPF PPPFF PPPFF PPPPP PPPPP", model="large")
    path = f"scorecards/compare?baseline={baseline}&candidate={candidate}"
    groups = admin.get(path).context["groups"]
    assert {group.ids[0]: (len(group.ids), group.tone, group.folded) for group in groups} == {
        "c0": (1, "", False),
        "c3": (1, "good", False),
        "c2": (1, "", True),
        "c1": (1, "", True),
    }

    api.post("/scorecards/gate", {"baseline": baseline, "candidate": candidate})
    report = admin.text(f"scorecards/{candidate}/report")
    assert f"{baseline} (agent@1 with small, run on" in report
    assert "large" in report
    assert "agent@1 large" in admin.text("runs").replace(" @", "@")


def test_compare_reaches_every_case_scorecard_and_step(api, admin, monkeypatch):
    baseline, candidate = scored(api, "P " * 230, "old"), scored(api, "F " * 230, "new")
    path = f"scorecards/compare?baseline={baseline}&candidate={candidate}"
    pages = [admin.get(address).context["groups"][0] for address in (path, follow(admin, path, "Next cases"))]
    assert [len(group.rows) for group in pages] == [200, 30]
    assert len({case.case_id for group in pages for case, _ in group.rows}) == 230
    assert "p < 0.000001" in admin.get(path).context["suite"]

    monkeypatch.setattr(compare, "_CHOICES", 1)
    for query, offered in (("", candidate), (f"cursor={candidate}", baseline), ("find=OLD words", baseline)):
        assert [card.id for card, *_ in admin.get(f"scorecards/compare?{query}").context["choices"]] == [offered]

    def long(answer):
        steps = [{"kind": "message", "role": "assistant", "text": text} for text in [*map(str, range(70)), answer]]
        body = an_eval(rows=1) | {"harness": {"id": "long"}, "traces": [{"caseId": "c0", "trace": steps}]}
        return api.run(body, "/scorecards/ingest")["id"]

    rest = follow(admin, f"scorecards/compare?baseline={long('word0')}&candidate={long('no')}", "Next steps")
    assert [side["view"].transcript.first for side in admin.get(rest).context["sides"]] == [60, 0]
    assert "baselineStep=0" in follow(admin, rest, "Previous steps")


def test_the_way_back_from_a_run_keeps_the_search_the_filter_and_the_page(api, admin):
    card = scored(api, "PF " * 105 + "PP")
    first, second, third = every_page(admin, f"scorecards/{card}?outcome=flaky&case=word")
    assert follow(admin, third, "Previous page") == second
    assert follow(admin, second, "Previous page") == first
    run = follow(admin, third, "c104")
    assert follow(admin, run, "agent") == third
    assert admin.get(run).context["after"] is None


def test_a_re_score_leads_to_the_trials_that_it_changed_and_to_the_earlier_scores(api, admin, settings):
    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    with MockModel(PASS) as model:
        card = api.run(an_eval(rows=3, graders=[], judges=[a_judge(model)]))["id"]
        model.say(lambda request: FAIL if "word1" in request.prompt else PASS)
        api.post(f"/scorecards/{card}/score", {"judges": [a_judge(model) | {"rubric": "Be strict."}]})
        api.settled(card)
    changed = follow(admin, f"scorecards/{card}", "1 pass → fail")
    assert [trial.case_id for trial, *_ in admin.get(changed).context["rows"]] == ["c1"]
    assert "It is wrong." in admin.text(follow(admin, changed, "c1"))
    earlier = follow(admin, changed, "Revision 1")
    assert "It is right." in admin.text(follow(admin, earlier, "c1"))
    assert api.settled(admin.started(f"{earlier}/restore"))["casePass"] == {"pass": 3, "total": 3}


def test_calibration_claims_no_agreement_where_the_judge_decided_nothing(api, admin, settings):
    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    with MockModel("No verdict here.") as model:
        card = api.run(an_eval(rows=1, judges=[a_judge(model)]))
    admin.post(f"runs/{card['caseRuns'][0]['runId']}/label", **{"pass": "true"})
    assert "The judge decided none of the labelled runs" in admin.text(f"scorecards/{card['id']}/calibration")


def test_a_file_and_a_page_count_the_same_trials_and_cost(api, admin, tmp_path):
    def rows_of(card):
        return list(csv.DictReader(io.StringIO(admin.html(f"scorecards/{card}/export").lstrip("\ufeff"))))

    held = api.post("/scorecards", an_eval(held_at(tmp_path / "never"), rows=3, trials=2, concurrency=1))["id"]
    api.settled(admin.started(f"scorecards/{held}/cancel"))
    assert len({(row["caseId"], row["trial"]) for row in rows_of(held)}) == 6

    events = '[{"kind": "llm_call", "model": "m", "cost": {"usd": 1.5}}]'
    (tmp_path / "trace").write_text(events)
    command = f"test {{{{case_id}}}} = c0 -o -e {tmp_path}/up || exit 75; cp {tmp_path}/trace everdict-trace.json"
    failed = api.run(an_eval(command, harness={"trace": {"kind": "file"}}, retries=0))["id"]
    (tmp_path / "up").touch()
    retried = api.settled(admin.started(f"scorecards/{failed}/retry"))["id"]
    assert sum(float(row["usd"]) for row in rows_of(retried)) == 3
    assert "Cost $3.00 $1.50 for inherited trials, $1.50 spent here" in admin.text(f"scorecards/{retried}")


def test_a_score_that_gives_no_reason_is_only_not_measured():
    score = Score(grader_id="uploaded", metric="solved", status="unmeasured")
    assert in_one_line(Findings(scores=[score])) == "solved: not measured"
