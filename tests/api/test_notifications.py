from tests.support.api import Api
from tests.support.evals import an_eval
from tests.support.services import until


def test_a_submitter_is_told_once_of_each_thing_that_ended_and_can_mark_it_read(api):
    baseline = api.run(an_eval())
    blocked = api.run(an_eval("echo no", gate={"baseline": baseline["id"], "confirm": False}))
    api.run(an_eval(budget={"runs": 1}))
    api.post("/runs", {"harness": {"command": "exit 75"}, "case": {"task": "t"}, "retries": 0})
    schedule = api.post("/schedules", {"name": "s", "cron": "0 0 1 1 *", "runTemplate": an_eval()})
    api.post(f"/schedules/{schedule['id']}/fire")
    api.client.cancel(api.post("/scorecards", an_eval("sleep 60"))["id"])
    feed = until(lambda: len(items := api.get("/notifications")["items"]) >= 5 and items)
    kinds = ["schedule_completed", "run_failed", "scorecard_failed", "scorecard_completed", "scorecard_completed"]
    assert [item["kind"] for item in feed] == kinds
    assert feed[3]["body"].startswith(blocked["gates"][0]["summary"])
    assert "100.0% (2 of 2)" in feed[4]["body"]
    assert [api.get(item["link"])["id"] for item in feed] == [item["id"] for item in feed]

    colleague = Api()
    assert colleague.get("/notifications")["items"] == []
    assert colleague.post("/notifications/read", {}) == {"read": 0}
    assert api.post("/notifications/read", {"ids": [baseline["id"]]}) == {"read": 1}
    assert api.get("/notifications", unread=True)["items"] == feed[:4]
    assert api.post("/notifications/read", {}) == {"read": 4}
    assert all("readAt" in item for item in api.get("/notifications")["items"])
