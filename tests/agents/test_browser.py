import base64
import importlib.util
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.results import BrowserSnapshot
from judges.graders.base import GradeContext
from judges.graders.catalog import run_grader
from judges.graders.pages import DomContains, UrlMatches
from runners.job import AgentRun
from tests.support.evals import an_eval
from tests.support.mock_model import MockModel, Raw, a_judge

EXAMPLE = Path(__file__).parents[2] / "examples" / "browser"
GRADERS = [{"id": "dom-contains"}, {"id": "url-matches", "config": {"pattern": "#ordered$"}}]


@pytest.fixture
def shop(needs):
    """Its heading shows what an earlier visit left in the browser."""
    needs("chromium")
    page = (EXAMPLE / "shop.html").read_bytes()
    page += b"<p style='opacity: 0'>Order placed</p><select><option>Open<option>Order placed</select>"
    page += (
        b"<script>document.querySelector('h1').append(localStorage.seen ?? ' is new'); localStorage.seen = 1</script>"
    )
    with MockModel(Raw(200, page, {"content-type": "text/html"})) as server:
        yield server


def visits(shop, *tasks):
    return [
        {"id": task, "task": task, "expected": "order placed", "env": {"kind": "browser", "startUrl": shop.origin}}
        for task in tasks
    ]


def test_a_scripted_agent_is_graded_on_the_page_that_it_leaves(api, shop):
    harness = {"files": [api.upload("agent.py", (EXAMPLE / "agent.py").read_bytes())]}
    command = f"{sys.executable} agent.py {{{{browser_cdp_url}}}} {{{{task}}}}"
    with MockModel() as model:
        judges = [a_judge(model) | {"inputs": ["screenshot"]}]
        rows = visits(shop, "kettle", "nothing")
        card = api.run(an_eval(command, rows, harness=harness, graders=GRADERS, judges=judges, concurrency=1))
    ordered, idle = card["scorecard"]["results"]
    assert [score["pass"] for score in ordered["scores"][:2]] == [True, True]
    # The words are in the page all along, but hidden.
    assert [score["pass"] for score in idle["scores"][:2]] == [False, False]
    assert "Order placed" in idle["snapshot"]["dom"]
    assert "Shop is new" in idle["snapshot"]["text"]
    screenshot = ordered["snapshot"]["screenshot"]
    assert base64.b64decode(screenshot).startswith(b"\x89PNG")
    assert any(screenshot in str(request.body) for request in model.requests)
    commands = [" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"])]
    assert not [command for command in commands if "--user-data-dir" in command and ordered["runId"] in command]


def test_an_agent_behind_http_is_given_the_browser(api, shop):
    spec = importlib.util.spec_from_file_location("browser_agent", EXAMPLE / "agent.py")
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))

    def act(request):
        script.act(request.body["browser_cdp_url"], request.body["task"])
        return Raw(200, {"ok": True})

    with MockModel(act) as agent:
        document = an_eval(rows=visits(shop, "teapot"), graders=GRADERS)
        result = api.only_result(document | {"harness": {"kind": "service", "url": agent.origin}})
    assert result["verdict"] is True
    assert "failure" not in result


def test_a_browser_that_is_gone_gives_no_verdict(api, shop):
    close = 'kill -9 "$(cat "$EVERDICT_SANDBOX"-scratch/browser-*/pid)"'
    result = api.only_result(an_eval(close, visits(shop, "close"), graders=GRADERS))
    assert result["outcome"] == "unmeasured"
    assert result["evidenceStatus"]["snapshot"] == "missing"
    assert "leave it open" in result["scores"][0]["detail"]


def test_a_case_with_no_browser_is_refused(idle_api):
    with pytest.raises(BadRequest, match="needs env"):
        idle_api.post("/scorecards", an_eval("echo {{browser_cdp_url}}"))


@pytest.mark.parametrize(
    ("grader", "page", "passed"),
    [
        (DomContains(text="all  DONE & paid"), {"dom": "<p>All <b>done</b> &amp; paid</p>"}, True),
        (DomContains(text="done"), {"dom": "<script>say('done')</script>"}, False),
        (DomContains(text='id="done"', html=True), {"dom": '<p id="done">'}, True),
        (DomContains(text="done"), {"dom": "<p>The start", "problem": "It is cut."}, None),
        (DomContains(text="done"), None, None),
        (UrlMatches(pattern="x*"), {"dom": "<p>"}, None),
    ],
)
def test_page_graders(grader, page, passed):
    run = AgentRun([], "", browser=page and BrowserSnapshot(kind="browser", **page))
    [score] = run_grader(grader, GradeContext(SimpleNamespace(case=EvalCase(id="c", task="t")), run))
    assert score.passed is passed
