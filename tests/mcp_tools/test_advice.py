import pytest

from everdict.mcp.advice import TOOLS, in_terms_of_tools
from everdict.mcp.listing import USUAL

ID = "1a2d480932906bb918e4"


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        (f"Finish it first: everdict resume {ID}", f"Finish it first: resume_scorecard on {ID}"),
        (f"Add some with: everdict label {ID} FILE", f"Add some with: label_scorecard_runs on {ID}"),
        ("`everdict score` adds one.", "score_scorecard adds one."),
        (
            "Record one: everdict baseline record EVAL",
            "Record one: run_scorecard with 8 as `trials` and then set_baseline",
        ),
        ("Record one: everdict baseline set ID, after an ingest", "Record one: set_baseline, after an ingest"),
        (f"Or: everdict baseline set {ID} --force REASON", f"Or: set_baseline on {ID} with a reason as `force`"),
        (f"Use `everdict run EVAL --baseline {ID}`.", f"Use run_scorecard with {ID} as `gate.baseline`."),
        ("An admin pairs one with `everdict runners pair`.", None),
        ("There is no scorecard 'everdict run'.", None),
    ],
)
def test_a_refusal_advises_tools(message, advice):
    assert in_terms_of_tools(message) == (advice or message)


def test_each_tool_that_is_advised_is_listed():
    advised = {word for advice in TOOLS.values() for word in advice.split() if "_" in word}
    assert advised <= set(USUAL)
