"""One fleet of real processes that share no folder, with a real S3-compatible server."""

import json

import httpx2 as httpx
import psycopg
import pytest

from tests.support import buckets
from tests.support.processes import fleet_in
from tests.support.services import free_port, until


@pytest.mark.fleet
def test_a_schedule_fires_once_under_two_beats_and_waits_out_its_storage(create_database, needs, tmp_path, monkeypatch):
    needs("redis-server", "weed")
    port = free_port()
    for name, value in buckets.variables(f"http://127.0.0.1:{port}").items():
        monkeypatch.setenv(name, value)
    settings = {"STORAGE_URL": f"s3://{buckets.BUCKET}/fleet", "LOG_FORMAT": "json", "LEASE_SEC": "2"}
    with buckets.s3_server(port) as bucket, fleet_in(tmp_path, create_database(), **settings) as fleet:
        user, operator = fleet.user, fleet.operator
        api = httpx.Client(base_url=fleet.url, headers={"Authorization": f"Bearer {fleet.key}"})
        operator.start("beat")
        operator.start("worker", "--queues=control", EVERDICT_HOME="control")
        # This worker's store refuses connections, as in an outage.
        away = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}", "AWS_MAX_ATTEMPTS": "1"}
        cut_off = operator.start("worker", "--queues=cases", **away)
        user.write("cases.csv", "task,expected\nyes,yes\n")
        user.write("agent.sh", "echo $1")
        harness = {"command": "sh agent.sh {{task}}", "files": ["agent.sh"]}
        user.write(
            "eval.yaml", {"dataset": {"file": "cases.csv"}, "harness": harness, "graders": [{"id": "answer-match"}]}
        )
        file = user.write(
            "nightly.yaml", {"cron": "0 0 1 1 *", "overlapPolicy": "allowAll", "runTemplate": "eval.yaml"}
        )
        schedule = user.json("schedule", "create", file)["id"]
        with psycopg.connect(fleet.database_url) as database:
            database.execute("UPDATE scorecards_schedule SET next_fire_at = now()")

        until(lambda: "object store cannot be reached" in cut_off.log.read_text(), 60)
        cut_off.terminate()
        assert cut_off.wait(15) == 0
        logged = [json.loads(line) for line in cut_off.log.read_text().splitlines()]
        alive = tmp_path / "alive"
        operator.start("worker", "--queues=cases", "--concurrency=7", f"--alive-file={alive}", EVERDICT_HOME="cases")
        until(lambda: api.get(f"/schedules/{schedule}").json()["lastStatus"] == "succeeded", 60, every=0.2)
        [card] = api.get("/scorecards").json()["items"]
        assert card["casePass"] == {"pass": 1, "total": 1}
        assert logged[1]["scorecard"] == card["id"]
        assert until(alive.exists)
        assert api.get("/queue").json()["queues"][0]["threads"] == 7

        def stored():
            return sorted(each.key.split("/")[1] for each in bucket.objects.all())

        assert api.get(f"/scorecards/{card['id']}/analysis").json()["cases"][0]["verdict"] is True
        until(lambda: stored() == ["analyses", "analyses", "blobs", "blobs"], every=0.2)
        assert api.delete(f"/scorecards/{card['id']}").status_code == 204
        assert stored() == ["blobs", "blobs"]
        findings = operator.json("doctor", expect=1, AWS_SECRET_ACCESS_KEY="wrong")
        assert {finding["subject"] for finding in findings if finding["status"] == "broken"} == {"storage", "uploads"}
