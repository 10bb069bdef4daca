import base64

import pytest

from everdict.errors import BadRequest
from everdict.outbound.http import Credential
from everdict.schemas.platforms import SourceSpec
from ingest import limits
from ingest.artifacts import with_artifacts
from ingest.evidence import snapshot_of
from tests.ingest import kit

IMAGE = b"\x89PNG" * 100
BASE64 = base64.b64encode(IMAGE).decode()
SLOTS = {"dom": "dom", "screenshot": "shot", "evidence": {"notes": "notes"}}


def evidence_of(mapping, *attributes):
    spans = [kit.span(number, each) for number, each in enumerate(attributes, 1)]
    return kit.one(kit.export(spans), mapping=mapping)


def test_the_first_selector_with_a_value_wins_and_reaches_inside_json():
    steps = [{"state": {"steps": [{"action": '{"name": "' + name + '"}'}]}} for name in ("open", "close")]
    inside = {"key": "state", "path": "steps[0].action.name"}
    slots = {"last": ["absent", inside], "first": {**inside, "pick": "first"}, "none": {**inside, "path": "steps[5]"}}
    trace = evidence_of({"evidence": slots}, *steps)
    assert trace.evidence.custom == {"last": "close", "first": "open"}
    assert snapshot_of(trace.evidence) is None
    assert trace.warnings == ["No span has a value for the slot none."]


def test_a_mapped_answer_is_the_answer_and_nothing_stands_in_for_it():
    assert evidence_of({"finalAnswer": "done"}, {"done": "Rome"}, kit.chat("Paris")).answer == "Rome"
    assert evidence_of({"finalAnswer": "done"}, {}, kit.chat("Paris")).answer == ""


@pytest.mark.parametrize(
    ("value", "inline", "ref"),
    [(f"data:image/png;base64,{BASE64}", BASE64, None), (BASE64, BASE64, None), ("a.png", None, "a.png")],
    ids=["uri", "base64", "ref"],
)
def test_a_snapshot_is_made_of_the_browser_slots(value, inline, ref):
    trace = evidence_of(SLOTS | {"url": "page"}, {"page": "https://shop.test", "dom": "<p>", "shot": value})
    assert snapshot_of(trace.evidence) == ("https://shop.test", "<p>", None, inline, ref)


@pytest.mark.parametrize(
    "mapping", [{"evidence": {"task": "a"}}, {"evidence": {"a b": "a"}}, {"dom": {"key": "a", "path": "$..a"}}]
)
def test_bad_mappings_are_refused(mapping):
    with pytest.raises(BadRequest, match=r"evidence|dom"):
        evidence_of(mapping, {})


def artifacts(request):
    if request.path.endswith(".png"):
        return 200, IMAGE, {"Content-Type": "image/png"}
    return (200, b"x" * (limits.TEXT_BYTES + 1) if request.path == "/huge" else b"<p>", {"Content-Type": "text/html"})


def test_the_sources_own_artifacts_are_fetched_with_its_key_and_no_other_private_one_is():
    with kit.Server(artifacts) as own, kit.Server(artifacts) as other:
        source = SourceSpec(kind="mlflow", endpoint=own.url, artifact_base_url=f"{own.url}/files")
        trace = evidence_of(SLOTS, {"dom": f"{own.url}/page", "shot": "1/a.png", "notes": f"{other.url}/notes"})
        found = with_artifacts(trace, source, Credential(own.url, {"authorization": "Bearer made-up"}))
        assert found.evidence.dom == "<p>"
        assert found.evidence.screenshot == BASE64
        assert found.evidence.custom == trace.evidence.custom
        assert ("private address" in found.warnings[0]) is True
        assert with_artifacts(trace).evidence == trace.evidence
    asked = [(request.path, request.headers["authorization"]) for request in own.requests]
    assert asked == [("/files/1/a.png", "Bearer made-up"), ("/page", "Bearer made-up")]
    assert other.requests == []


def test_what_is_too_large_or_of_the_wrong_type_stays_a_reference():
    with kit.Server(artifacts) as own:
        trace = evidence_of(SLOTS, {"dom": f"{own.url}/huge", "shot": f"{own.url}/login", "notes": f"{own.url}/a.png"})
        found = with_artifacts(trace, SourceSpec(kind="mlflow", endpoint=own.url))
    assert found.evidence == trace.evidence
    assert len(found.warnings) == 3
