"""A matrix, the leaderboard and a dataset's health in real Chromium: in light, in dark and at a phone's width."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.pages.test_browser import HOSTILE
from tests.support.browser import overflows
from tests.support.evals import cases

pytestmark = pytest.mark.browser

# A model answers as many cases as its name says, and says the same wrong thing in the others.
COMMAND = (
    """m={{model}}; n={{case_id}}; if [ "${n#c}" -lt {{model}} ]; then echo {{task}}; else echo {{wrong}}; fi; """
    """printf '[{"kind": "llm_call", "cost": {"usd": %s}}]' $((m % 4)) > everdict-trace.json"""
)


@pytest.fixture(scope="module")
def matrix(served, owner):
    rows = [*cases(7), {"id": "c7", "task": "WORD0", "expected": "other"}]
    served.client.request("POST", "/datasets", {"id": "words", "version": "1", "cases": rows})
    harness = {"id": "agent", "command": COMMAND, "params": {"wrong": HOSTILE}, "trace": {"kind": "file"}}
    served.client.request("POST", "/harnesses", harness | {"version": "1"})
    owner.goto("/dashboard/scorecards/new?dataset=words&harness=agent")
    owner.get_by_text("More settings").click()
    owner.locator("[name=more]").fill(json.dumps({"matrix": {"model": [3, 5, 6]}}))
    owner.get_by_role("button", name="Run scorecard").click()
    expect(owner.locator("#cases")).to_be_visible()
    return owner.url


def look_in_each_way(page):
    for scheme, width in (("dark", 1366), ("light", 390), ("light", 1366)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 900})
        assert not overflows(page), (scheme, width)


def test_a_matrix_opens_on_the_cases_that_differ_and_a_variant_is_promoted(served, page, matrix):
    page.goto("/dashboard/scorecards")
    page.get_by_role("link", name="model=5").click()
    assert page.url == matrix
    expect(page.locator("#variants tbody th")).to_have_text(["model=6 ★", "model=5 ★", "model=3"])
    expect(page.locator("#cases tbody th")).to_have_text([re.compile(f"^word{number}") for number in (3, 4, 5)])
    expect(page.locator("#cases tbody tr").last.locator("td")).to_have_text([HOSTILE, HOSTILE, "word5"])
    look_in_each_way(page)
    page.get_by_role("link", name="All", exact=True).click()
    expect(page.locator("#cases tbody tr")).to_have_count(8)
    page.locator("#cases td a").first.click()
    expect(page).to_have_url(re.compile("/runs/"))

    page.goto(matrix)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Make model=6 the baseline").click()
    expect(page.get_by_role("status")).to_contain_text("now the baseline")
    page.goto(matrix)
    expect(page.locator("#variants tbody tr").first.locator(".badge")).to_have_text("baseline")


def test_the_report_needs_no_server_and_opens_on_the_same_cases(page, matrix, tmp_path):
    page.goto(matrix)
    with page.expect_download() as download:
        page.get_by_role("link", name="HTML report").click()
    download.value.save_as(report := tmp_path / "report.html")
    page.goto(report.as_uri())
    expect(page.locator("tbody:visible tr:has(.cell)")).to_have_count(3)
    assert page.locator("a[href]").count() == 0
    page.get_by_text("Where they agree").click()
    expect(page.locator("tbody:visible tr:has(.cell)")).to_have_count(8)
    look_in_each_way(page)


def test_the_leaderboard_draws_the_frontier_and_sorts_by_its_headings(page, matrix):
    page.goto("/dashboard/leaderboard")
    expect(page.locator("#frontier li")).to_have_text(
        ["agent (model=5) 62.5% at $1.00", "agent (model=6) 75.0% at $2.00"]
    )
    expect(page.locator("#frontier circle")).to_have_count(3)
    look_in_each_way(page)
    page.set_viewport_size({"width": 390, "height": 900})
    values = page.locator("#board .chip")
    page.get_by_role("link", name="Cost a pass").click()
    expect(values).to_have_text(["model=5", "model=6", "model=3"])
    expect(page.locator("#board [data-label='Cost a pass']").first).to_have_text("lowest $1.60")
    page.get_by_role("link", name="Cost a pass").click()
    expect(values).to_have_text(["model=3", "model=6", "model=5"])
    expect(page.locator("[aria-sort=descending]")).to_contain_text("Cost a pass")


def test_health_lists_each_kind_of_doubtful_case_and_pages_through_them(page, matrix):
    page.goto("/dashboard/library/datasets/words")
    page.get_by_role("link", name="Health", exact=True).click()
    expect(page.get_by_label("Findings").locator("strong")).to_have_text(["3", "2", "1"])
    expect(page.locator("#findings [data-label='Most said']")).to_have_text([HOSTILE] * 3)
    look_in_each_way(page)
    page.get_by_role("link", name="Repeats").click()
    expect(page.locator("#findings tbody")).to_contain_text("different expected answers: word0 | other")

    page.goto("/dashboard/health?show=never_passed&limit=1")
    page.get_by_role("link", name="Next page").click()
    expect(page.get_by_role("link", name="Previous page")).to_be_visible()
    page.get_by_role("link", name="WORD0").click()
    expect(page.locator("#cases tbody tr")).to_have_count(1)
