import pytest

from tests.support.evals import an_eval

AGENT = """echo "[]" > everdict-trace.json
echo "$OTEL_SEMCONV_STABILITY_OPT_IN,$OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" >&2"""


@pytest.mark.parametrize(
    ("harness", "given"),
    [
        ({"trace": {"kind": "file"}}, "gen_ai_latest_experimental,SPAN_ONLY"),
        ({"trace": {"kind": "file"}, "env": {"OTEL_SEMCONV_STABILITY_OPT_IN": "http"}}, "http,SPAN_ONLY"),
        ({}, ","),
    ],
    ids=["traced", "own setting", "not traced"],
)
def test_an_agent_whose_trace_is_read_is_told_to_put_messages_in_spans(api, harness, given):
    result = api.only_result(an_eval(AGENT, 1, harness=harness))
    assert [event["text"].strip() for event in result["trace"] if event["kind"] == "log"] == [given]
