"""What the dashboard's scripts do, in Chromium, against one `everdict serve` on PostgreSQL."""

import json
import os
import re
import threading

import pytest
from playwright.sync_api import expect

from scorecards.pages.urls import PAGES
from tests.conftest import require
from tests.ingest.kit import agent, export
from tests.support.browser import FIREFOX, Served, firefox_evaluates, overflows, watched
from tests.support.evals import an_eval, cases
from tests.support.mock_model import FAIL, MockModel
from tests.support.processes import Shell

PASSWORD = "a-long-made-up-phrase"
BREAKS_TWO = "echo {{task}} | sed 's/word[12]/oops/'"

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def served(tmp_path_factory, create_database):
    require("chromium")
    variables = {"EVERDICT_OUTBOUND_ALLOW": "127.0.0.1", "EVERDICT_DATABASE_URL": create_database()}
    shell = Shell(tmp_path_factory.mktemp("served"), **variables)
    try:
        yield Served(shell)
    finally:
        shell.close()


@pytest.fixture(scope="module")
def pair(served, owner):
    baseline, candidate = (
        served.finished("/scorecards", an_eval(run, rows=4)) for run in ("echo {{task}}", BREAKS_TWO)
    )
    served.client.request("POST", "/scorecards/gate", {"baseline": baseline, "candidate": candidate})
    return baseline, candidate


@pytest.fixture
def page(owner):
    """Each test has a tab, and so drafts, of its own."""
    page = owner.context.new_page()
    errors = []
    page.on("pageerror", errors.append)
    yield page
    page.close()
    assert errors == []


def test_every_page_opens_on_postgresql_and_fits_a_phone(served, page, pair):
    complaints, run = watched(page), served.client.scorecard(pair[1]).case_runs[1].run_id
    served.http.post("/v1/traces", json=export(agent(trace="ab" * 16))).raise_for_status()
    paths = [one.route for one in PAGES if one.method == "GET" and "<" not in one.route]
    paths = [path for path in paths if path not in ("", "cases/new", "traces/view")]
    paths += [f"scorecards/{pair[1]}/{part}" for part in ("calibration", "groups", "revisions/1")]
    paths += [f"scorecards/compare?baseline={pair[0]}&candidate={pair[1]}&find=agent", "library/datasets/words"]
    paths += [f"runs/{run}?outcome=flaky&case=word", f"cases/new?runId={run}", f"traces/view?trace={'ab' * 16}"]
    page.set_viewport_size({"width": 390, "height": 800})
    for path in [*paths, f"scorecards/{pair[1]}"]:
        assert page.goto(f"/dashboard/{path}").status == 200, path
        assert not overflows(page), path
    expect(page.locator("#cases").get_by_text("expected: word1")).to_be_visible()
    assert complaints == []
    report = page.context.new_page()
    report.set_viewport_size({"width": 320, "height": 800})
    report.set_content(served.http.get(f"/scorecards/{pair[1]}/report").text)
    assert not overflows(report)
    report.close()


def test_use_in_a_scorecard_runs_the_version_that_was_shown(served, page):
    for version, count in (("1.0.0", 1), ("1.1", 2)):
        served.client.request("POST", "/datasets", {"id": "two", "version": version, "cases": cases(count)})
    page.goto("/dashboard/library/datasets/two?version=1.1")
    page.get_by_role("link", name="Use in a scorecard").click()
    expect(page.get_by_label("Dataset version").locator("option")).to_have_text(["latest (1.0.0)", "1.0.0", "1.1"])
    page.get_by_role("textbox", name="Command").fill("exit 75")
    page.get_by_text("More settings").click()
    page.locator("[name=more]").fill("retries: 0")
    page.get_by_role("button", name="Run scorecard").click()
    expect(page.locator(".head")).to_contain_text("two@1.1")

    # The second click lands after the server has answered, and before the next page has come.
    retry = page.get_by_role("button", name="Retry errors")
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    with page.expect_navigation():
        retry.evaluate(
            """button => {
                button.form.addEventListener("htmx:afterRequest", () => button.click(), {once: true});
                button.click();
            }"""
        )
    assert len(posts) == 1


def test_a_double_click_makes_one_key(served, page):
    page.goto("/dashboard/settings/keys")
    page.get_by_label("Label").fill("twice")
    page.get_by_role("button", name="Create key").dblclick(delay=150)
    expect(page.get_by_text("Copy this key now")).to_be_visible()
    assert [key["label"] for key in served.client.items("/keys")].count("twice") == 1


def test_labels_follow_the_keys_however_slow_the_server_is(served, page, pair):
    runs = [one.run_id for one in served.client.scorecard(pair[1]).case_runs]

    def newest(run):
        labels = served.client.request("GET", f"/runs/{run}/labels")["items"]
        return (labels[-1]["pass"], labels[-1].get("note")) if labels else None

    held = []
    page.goto(f"/dashboard/runs/{runs[0]}")
    page.route("**/label", lambda route: held.append(route), times=1)
    with page.expect_request("**/label"):
        page.keyboard.press("p")
    for key in "fjp":
        page.keyboard.press(key)
    held[0].continue_()
    page.wait_for_url(f"**/{runs[1]}")
    assert [newest(run) for run in runs[:2]] == [(False, None), None]

    page.get_by_label("Note").fill("Too short")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Choose Pass or Fail to save the note.")).to_be_visible()
    page.keyboard.press("f")
    expect(page.locator("#label")).to_contain_text("Labelled fail")
    page.get_by_label("Note").fill("Far too short")
    with page.expect_response("**/label"):
        page.keyboard.press("Enter")
    assert newest(runs[1]) == (False, "Far too short")
    page.get_by_role("button", name="Remove your label").click()
    expect(page.locator("#label")).to_contain_text("You have not labelled it")
    assert newest(runs[1]) is None


