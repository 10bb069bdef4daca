import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from everdict.core.dot_paths import value_at
from everdict.schemas.completions import Completion, Matcher
from runners.failures import TrialError
from runners.harnesses.service.replies import answer_in, read_stream, tool_calls_in
from tests.support.http_agent import EVENTS

TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))


@given(st.lists(TEXT, min_size=1), st.sampled_from(["\n", "\r\n"]), st.integers(1, 20))
def test_a_stream_reads_the_same_however_it_is_cut_up(pieces, newline, size):
    messages = [f"data: {json.dumps({'piece': piece}, ensure_ascii=False)}" for piece in pieces]
    sent = (newline * 2).join([": ping", *messages, f"event: end{newline}data: bye", ""]).encode()
    completion = Completion(mode="stream", done=Matcher(field="event", equals="end"), delta="piece")
    chunks = (sent[start : start + size] for start in range(0, len(sent), size))
    assert read_stream(completion, EVENTS, chunks).streamed == "".join(pieces)


START = {"type": "message_start", "message": {}}
STOP = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}


@pytest.mark.parametrize(
    "events",
    [
        [{"choices": [{"delta": {"content": [{"type": "text", "text": []}]}, "finish_reason": "stop"}]}],
        [
            {
                "type": "response.completed",
                "response": {"status": 1.5, "output": [{"role": "assistant", "content": "a"}]},
            }
        ],
        [START, {"type": "content_block_start", "index": 0, "content_block": "text"}, STOP],
        [START, {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": {}}}, STOP],
        [START, {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": {}}}, STOP],
    ],
    ids=["a text", "a stop reason", "a block", "a block's text", "a call's id"],
)
def test_a_value_of_the_wrong_type_is_the_endpoints_error(events):
    def read_everything():
        sent = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
        reply = read_stream(Completion(mode="stream"), EVENTS, iter([sent]))
        return reply.bad_ending(), tool_calls_in(reply)

    with pytest.raises(TrialError, match="not valid messages") as error:
        read_everything()
    assert error.value.failure.code == "UPSTREAM_ERROR"


def test_dot_paths():
    document = {"a": [{"b": 0}, {"0": "key"}]}
    paths = ("a[0].b", "a.0.b", "a[-1].0", "a[2]", "a.b", "a[0].b.c")
    assert [value_at(document, path) for path in paths] == [0, 0, "key", None, None, None]


CHUNK = b'data: {"choices": [{"delta": {"content": "42"}}], "usage": {"prompt_tokens": 1}}\n\n'


@pytest.mark.parametrize("trouble", [b"event: error\ndata: overloaded", b'data: {"type": "error"}', b'data: {"choi'])
def test_a_stream_with_trouble_in_it_is_not_graded(trouble):
    with pytest.raises(TrialError):
        read_stream(Completion(mode="stream"), EVENTS, iter([CHUNK, trouble, b"\n\ndata: [DONE]\n\n"]))


def test_usage_may_come_early_and_the_last_blank_line_may_be_missing():
    reply = read_stream(Completion(mode="stream"), EVENTS, iter([CHUNK, b'data: {"choices": []}\n\ndata: [DONE]\n']))
    assert answer_in(reply, None) == "42"
    assert reply.at("usage.prompt_tokens") == 1


def test_an_agents_own_events_may_have_a_list_called_choices():
    sent = b'data: {"piece": "42", "choices": ["a", "b"]}\n\ndata: [DONE]\n\n'
    assert answer_in(read_stream(Completion(mode="stream", delta="piece"), EVENTS, iter([sent])), None) == "42"


def test_a_server_may_stream_the_whole_message_in_one_event():
    sent = b'data: {"choices": [{"message": {"content": "42"}, "finish_reason": "stop"}]}\n\n'
    assert answer_in(read_stream(Completion(mode="stream"), EVENTS, iter([sent])), None) == "42"
