"""Data that a release stored opens whole in today's code. `record.py` says what the archives hold."""

import json
from contextlib import closing

import pytest

from tests.releases import stored
from tests.support.processes import Shell

pytestmark = pytest.mark.slow

# These waivers of a gate's policy never had an effect.
RETIRED_KEYS = ("allowUnverifiedInput", "allowUnrecordedJudgments")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.fleet)])
def project(request, tmp_path):
    variables = {}
    if request.param == "postgres":
        variables["EVERDICT_DATABASE_URL"] = request.getfixturevalue("create_database")()
    with closing(Shell(tmp_path / "project", **variables)) as shell:
        stored.unpack(stored.archive_of("0.1.0", request.param), shell)
        yield shell


def differences(then, now, path=""):
    """Lists what was lost or changed. A reply may gain fields."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [
            found
            for key in then
            if key not in RETIRED_KEYS
            for found in differences(then[key], now.get(key), f"{path} {key}")
        ]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [found for index, item in enumerate(then) for found in differences(item, now[index], f"{path} {index}")]
    if then == now:
        return []
    return [f"{path}: was {then!r}, is {now!r}"]


def test_data_of_the_first_release_reads_the_same_resumes_and_gates(project):
    release = json.loads((project.folder / "release.json").read_text())
    ids, replies = release["ids"], release["replies"]
    assert differences(replies, stored.read(project, replies)) == []
    for name in ("baseline", "judged", "ingested"):
        project.run("verify", ids[name])

    causes = project.json("show", ids["blocked"], "--by", "cause")["groups"]
    assert [group["name"] for group in causes] == ["Wrong answer"]

    before_the_kill = replies[f"/scorecards/{ids['killed']}/results"]["items"]
    assert project.json("resume", ids["killed"], MODE="made-up-go")["status"] == "succeeded"
    resumed = project.results(ids["killed"])
    assert len(resumed) == 6
    assert differences(before_the_kill, resumed[:3]) == []

    project.run("gate", "latest", ids["blocked"], expect=1)
    assert ids["baseline"] in project.run("run", "eval.yaml", "--baseline", "latest").stdout
    project.write("broken", "capital")
    project.run("run", "eval.yaml", "--baseline", "latest", expect=1)

    # Gating may grade the baseline's answers again, but what was stored must stay as it was.
    results = {path: reply for path, reply in replies.items() if "/results" in path and ids["killed"] not in path}
    assert differences(results, stored.read(project, results)) == []