def test_the_judge_form_keeps_its_result_and_its_draft_and_enter_registers_nothing(served, owner, pair):
    served.shell.run("users", "create", "writer", "--role", "member", stdin=f"{PASSWORD}\n")
    page = owner.context.browser.new_page(base_url=served.url)

    def sign_in():
        page.get_by_label("Username").fill("writer")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()

    page.goto("/dashboard/judges/new")
    sign_in()
    answer = threading.Event()
    with MockModel(lambda request: answer.wait(60) and FAIL) as model:
        page.get_by_label("Id", exact=True).fill("half-written")
        page.get_by_label("Rubric").fill("Be right.")
        page.get_by_role("button", name="Add a requirement").click()
        page.get_by_label("Provider").select_option("openai")
        page.get_by_role("textbox", name="Model", exact=True).fill("mock")
        page.get_by_label("Base URL").fill(f"{model.origin}/v1")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Run once").click()
        page.get_by_label("Rubric").fill("Be very right.")
        expect(page.locator("#prompt")).to_contain_text("Be very right.")
        answer.set()
        expect(page.locator("#result")).to_contain_text("It is wrong.")
    expect(page.get_by_text("The form has changed since this was run.")).to_be_visible()
    assert list(served.client.items("/judges")) == []

    page.reload()
    expect(page.locator("#prompt")).to_contain_text("Be very right.")
    page.get_by_label("Rubric").fill("Be exact.")
    expect(page.locator("#prompt")).to_contain_text("Be exact.")
    page.context.clear_cookies()
    page.get_by_role("button", name="Register judge").click()
    sign_in()
    page.get_by_role("button", name="Register judge").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("half-written@1.0.0")
    stored = served.client.request("GET", "/judges/half-written/versions/latest")["document"]
    assert (stored["rubric"], stored["requires"]) == ("Be exact.", [{"kind": "final_answer"}])
    page.goto("/dashboard/judges/new")
    expect(page.get_by_label("Rubric")).to_be_empty()
    page.close()


def test_ticked_traces_outlast_paging(served, page):
    for number in range(1, 4):
        served.http.post("/v1/traces", json=export(agent(trace=f"{number:032x}"))).raise_for_status()
    page.goto("/dashboard/scorecards/new?mode=traces&limit=2")
    page.get_by_label(f"Choose {3:032x}").check()
    page.get_by_role("link", name="Next page").click()
    page.get_by_label(f"Choose {1:032x}").check()
    page.get_by_role("link", name="Previous page").click()
    expect(page.get_by_label(f"Choose {3:032x}")).to_be_checked()
    page.get_by_role("button", name="Evaluate the chosen traces").click()
    expect(page.locator(".head")).to_contain_text("2 traces")


def test_a_file_that_was_fixed_is_asked_for_again(page, tmp_path):
    (file := tmp_path / "fixed.csv").write_text("x,y\n1,2\n")
    page.goto("/dashboard/datasets/new")
    page.get_by_label("Dataset file").set_input_files(file)
    page.get_by_role("button", name="Register dataset").click()
    expect(page.locator("#problem")).to_contain_text("Task column")
    file.write_text("task,expected\n1,2\n")
    # Chromium tells a change by the second in which the file was written.
    os.utime(file, (0, file.stat().st_mtime + 5))
    page.get_by_role("button", name="Register dataset").click()
    expect(page.locator("#problem")).to_contain_text("fixed.csv has changed since you chose it")
    expect(page.locator("#offline")).to_be_hidden()
    page.get_by_label("Dataset file").set_input_files(file)
    page.get_by_role("button", name="Register dataset").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("fixed@1.0.0")


def test_choosing_a_case_in_compare_keeps_the_keyboards_place(page, pair):
    page.goto(f"/dashboard/scorecards/compare?baseline={pair[0]}&candidate={pair[1]}")
    case = page.locator("#cases").get_by_role("link", name="word2", exact=True)
    case.press("Enter")
    page.wait_for_url(re.compile("case=c2"))
    expect(case).to_be_focused()


def test_the_report_reads_in_firefox(served, pair, tmp_path):
    require(FIREFOX)
    with (report := tmp_path / "report.html").open("wb") as file:
        served.client.download(f"/scorecards/{pair[1]}/report", file)
    script = """
        const arrived = new Promise((resolve) => addEventListener("hashchange", resolve));
        [...document.links].find((link) => link.textContent === "c2").click();
        await arrived;
        await new Promise(requestAnimationFrame);
        const page = document.documentElement;
        return JSON.stringify({
            decision: document.querySelector(".decision h2").innerText,
            colour: getComputedStyle(document.querySelector(".decision h2")).color,
            answer: document.querySelector(":target").closest("details").querySelector(".assistant .text").innerText,
            overflows: page.scrollWidth > page.clientWidth,
            fetched: performance.getEntriesByType("resource").length,
        });
    """
    assert json.loads(firefox_evaluates(report.as_uri(), script, tmp_path / "profile")) == {
        "decision": "Gate: Blocked",
        "colour": "rgb(194, 40, 58)",
        "answer": "oops\n",
        "overflows": False,
        "fetched": 0,
    }
