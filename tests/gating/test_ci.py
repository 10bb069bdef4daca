"""The gate as CI meets it: the real CLI, and a flaky agent."""

import json
from xml.etree import ElementTree

import pytest

from everdict.cli.ci_origin import with_ci_origin
from everdict.schemas.submissions import CallerOrigin
from tests.support.evals import an_eval, cases, held_at, starts
from tests.support.services import until

pytestmark = pytest.mark.slow

# A fifth of the cases pass 70% of the time. The dice are a checksum of a seed, the case and the trial.
FLAKY = """roll=$(echo "$SEED $1 $2" | cksum); roll=$((${roll%% *} / 7 % 10))
case $1 in *0|*5) [ $roll -lt 7 ] || exit 0;; esac
echo $1
"""


@pytest.fixture(params=["embedded", "fleet"])
def user(request):
    if request.param == "embedded":
        return request.getfixturevalue("shell")
    fleet = request.getfixturevalue("fleet")
    fleet.add_worker()
    return fleet.user


def test_what_passes_and_what_never_does(user):
    seeds = iter(range(100))

    def write(agent=FLAKY, rows=100, **options):
        user.write("agent.sh", agent)
        harness = {"files": ["agent.sh"], "env": {"SEED": next(seeds)}}
        user.write(
            "eval.yaml", an_eval("sh agent.sh {{task}} {{trial}}", rows, harness=harness, concurrency=8) | options
        )

    def check(expect, *more):
        return user.run("run", "eval.yaml", "--baseline", "latest", *more, expect=expect)

    write()
    assert "everdict baseline record" in check(3).stderr
    base = user.json("baseline", "record", "eval.yaml")
    assert base["requested"] == 800
    write()
    assert "Gate: PASSED" in check(0, "--junit", "passed.xml").stdout
    suite = ElementTree.parse(user.folder / "passed.xml").getroot()[0]
    assert suite.get("failures") == "0"
    assert (int(suite.get("skipped")) > 0) is True

    write('[ $1 = word42 ] && echo "@team <b>|no" && exit\n' + FLAKY)
    shown = check(1, "--junit", "out/junit.xml", "--markdown", "out/summary.md").stdout
    assert "Gate: BLOCKED" in shown
    assert "c42" in shown.partition("Broken (1)")[2]
    summary = (user.folder / "out/summary.md").read_text()
    assert summary.startswith("## ❌ Blocked")
    assert "| c42 | 8/8 | 0/" in summary
    assert "@team" not in summary
    assert "<b>" not in summary
    tests = {test.get("name"): test for test in ElementTree.parse(user.folder / "out/junit.xml").iter("testcase")}
    assert len(tests) == 101
    assert tests["c42"][0].text == "expected: word42\nactual: @team <b>|no"
    assert tests["gate"][0].tag == "failure"

    red = user.json("list")["items"][0]["id"]
    assert json.loads(check(1, "--json").stdout)["gates"][0]["baseline"] == base["id"]
    assert "would block it" in user.run("baseline", "set", red, expect=2).stderr
    assert "c42" in user.run("diff", "latest", red).stdout
    assert user.json("gate", base["id"], red, expect=1)["decision"] == "block"
    assert "ships despite" in user.run("override", red, "--reason", "Known.").stdout
    assert "drifted" not in user.run("verify", red).stdout

    write("exit 1")
    check(1)
    write("[ $1 = word42 ] && exit 75\n" + FLAKY, retries=0)
    check(3)
    write(criticalCases=[{"caseId": "c99"}])
    assert "critical" in check(1, "--limit", 99).stdout
    write(rows=[case | {"expected": "other"} if case["id"] == "c7" else case for case in cases(100)])
    assert "PASSED" in check(0).stdout


def test_resume_finishes_a_gate_after_kill_9(shell, tmp_path):
    shell.run("baseline", "record", shell.write("eval.yaml", an_eval(rows=4)))
    gate = tmp_path / "gate"
    agent = f"[ {{{{trial}}}} = 0 ] || {{ {held_at(gate)}; }} >/dev/null; [ {{{{case_id}}}} = c1 ] || echo {{{{task}}}}"
    running = shell.start("run", shell.write("eval.yaml", an_eval(agent, 4)), "--baseline", "latest")
    until(lambda: starts(gate))
    running.kill()
    running.wait()
    gate.touch()
    assert "Gate: BLOCKED" in shell.run("resume", expect=1).stdout


def test_the_origin_comes_from_github_or_gitlab(monkeypatch, tmp_path):
    def origin(given=None, **variables):
        with monkeypatch.context() as patch:
            for name in ("GITHUB_ACTIONS", "GITHUB_EVENT_PATH", "GITLAB_CI"):
                patch.delenv(name, raising=False)
            for name, value in variables.items():
                patch.setenv(name, value)
            found = with_ci_origin(given or CallerOrigin())
        return found.repo, found.pr_number, found.sha

    event = tmp_path / "event.json"
    event.write_text(json.dumps({"pull_request": {"number": 7, "head": {"sha": "pushed"}}}))
    github = {"GITHUB_ACTIONS": "true", "GITHUB_REPOSITORY": "org/app", "GITHUB_SHA": "merged"}
    assert origin(**github, GITHUB_EVENT_PATH=str(event)) == ("org/app", 7, "pushed")
    assert origin(**github, GITHUB_REF="refs/heads/main") == ("org/app", None, "merged")
    assert origin(CallerOrigin(repo="mine"), **github, GITHUB_REF="refs/pull/8/merge") == ("mine", 8, "merged")
    gitlab = {"GITLAB_CI": "true", "CI_PROJECT_PATH": "group/app", "CI_COMMIT_SHA": "abc", "CI_MERGE_REQUEST_IID": "3"}
    assert origin(**gitlab) == ("group/app", 3, "abc")
