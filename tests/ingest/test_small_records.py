import io
import json

import pytest

from everdict.errors import BadRequest
from ingest import records


def read(text):
    return list(records.Records(io.StringIO(text), "events"))


@pytest.mark.parametrize("buffer_chars", [7, 100, 10_000])
def test_records_read_the_same_wherever_a_buffer_ends(buffer_chars, monkeypatch):
    monkeypatch.setattr(records, "_BUFFER_CHARS", buffer_chars)
    events = [{"t": number * 1.5, "data": [{"text": '}"' * number}]} for number in range(30)]
    assert read(json.dumps(events)) == read("\n".join(map(json.dumps, events))) == events


def test_a_key_given_twice_is_refused_in_a_later_record_too():
    with pytest.raises(BadRequest, match=r"line 3.*'t' is given twice"):
        read('{"t": 1}\n{"t": 2}\n{"t": 3, "t": 4}\n')
