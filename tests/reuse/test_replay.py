"""The rules of matching and of what may be served."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from everdict.core import limits
from everdict.core.masking import SecretMask
from everdict.schemas.reuse import ReusePlan, Waits
from runners.reuse.checks import LiveChecks
from runners.reuse.differences import between_requests
from runners.reuse.recordings import RecordedCall, Recording, StoredRecording
from runners.reuse.replay import Answer, Replay, Reuse
from runners.reuse.requests import Request
from runners.reuse.texts import Varying, storable_reply
from tests.support.mock_model import Request as Received
from tests.support.provider import Turn, reply

URL = "https://api.openai.com/v1/chat/completions"
BODY = {"model": "gpt-4.1", "messages": [{"role": "user", "content": "Hello"}]}
OLD, NEW = (f"/tmp/everdict-sandboxes-{name}/{name[0] * 32}" for name in ("abc_1234", "def56789"))
MASK = SecretMask(["hunter2-hunter2"]).mask


def request(url=URL, headers=(), official=True, **fields):
    return Request(url, headers, json.dumps(BODY | fields).encode(), key="", is_official=official)


def served(before, now, replies=None):
    """Returns what each of the requests `now` is served, after a trial that made those `before`."""
    checks = LiveChecks()
    first = Replay(Reuse(None, True, checks, MASK), None)
    for number, one in enumerate(before):
        body = replies[number] if replies else b"%d" % number
        first.note_live(first.read(one), body and Answer(body, "", "v1"), 0, 1)
        first.take(first.read(one))
    second = Replay(Reuse(ReusePlan(baseline="b"), False, checks, MASK), first.finish().recording)
    return [(call := second.take(asked)) and second.serve(asked, call) for asked in map(second.read, now)]


@pytest.mark.parametrize(
    ("before", "now", "is_reused"),
    [
        ({}, {}, True),
        ({"prompt_cache_key": "a"}, {"prompt_cache_key": "b"}, True),
        ({"headers": [("x-stainless-retry-count", "0")]}, {"headers": [("x-stainless-retry-count", "1")]}, True),
        ({"system": f"You are in {OLD}."}, {"system": f"You are in {NEW}."}, True),
        ({"prompt_cache_key": "a"}, {"prompt_cache_key": "b" * 65}, False),
        ({}, {"url": f"{URL}?api-version=2"}, False),
        ({}, {"headers": [("anthropic-version", "2")]}, False),
        ({"headers": [("x-stainless-timeout", "600")]}, {"headers": [("x-stainless-timeout", "1")]}, False),
        ({"tools": [{"a": 1, "b": 2}]}, {"tools": [{"b": 2, "a": 1}]}, False),
    ],
)
def test_what_must_match(before, now, is_reused):
    assert served([request(**before)], [request(**now)]) == [b"0" if is_reused else None]


@pytest.mark.parametrize(
    "fields",
    [
        {"official": False},
        {"prompt": {"id": "pmpt_1"}},
        {"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}]},
        {"tools": [{"type": "a_kind_of_next_year"}]},
        {"mcp_servers": [{"url": "https://example.com"}]},
        {"web_search_options": {}},
        {"thread": {"type": "continue", "previous_message_id": "msg_of_another_trial"}},
        {"messages": [{"role": "user", "content": [{"type": "input_file", "file_id": "file_1"}]}]},
    ],
)
def test_what_is_always_live(fields):
    assert served([request(**fields)], [request(**fields)]) == [None]


def test_each_reply_is_used_once_and_none_after_a_difference():
    assert served([request()] * 2, [request()] * 3) == [b"0", b"1", None]
    assert served([request()], [request(seed=1), request()]) == [None, None]


def test_equal_requests_get_their_replies_in_the_order_in_which_they_were_sent():
    checks = LiveChecks()
    first, sent = Replay(Reuse(None, True, checks, MASK), None), []
    for _ in range(2):
        sent.append(first.read(request()))
        first.take(sent[-1])
    first.note_live(sent[1], Answer(b"fast", "", "v1"), 0, 1)
    first.note_live(sent[0], Answer(b"slow", "", "v1"), 0, 2)
    second = Replay(Reuse(ReusePlan(baseline="b"), False, checks, MASK), first.finish().recording)
    assert [second.take(second.read(request())).reply for _ in sent] == ["slow", "fast"]


def test_a_url_among_a_tools_arguments_is_no_stored_file():
    call = {"type": "tool_use", "id": "1", "name": "fetch", "input": {"url": "https://example.com"}}
    assert request(messages=[{"role": "assistant", "content": [call]}]).provider_state is None


def test_a_reply_that_was_refused_or_holds_a_secret_is_not_reused():
    assert served([request()], [request()], [None]) == [None]
    assert served([request()], [request()], [b"It is hunter2-hunter2."]) == [None]


def test_a_recording_past_its_limit_keeps_its_start(monkeypatch):
    monkeypatch.setattr(limits, "RECORDING_BYTES", 1000)
    calls = [request(), request(system="x" * 1000), request()]
    assert served(calls, calls) == [b"0", None, None]


@pytest.mark.parametrize("path", ["/chat/completions", "/responses", "/messages"])
def test_a_stream_that_cuts_a_folder_or_a_secret_in_two(path):
    def stream(text):
        return reply(Received("POST", path, {}, BODY | {"stream": True}, 0), Turn(text, [("read", {"at": text})])).body

    later = Varying()
    later.without(NEW)
    restored = later.restored(storable_reply(stream(OLD), Varying(), MASK))
    assert restored.count(NEW) >= 2
    assert "abc_1234" not in restored
    assert storable_reply(stream("hunter2-hunter2"), Varying(), MASK) is None


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=300),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["role", "content", "type"]), inner),
    max_leaves=6,
)


@given(values, values)
def test_any_two_requests_get_a_short_diff(old, new):
    before, now = (request(messages=[value], tools=[value] if value is None else []) for value in (old, new))
    assert now.provider_state is None
    assert len(between_requests(before.parts, now.parts, 1).diff) < 3000


def test_a_long_line_is_shown_where_it_changes():
    before, now = (request(system=f"{'Be kind. ' * 100}Today is {day}.").parts for day in ("Monday", "Friday"))
    assert [line[-16:] for line in between_requests(before, now, 1).diff.split("\n")] == [
        "Today is Monday.",
        "Today is Friday.",
    ]


def test_a_new_parameter_is_shown_alone():
    assert between_requests(request().parts, request(temperature=2).parts, 1).diff == "+ temperature: 2"


@pytest.mark.parametrize(("latencies", "is_paced"), [([100, 50], False), ([101], True), ([60, 60, 60], True)])
def test_a_trial_that_waited_longer_than_any_that_met_no_deadline_keeps_its_pace(latencies, is_paced):
    calls = [RecordedCall(digest="", parts=[], latency_ms=one, waited_ms=one) for one in latencies]
    stored = StoredRecording.of(Recording(calls=calls), datetime.now(UTC), False)
    plan = ReusePlan(baseline="b", at_once_within=Waits(longest_ms=100, total_ms=150))
    assert Replay(Reuse(plan, False, LiveChecks(), MASK), stored).is_paced is is_paced
