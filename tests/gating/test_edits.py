"""Edits to an eval that come with a change to its agent. None may hide a worse agent, or stop an unchanged one."""

import pytest

from everdict.errors import Conflict
from tests.gating.test_regrading import GOOD, gated, promoted


def failing_on(*words):
    return f"case {{{{task}}}} in {'|'.join(words)}) ;; *) {GOOD} ;; esac"


def test_a_tolerated_regression_stays_tolerated_but_does_not_add_up(api):
    gate = {"policy": {"maxRegressions": 1}}
    promoted(api, trials=8)
    promoted(api, failing_on("word0"), trials=8, gate=gate)
    assert gated(api, failing_on("word0"), gate=gate)["outcome"]["result"] == "pass"
    with pytest.raises(Conflict, match="over several promotions"):
        promoted(api, failing_on("word0", "word1"), trials=8, gate=gate)
