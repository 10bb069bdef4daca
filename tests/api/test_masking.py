import base64
import html
import json
from urllib.parse import quote, urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judges.masking import Redactor
from tests.support.evals import an_eval

SECRET = "made up/é~<pass>+word"


@pytest.mark.parametrize(
    "written",
    [
        urlencode({"": SECRET})[1:],
        quote(SECRET),
        "made+up%2f%c3%a9%7e%3cpass%3e%2bword",
        html.escape(SECRET),
        json.dumps(SECRET)[1:-1].replace("/", "\\/"),
    ],
)
def test_an_escaped_secret_is_masked(written):
    assert Redactor([SECRET]).mask(f"key={written}&") == "key=***&"


@settings(max_examples=50)
@given(
    st.text(min_size=8, max_size=90).filter(str.strip),
    st.binary(max_size=70),
    st.binary(max_size=5),
    st.sampled_from([base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes]),
)
def test_base64_inside_a_longer_value_keeps_none_of_the_secrets_bytes(secret, before, after, encode):
    masked = Redactor([secret]).mask(encode(before + secret.encode() + after).decode())
    characters_of_the_rest = (len(before) + len(after)) * 8 // 6 + 3
    assert len(masked.translate(dict.fromkeys(b"*\n="))) <= characters_of_the_rest


def test_the_part_of_a_secret_that_a_grader_extracts_is_not_stored(api):
    api.put("/secrets/KEY", {"value": "made-up-Qx 8642097"})
    graders = [
        {"id": "answer-match", "config": {"mode": "number"}},
        {"id": "answer-match", "config": {"id": "cut", "extract": r"up-(\w+)"}},
        {"id": "text-metric", "config": {"pattern": r"\d+", "metric": "count"}},
    ]
    rows = [{"id": "leaks", "task": "it is", "expected": "7"}, {"id": "answers", "task": "or 31", "expected": "7"}]
    body = an_eval("echo $KEY {{task}}", rows, harness={"env": {"KEY": {"secretRef": "KEY"}}}, graders=graders)
    leaks, answers = api.run(body)["scorecard"]["results"]
    assert [score["detail"]["extracted"] for score in leaks["scores"][:2]] == ["***", "***"]
    assert "8642097" not in str(leaks)
    assert answers["scores"][0]["detail"]["extracted"] == "31"
