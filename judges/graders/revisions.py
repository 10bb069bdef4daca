"""Which code of a built-in grader scored a scorecard, so that a gate can give two releases' scorecards one measure."""

REVISIONS = {"answer-match": 2, "trace-check": 2}
"""Raise a grader's number in the release that changes its verdicts. A grader that is not listed is at 1."""
