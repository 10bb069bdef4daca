"""The dashboard in real Chromium, against one `everdict serve`. Only the judge's model is a stand-in."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.ingest.kit import agent, export
from tests.support.browser import overflows, watched
from tests.support.evals import an_eval, held_at
from tests.support.mock_model import FAIL, MockModel, a_judge

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

pytestmark = pytest.mark.browser


def test_a_link_works_once_and_a_password_leads_back_to_the_page_that_was_asked_for(served, page):
    served.shell.run("users", "create", "reader", "--role", "viewer", stdin="a-long-made-up-phrase\n")
    other = page.context.browser.new_page(base_url=served.url)
    complaints = watched(other)
    other.goto(served.link)
    expect(other.get_by_role("alert")).to_contain_text("used already")

    other.goto("/dashboard/scorecards?status=failed")
    other.get_by_label("Username").fill("reader")
    other.keyboard.press("Tab")
    other.keyboard.type("a-long-made-up-phrase\n")
    expect(other.get_by_label("Status")).to_have_value("failed")
    expect(other.get_by_role("link", name="New scorecard")).to_have_count(0)
    other.get_by_role("button", name="Sign out").click()
    expect(other.get_by_role("heading", name="Sign in")).to_be_visible()
    other.close()
    assert complaints == []


def test_create_watch_open_a_failure_and_label_it(served, page, tmp_path):
    (tmp_path / "sums.csv").write_text(f"id,task,expected\nc0,one,one\nc1,{HOSTILE},two\nc2,three,four\n")
    page.goto("/dashboard/scorecards/new?mode=upload")
    page.get_by_label("Dataset file").set_input_files(tmp_path / "sums.csv")
    page.get_by_role("textbox", name="Command").fill(held_at(tmp_path / "go", first_held=1))
    page.get_by_label("Task column").fill("tusk")
    page.get_by_role("button", name="Run scorecard").click()
    expect(page.locator("#problem")).to_contain_text("tusk")

    # The form kept its file.
    page.get_by_label("Task column").fill("task")
    page.get_by_role("button", name="Run scorecard").click()
    expect(page.get_by_label("Progress")).to_contain_text("1 of 3 done")
    (tmp_path / "go").touch()
    expect(page.locator(".figure", has_text="Pass rate")).to_contain_text("33.3%")
    expect(page.get_by_label("Progress")).to_have_count(0)

    page.goto("/dashboard/scorecards?dataset=sums")
    page.get_by_role("link", name="2 failed").click()
    page.get_by_role("link", name="c1", exact=True).click()
    expect(page.locator(".said.assistant .text")).to_have_text(HOSTILE)
    expect(page.locator(".card", has_text="Decided by an objective grader")).to_contain_text("two")

    page.wait_for_load_state()
    page.keyboard.press("p")
    expect(page.locator("#label")).to_contain_text("Labelled pass")
    page.keyboard.press("j")
    expect(page.get_by_role("heading", level=1)).to_contain_text("c2")
    page.wait_for_load_state()
    page.get_by_label("Note").press_sequentially("just off\n")
    page.keyboard.press("f")
    expect(page.locator("#label")).to_contain_text("Labelled fail")
    card = next(served.client.scorecards(dataset="sums")).id
    labels = [
        (item["caseId"], item["pass"], item.get("note")) for item in served.client.items(f"/scorecards/{card}/labels")
    ]
    assert labels == [("c1", True, None), ("c2", False, "just off")]


def test_compare_opens_on_the_decision_with_both_transcripts(served, page, tmp_path):
    baseline = served.finished("/scorecards", an_eval(rows=4))
    candidate = served.finished("/scorecards", an_eval("echo {{task}} | sed 's/word[12]/oops/'", rows=4))
    page.goto(f"/dashboard/scorecards/{candidate}")
    page.get_by_role("main").get_by_role("link", name="Compare").click()
    expect(page.locator(".decision h2")).to_have_text("Blocked")
    page.get_by_role("link", name="word2", exact=True).click()
    expect(page.get_by_role("region", name="Baseline").locator(".assistant .text")).to_have_text("word2")
    expect(page.get_by_role("region", name="Candidate").locator(".assistant .text")).to_have_text("oops")
    assert served.client.scorecard(candidate).gates == []

    page.get_by_role("button", name="Record it").click()
    expect(page.locator(".decision")).to_contain_text("Recorded just now")
    [gate] = served.client.scorecard(candidate).gates
    assert gate.baseline == baseline
    assert gate.decision == "block"

    page.set_viewport_size({"width": 390, "height": 800})
    assert not overflows(page)

    served.shell.run("report", candidate, "--html", tmp_path / "out/report.html")
    with page.expect_request(re.compile(".")) as first:
        requests = []
        page.on("request", requests.append)
        page.goto((tmp_path / "out/report.html").as_uri())
    expect(page.locator(".decision h2")).to_have_text("Gate: Blocked")
    page.get_by_role("link", name="c2", exact=True).click()
    expect(page.locator("details", has_text="word2").locator(".assistant .text")).to_be_visible()
    assert requests == [first.value]


def test_compare_gates_against_the_promoted_baseline_and_an_override_lasts(served, page):
    def run(command):
        return served.finished("/scorecards", an_eval(command, rows=4, harness={"id": "promoted"}))

    good = run("echo {{task}}")
    page.goto(f"/dashboard/scorecards/{good}")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Make this the baseline").click()
    expect(page.get_by_role("main")).to_contain_text("This is the baseline, promoted by")
    first, second = (run("echo {{task}} | sed 's/word[12]/oops/'") for _ in range(2))

    page.goto(f"/dashboard/scorecards/{second}")
    page.get_by_role("main").get_by_role("link", name="Compare").click()
    expect(page.locator(".decision h2")).to_have_text("Blocked")
    expect(page.locator("select[name=baseline] option:checked")).to_contain_text("Baseline · promoted")
    page.locator("select[name=baseline]").select_option(first)
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("note")).to_contain_text("a scorecard that is not the baseline")
    expect(page.locator(".decision h2")).to_have_text("Blocked")
    page.get_by_role("button", name="Record it").click()
    expect(page.locator(".decision")).to_contain_text("Recorded just now")
    assert [gate.baseline for gate in served.client.scorecard(second).gates] == [good]

    page.goto(f"/dashboard/scorecards/{second}")
    page.get_by_text("Override", exact=True).click()
    page.get_by_label("Why it ships anyway").fill("The old answers were wrong.")
    page.get_by_role("button", name="Record", exact=True).click()
    expect(page.get_by_role("main")).to_contain_text("The old answers were wrong.")
    served.client.request("POST", "/scorecards/gate", {"baseline": first, "candidate": second})
    page.reload()
    expect(page.locator(".decision h2")).to_have_text("Gate: Blocked")
    expect(page.get_by_role("main")).to_contain_text("The old answers were wrong.")

    page.goto("/dashboard/scorecards?harness=promoted")
    expect(page.locator("tbody .badge")).to_have_text(["gate: blocked", "overridden", "baseline"])
    page.set_viewport_size({"width": 390, "height": 800})
    assert not overflows(page)


def send_trace(served, byte="ab"):
    attributes = {
        "app.state": json.dumps({"cart": {"total": "41 EUR"}, "reply": "Your order is placed."}),
        "app.picture": f"data:image/png;base64,{PIXEL}",
    }
    span = {
        "traceId": byte * 16,
        "spanId": "cd" * 8,
        "name": "checkout",
        "startTimeUnixNano": "1700000000000000000",
        "endTimeUnixNano": "1700000001000000000",
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }
    served.http.post("/v1/traces", json={"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).raise_for_status()


def bind(page, slot, attribute):
    page.get_by_role("radio", name=slot, exact=True).check()
    page.locator("button.attribute", has=page.get_by_text(attribute, exact=True)).click()


def test_the_judge_wizard_from_a_real_trace_to_a_scorecard(served, page):
    send_trace(served)
    page.goto("/dashboard/traces")
    page.get_by_role("link", name="checkout").click()
    page.get_by_role("link", name="Write a judge on it").click()
    page.get_by_label("Id", exact=True).fill("priced")
    page.get_by_label("Rubric").fill("The total is under 40 EUR.")
    expect(page.locator("#prompt")).to_contain_text("The total is under 40 EUR.")

    page.get_by_role("button", name="Add a requirement").click()
    page.get_by_text("Your own prompt template").click()
    page.get_by_label("Prompt template").fill("{rubric}\nTotal: {total}\nSaid: {final_answer}\n{verdict_instruction}")
    expect(page.locator("[data-slot=total]")).to_contain_text("unbound")
    expect(page.get_by_label("Requirements")).to_contain_text("missing: final_answer")

    page.get_by_text("Inside app.state").click()
    bind(page, "total", "cart.total")
    expect(page.locator("#prompt")).to_contain_text("41 EUR")
    bind(page, "final answer", "reply")
    expect(page.get_by_label("Requirements")).to_contain_text("has: final_answer")
    bind(page, "screenshot", "app.picture")
    expect(page.locator("[data-slot=screenshot]")).to_contain_text("filled")

    with MockModel(FAIL) as model:
        page.get_by_label("Provider").select_option("openai")
        page.get_by_role("textbox", name="Model", exact=True).fill("mock")
        with page.expect_response(lambda reply: "/v1" in (reply.request.post_data or "").replace("%2F", "/")):
            page.get_by_label("Base URL").fill(f"{model.origin}/v1")
        page.get_by_role("button", name="Run once").click()
        expect(page.locator("#result")).to_contain_text("It is wrong.")
        assert "41 EUR" in model.requests[0].prompt

        page.get_by_role("button", name="Register judge").click()
        expect(page.locator("#problem")).to_contain_text("Name the harness")
        page.get_by_label("Save the mapping for the harness").fill("shop")
        page.get_by_role("button", name="Register judge").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("priced@1.0.0")

        page.goto("/dashboard/scorecards/new?mode=traces&judge=priced")
        page.get_by_label("Choose all").check()
        page.get_by_label("Harness label").fill("shop")
        page.get_by_role("button", name="Evaluate the chosen traces").click()
        page.get_by_role("link", name="Trial 0: Fail").click()
        assert "41 EUR" in model.requests[1].prompt

    expect(page.get_by_alt_text("The last screenshot")).to_have_js_property("naturalWidth", 1)
    page.get_by_role("button", name="Pass").click()
    expect(page.locator("#label")).to_contain_text("Labelled pass")
    page.get_by_role("link", name="Calibration").click()
    expect(page.locator(".card", has_text="Where the judge and the labels differ")).to_contain_text("false fail")


def test_the_harness_form_maps_a_span_with_a_click(served, page):
    send_trace(served, "ef")
    page.goto("/dashboard/harnesses/new")
    page.get_by_label("Id", exact=True).fill("till")
    page.get_by_label("Version").fill("1")
    page.get_by_label("Command").first.fill("echo {{task}}")
    page.get_by_role("combobox", name="Trace").select_option("ef" * 16)
    page.get_by_text("Inside app.state").click()
    bind(page, "final answer", "reply")
    expect(page.locator(".said.assistant")).to_contain_text("Your order is placed.")
    page.get_by_role("button", name="Register harness").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("till@1")
    [selector] = served.client.request("GET", "/harnesses/till/span-attr-mapping")["mapping"]["finalAnswer"]
    assert selector["key"] == "app.state"
    assert selector["path"] == "reply"


def test_a_failed_conversation_and_a_trace_become_cases(served, page):
    case = {"id": "chat", "task": "Hello", "turns": [HOSTILE], "expected": "Goodbye"}
    card = served.client.scorecard(served.finished("/scorecards", an_eval(rows=[case])))
    page.goto(f"/dashboard/runs/{card.case_runs[0].run_id}")
    expect(page.locator(".said .text")).to_have_text(["Hello", "Hello", HOSTILE, HOSTILE])
    expect(page.get_by_text("2 turns. The script came to its end.")).to_be_visible()
    page.get_by_role("link", name="Add to a dataset").click()
    expect(page.get_by_label("Expected answer")).to_have_value("Goodbye")
    page.get_by_label("Expected answer").fill("Farewell")
    page.get_by_label("Dataset").fill("regressions")
    page.get_by_role("button", name="Add the case").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("regressions@1.0.0")

    served.http.post("/v1/traces", json=export(agent("A wrong answer", trace="12" * 16))).raise_for_status()
    page.goto(f"/dashboard/traces/view?trace={'12' * 16}")
    page.get_by_role("link", name="Add to a dataset").click()
    expect(page.locator(".said.assistant")).to_contain_text("A wrong answer")
    page.get_by_label("Task").fill("Where is my parcel?")
    page.get_by_label("Dataset").fill("regressions")
    page.set_viewport_size({"width": 390, "height": 800})
    assert not overflows(page)
    page.get_by_role("button", name="Add the case").click()
    expect(page.get_by_text("It has no expected answer.")).to_be_visible()
    cases = served.client.items("/datasets/regressions/versions/latest/cases")
    assert {one["task"]: one.get("expected") for one in cases} == {"Hello": "Farewell", "Where is my parcel?": None}


def test_from_a_cause_to_its_trials_and_to_a_models_groups(served, page):
    rows = [{"task": f"Größe {n}", "tags": ["late" if n < 3 else "other"]} for n in range(5)]
    agent = 'case {{task}} in *[012]) echo "KeyError: <img src=x> "{{case_id}} >&2; exit 1;; *) echo no;; esac'
    with MockModel(FAIL) as model:
        judge = a_judge(model, prices={"input": 1, "output": 1})
        card = served.finished("/scorecards", an_eval(agent, rows, graders=[], judges=[judge]))
        page.goto(f"/dashboard/scorecards/{card}")
        page.get_by_role("link", name="KeyError: <img src=x> …").click()
        expect(page.locator("#cases tbody th")).to_have_text(["Größe 0", "Größe 1", "Größe 2"])
        page.get_by_label("Find a case").fill("GRÖSSE 1")
        page.keyboard.press("Enter")
        expect(page.locator("#cases tbody th")).to_have_text(["Größe 1"])
        page.go_back()
        page.get_by_role("link", name="Größe 1").last.click()
        page.get_by_role("link", name="Next").click()
        expect(page.locator("h1")).to_contain_text("Größe 2")
        expect(page.get_by_role("link", name="Next")).to_have_count(0)

        model.say(json.dumps({"groups": [{"name": "Says only no", "reasons": [1]}]}))
        page.set_viewport_size({"width": 390, "height": 844})
        page.goto(f"/dashboard/scorecards/{card}")
        assert not overflows(page)
        page.get_by_role("link", name="Have a model group").click()
        expect(page.get_by_text("mock would read the reasons of 2 trials")).to_be_visible()
        page.get_by_role("button", name="Group them").click()
        expect(page.get_by_role("link", name="Says only no")).to_be_visible()
    page.get_by_role("link", name="tag", exact=True).click()
    expect(page.locator("tbody th")).to_have_text(["late", "other"])
    assert not overflows(page)
