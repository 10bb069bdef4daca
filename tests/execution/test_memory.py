import gc
import json
import weakref

import pytest

from everdict.core.ids import new_id
from scorecards.models import Scorecard
from scorecards.queue.claims import Claim
from scorecards.trials.attempt import Attempt
from scorecards.trials.context import TrialContext
from tests.support.evals import an_eval


@pytest.fixture
def no_garbage_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize(("command", "outcome"), [("echo yes", "passed"), ("exit 1", "failed")])
def test_a_finished_attempt_is_freed_without_the_garbage_collector(idle_api, no_garbage_collector, command, outcome):
    idle_api.post("/scorecards", an_eval(command))
    case = json.dumps({"id": "c", "task": "Is it so?", "expected": "yes"})
    claim = Claim(1, new_id(32), "c", 0, case_document=case)
    attempt = Attempt(TrialContext(Scorecard.objects.get()), claim, lambda claim: True)
    reference = weakref.ref(attempt)

    assert attempt.run().outcome == outcome
    del attempt
    assert reference() is None
