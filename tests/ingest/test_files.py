import copy
import gzip
import io
import json
import random
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from everdict.errors import BadRequest, TooLarge
from everdict.schemas.platforms import Trace
from ingest import limits, records
from ingest.files import read_trace, read_traces
from tests.ingest import kit, samples

EXPORT = kit.export(kit.agent())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.parametrize("name", samples.ALL)
def test_each_format_is_known_by_its_content_however_it_was_saved(name):
    text = kit.lines(*samples.ALL[name])
    pretty = "\r\n".join(json.dumps(record, indent=1, sort_keys=True) for record in samples.ALL[name])
    for content in (text, f"\n{pretty}", text.encode("utf-8-sig"), gzip.compress(text.encode())):
        trace = kit.one(content)
        assert trace.format == name
        assert kit.gist(trace) == kit.GIST
        assert trace.failure is None
        assert trace.gaps is None


def test_a_trace_is_joined_across_lines_files_and_encodings():
    first, second, third, root = (kit.export([span]) for span in kit.agent())
    other = kit.export(kit.agent("Rome", trace="cd" * 16))
    traces = kit.read(kit.lines(third, other, first), kit.protobuf(root) + kit.protobuf(second), [first])
    assert [trace.answer for trace in traces] == ["Paris", "Rome"]
    assert traces[0].events == kit.one(EXPORT).events


@settings(max_examples=40)
@given(st.integers(1, 300), st.lists(VALUES, max_size=4), st.randoms())
def test_neither_buffers_nor_the_order_of_spans_change_a_trace(size, args, order):
    spans = [*kit.agent(), kit.span(9, kit.tool(values=args)), *kit.agent(trace="cd" * 16)]
    whole = kit.read(kit.export(spans, {"everdict.case_id": "a"}))
    order.shuffle(spans)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_BUFFER_CHARS", size)
        patch.setattr(records, "_PIECE_CHARS", size)
        pieces = kit.read(json.dumps(kit.export(spans, {"everdict.case_id": "a"}), indent=size % 3 or None))
    assert sorted(pieces, key=lambda trace: trace.trace_id) == whole


@settings(max_examples=60)
@given(st.integers(1, 400), st.lists(st.lists(VALUES, max_size=6), max_size=3), st.sampled_from([None, 1]))
def test_items_read_in_runs_are_those_that_the_standard_parser_reads(size, lists, indent):
    """Items here hold text and lists that look like the start of the next item."""
    decoys = [',{"id"', [1, {"id": 2}], "\ud800", 10**30]
    documents = [{"data": [{"id": value, "x": decoys[n % 4]} for n, value in enumerate(values)]} for values in lists]
    text = io.StringIO("\n".join(json.dumps(document, indent=indent) for document in documents))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_RUN_CHARS", size)
        assert list(records.Records(text, "file")) == documents


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@pytest.mark.parametrize("name", samples.ALL)
def test_any_damage_gives_a_trace_that_can_be_stored_or_an_error_that_names_the_file(name):
    dice = random.Random(name)
    for _ in range(150):
        document = copy.deepcopy(samples.ALL[name])
        holder, key = dice.choice(list(_places(document)))
        holder[key] = dice.choice([None, -1, 1e999, 10**30, "", "x\0\ud800", True, [], {}, [[]], [{}], {"a": 1}])
        text = kit.lines(*document)
        try:
            traces = kit.read(text if dice.random() < 0.9 else text[: dice.randrange(len(text))])
        except BadRequest as error:
            assert error.message.startswith("file0")
        else:
            assert all(Trace.model_validate_json(t.to_json()) and "\\u0000" not in t.to_json() for t in traces)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "file0 holds no trace"),
        ({"resourceSpans": []}, "file0 holds no trace"),
        ("id,task\n1,2", "file0, line 1: not valid JSON"),
        ({"rows": 1}, r"no trace that everdict knows \(its keys are rows\)"),
        (kit.lines(EXPORT, EXPORT)[:-30], "file0, line 2: not valid JSON"),
        (kit.lines(EXPORT, {"messages": []}), "line 2: not valid otlp: the key 'resourceSpans' is missing"),
        (kit.export([kit.span(1, traceId="not hex")]), "'not hex' is neither hex nor base64"),
        (kit.export([kit.span(1, kit.chat(prompt=-5))]), f"trace {kit.TRACE}: .* -5 is not a count"),
        (kit.protobuf(EXPORT)[:-5], "file0: not valid otlp: it ends too soon"),
        (gzip.compress(b"{}" * 9000)[:-9], "file0: cannot be read"),
        (b"PK\x03\x04 and no more", "file0: not valid inspect"),
        (b'{"kind": "\xff"}', "file0 is not UTF-8 text"),
        (kit.lines(EXPORT).encode("utf-16"), "file0 is not UTF-8 text"),
        ({"schema_version": "ATIF", "steps": [{"source": "bot"}]}, "source is 'bot', which is none of agent"),
        ("[" * 100_000, "nested too deep"),
        ({"data": samples.ALL["jaeger"][0]["data"], "errors": [{"msg": "down"}]}, "this reply is not whole"),
    ],
    ids=lambda value: "",
)
def test_bad_input_names_its_place_and_cause(content, message):
    with pytest.raises(BadRequest, match=message):
        kit.read(content)


