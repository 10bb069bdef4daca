"""What an agent sends back may hold its secrets, which are masked only after grading."""

import json

from everdict.models import Callback
from everdict.schemas.completions import Completion
from everdict.schemas.scorecards import Tracing
from everdict.workspaces.keys import export_token
from ingest.models import ReceivedSpan
from runners.harnesses import traces
from runners.harnesses.service import callbacks
from tests.ingest import kit

RUN, SECRET = "ab" * 16, "made-up-key"


def test_spans_are_stored_encrypted_and_only_their_run_reads_them(idle_api, settings):
    headers = {"Authorization": f"Bearer {export_token('team', 60)}"}
    assert idle_api.http.post("/v1/traces", json=kit.export(kit.agent(SECRET, trace=RUN)), headers=headers).is_success
    stored = "".join(ReceivedSpan.objects.values_list("document", flat=True))
    assert stored
    assert SECRET not in stored
    source = "/workspace/trace-sources/everdict/traces"
    assert idle_api.get(source)["items"] == []
    assert idle_api.http.post(f"{source}/{RUN}/inspect", json={}).status_code == 404
    assert traces.collect("team", Tracing(), RUN, tries=1, for_run=False).code == traces.COLLECT_FAILED
    assert traces.collect("team", Tracing(), RUN, tries=1).answer == SECRET
    settings.SECRET_KEY = "another"
    assert "another EVERDICT_SECRET_KEY" in traces.collect("team", Tracing(), RUN, tries=1).message


def test_a_workspaces_secret_is_masked_in_spans_sent_with_a_key(idle_api):
    for name, value in {"KEY": "a made-up key 4711", "USER": "postgres"}.items():
        assert idle_api.http.put(f"/secrets/{name}", json={"value": value}).is_success
    export = kit.export(kit.agent("postgres takes a made-up key 4711", trace=RUN))
    assert idle_api.http.post("/v1/traces", json=export).is_success
    assert "made-up key" not in "".join(ReceivedSpan.objects.values_list("document", flat=True))
    assert traces.collect("team", Tracing(), RUN, tries=1, for_run=False).answer == "postgres takes ***"


def test_a_callback_is_stored_encrypted(transactional_db, settings):
    settings.PUBLIC_URL, body = "https://everdict.example.com", json.dumps({"answer": SECRET})
    with callbacks.StoredCallbacks().open(RUN, Completion(mode="callback"), 60) as mailbox:
        callbacks.receive(RUN, mailbox.url.partition("token=")[2], body)
        assert SECRET not in Callback.objects.get().body
        assert mailbox.look() == body
