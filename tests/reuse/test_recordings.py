"""What is recorded, what carries over, and how the decision says it."""

import re
import zlib
from datetime import timedelta

from django.db.models import F

from scorecards.models import Recording, Scorecard
from tests.pages.conftest import Member
from tests.reuse.kit import BROKEN_LOOKUP, KEY
from tests.support.api import Api

SMALL = {"flags": ["--trials", "2"], "cases": 3}
REUSE = {"gate": {"reuse": True}}


def test_a_promotion_pays_only_for_what_was_touched_and_is_reused_in_turn(project, api):
    first = project.record(**SMALL)
    edit = "for name in TOOLS:\n    TOOLS[name] = lambda query: f'found {query}' + '.' * (query == 'word1')"
    promoted = project.record(edit, **SMALL, **REUSE)
    assert promoted.reuse["touchedCases"] == 1
    assert promoted.calls == 1 + 2
    assert promoted.card["spent"] == {"runs": 2, "reusedRuns": 6, "usd": 0.00084}
    assert project.gate(budget={"runs": 1}).calls == 1
    assert api.get("/scorecards/leaderboard", dataset="words")["scope"]["leftOut"] == {"reused": 2}

    Recording.objects.update(recorded_at=F("recorded_at") - timedelta(days=31))
    renewed = project.record(edit, **SMALL, **REUSE)
    assert renewed.calls == first.calls
    assert "over 30 days old" in renewed.reuse["notes"][0]
    assert set(Recording.objects.values_list("scorecard_id", flat=True)) == {renewed.card["id"]}


def test_a_baseline_that_lost_recordings_goes_live_there(project):
    project.record(**SMALL)
    Recording.objects.filter(trial__case__key="c0").delete()
    Recording.objects.filter(trial__case__key="c1").update(content=b"damaged")
    some_lost = project.gate()
    assert some_lost.code == 0
    assert some_lost.reuse["summary"].startswith("This change touched 0 of 3 cases, and 2 more could not be replayed.")
    assert project.gate(flags=["--no-reuse"]).reuse is None
    Recording.objects.all().delete()
    assert project.gate().reuse is None


def test_recordings_are_masked_private_and_deleted_with_their_scorecard(project, api):
    api.put("/secrets/PASSWORD", {"value": "hunter2-hunter2"})
    env = {"OPENAI_BASE_URL": f"{project.model.origin}/v1", "OPENAI_API_KEY": KEY, "PW": {"secretRef": "PASSWORD"}}
    edit = "SYSTEM += os.environ['PW'] + os.getcwd(); HEADERS['X-Own-Key'] = 'never-told-of'"
    baseline = project.record(edit, harness={"env": env}, **SMALL)
    gated = project.gate()
    assert gated.calls == 1
    stored = b"".join(zlib.decompress(one.content) for one in Recording.objects.all()).decode()
    assert [secret for secret in ("hunter2", KEY, "never-told-of") if secret in stored] == []

    api.put("/secrets/PASSWORD", {"value": "another-password"})
    assert project.gate().places == {"the value of a secret": 3}

    assert Api("others").http.get(f"/scorecards/{baseline.card['id']}").status_code == 404
    api.client.request("DELETE", f"/scorecards/{gated.card['id']}")
    assert not Recording.objects.filter(scorecard_id=gated.card["id"]).exists()


def test_a_judge_and_a_simulated_user_are_reused(project, api):
    api.put("/secrets/KEY", {"value": KEY, "origins": [project.model.origin]})
    judge = {
        "id": "right",
        "kind": "model",
        "rubric": "Right?",
        "model": project.model.spec(model="judge", apiKeySecret="KEY"),
    }
    user = {"model": project.model.spec(model="user", apiKeySecret="KEY"), "instructions": "Ask twice."}
    project.record(judges=[judge], user=user, **SMALL)
    unchanged = project.gate()
    assert sorted(request.body["model"] for request in project.model.requests) == ["gpt-4.1", "judge", "user"]
    assert unchanged.reuse["freeRuns"] == 6
    assert unchanged.card["scoring"][0]["usage"]["calls"] == 1


def test_a_reused_trial_keeps_its_cost_and_its_latency(project, api):
    project.record(**SMALL)
    # The first trials are paced by `latencyMs`, and so show in no time that such waits are harmless.
    for recording in Recording.objects.all():
        slow = re.sub(rb'"waitedMs":[\d.]+', b'"waitedMs":20000,"latencyMs":1', zlib.decompress(recording.content))
        Recording.objects.filter(pk=recording.pk).update(content=zlib.compress(slow))

    def second_trial(gated):
        extra = Scorecard.objects.filter(parent_id=gated.card["id"]).earliest("created_at")
        return api.get(f"/scorecards/{extra.id}")["scorecard"]["results"][0]

    gated = project.gate()
    result = second_trial(gated)
    assert [event["reused"] for event in result["trace"] if event["kind"] == "llm_call"] == [True, True]
    assert result["tracedMs"] > 30_000
    assert {one["metric"]: one["delta"] for one in gated.card["gates"][0]["evidence"]["metrics"]}["usd"] == 0
    assert second_trial(project.gate(timeoutSec=30, budget={"runs": 3}))["failure"]["code"] == "TIMEOUT"


def test_broken_cases_that_differ_in_another_way_each_have_their_diff(project):
    project.record(cases=3)
    answers = {"word0": "nothing", "word1": "nothing", "word2": "garbage"}
    gated = project.gate(f"def answer(task):\n    return {answers}[converse(task)]")
    shown = [(sorted(one["caseIds"]), "garbage" in one["diff"]) for one in gated.reuse["differences"]]
    assert shown == [(["c0", "c1"], False), (["c2"], True)]


def test_a_break_that_spares_the_first_trials_is_shown_from_later_ones(project, api):
    project.record(cases=3)
    edit = "def answer(task, trial):\n    return converse(task) + 'oops' * (trial > 1)"
    printed = project.command("run", edit=edit, **REUSE).stdout
    [named] = set(re.findall(r"everdict\sresults\s(\w+)", printed))
    assert "actual: word0oops" in printed
    assert api.get(f"/scorecards/{named}/verdicts", outcome="failed")["items"]


def test_more_evidence_on_a_suspect_is_asked_of_live_replies(project):
    project.record(cases=3)
    edit = "def answer(task, trial):\n    return converse(task) + 'oops' * (task == 'word0' and trial in (2, 4, 6))"
    assert "--trials 8 --no-reuse" in project.command("run", edit=edit, **REUSE).stdout


def test_the_first_difference_is_shown_once_in_the_terminal_the_markdown_and_compare(project):
    baseline = project.record(cases=3)
    summary = project.folder / "summary.md"
    edit = f"{BROKEN_LOOKUP} + '\\n```\\n# <b>'"
    printed = project.command("run", edit=edit, flags=["--markdown", str(summary)], **REUSE).stdout
    candidate = Scorecard.objects.filter(parent=None).latest("created_at")
    page = Member().text(f"scorecards/compare?baseline={baseline.card['id']}&candidate={candidate.id}")
    for text in (printed, summary.read_text(), page):
        assert "This change touched 3 of 3 cases." in text
        assert text.count("First difference: the result of the tool lookup") == 1
        assert "+ content: found nothing" in text
    assert "``````diff" in summary.read_text()