def test_a_saved_reply_that_has_a_next_page_is_not_whole():
    [reply] = samples.ALL["phoenix"]
    first, last = {"data": reply["data"][2:], "next_cursor": "more"}, {"data": reply["data"][:2], "next_cursor": None}
    assert ("ends with a cursor" in kit.one(first).gaps[0]) is True
    assert kit.one(kit.lines(first, last)).gaps is None


def test_the_output_of_one_run_is_one_trace():
    assert kit.gist(read_trace(kit.lines(*samples.ALL["codex"]).encode(), "stdout")) == kit.GIST
    with pytest.raises(BadRequest, match="stdout holds more than one trace"):
        read_trace(kit.lines(samples.MESSAGES, samples.MESSAGES).encode(), "stdout")


def test_a_file_that_is_not_there(tmp_path):
    with pytest.raises(BadRequest, match=r"gone\.json: cannot be read \(No such file"):
        list(read_traces([tmp_path / "gone.json"]))


def test_limits_refuse(monkeypatch):
    monkeypatch.setattr(limits, "SPANS_PER_TRACE", 3)
    with pytest.raises(TooLarge, match="over the limit of 3 spans"):
        kit.read(EXPORT)
    monkeypatch.setattr(limits, "RECORD_BYTES", 100)
    with pytest.raises(TooLarge, match="one record or transcript is over the limit"):
        kit.read({"messages": "x" * 200})


@pytest.mark.parametrize("name", ["everdict", "codex", "claude-code"])
def test_the_limit_is_on_a_whole_transcript_and_not_on_a_file(monkeypatch, name):
    monkeypatch.setattr(limits, "RECORD_BYTES", 3000)
    assert len(kit.read(kit.lines(*[{"messages": samples.MESSAGES}] * 50))) == 50
    with pytest.raises(TooLarge, match="one record or transcript is over the limit"):
        kit.read(kit.lines(*samples.ALL[name], *[samples.ALL[name][1]] * 100))


def test_a_record_of_too_many_values_is_refused_before_all_of_it_is_parsed(monkeypatch):
    monkeypatch.setattr("everdict.core.limits.DOCUMENT_VALUES", 50)
    monkeypatch.setattr(records, "_BUFFER_CHARS", 100)
    with pytest.raises(BadRequest, match=r"more than .* values"):
        kit.read({"messages": [[]] * 500})


def test_attachments_count_each_time_that_a_sample_uses_them(monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 5000)
    messages = [{"role": "user", "content": "attachment://a"}] * 6
    sample = {"id": 1, "input": "t", "attachments": {"a": "x" * 1000}, "messages": messages}
    with pytest.raises(BadRequest, match="with its attachments, a sample is over the limit"):
        kit.read({**samples.INSPECT_LOG, "samples": [sample]})


def test_a_model_that_has_two_names_in_one_session_is_counted_once():
    *events, result = samples.ALL["claude-code"]
    renamed = {f"eu.{model}": usage for model, usage in result["modelUsage"].items()}
    assert kit.gist(kit.one(kit.lines(*events, {**result, "modelUsage": renamed}))) == kit.GIST


def test_text_that_a_database_would_refuse_is_mended():
    assert kit.one(kit.export(kit.agent("a\0b\ud800"))).answer == "a\ufffdb\ufffd"


def test_reading_files_needs_no_django():
    check = "import sys, ingest.files; assert not {'django', 'google.protobuf'} & sys.modules.keys()"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
