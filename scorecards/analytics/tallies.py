"""Each case's passes and failures in one scorecard, as an array, so that many scorecards can be set side by side."""

from typing import Any

import numpy as np
from django.db.models import Count, Q

from scorecards.models import Scorecard, Synopsis

# This is how `synopses.TALLY` packs it.
TALLY = np.dtype([("case", "<i8"), ("passes", "<u4"), ("failures", "<u4")])


def tallies_of(card: Scorecard) -> Any:
    """Scorecards that ran the same cases list them in the same order. One that is still running is counted now."""
    packed = Synopsis.objects.filter(pk=card.id).values_list("tallies", flat=True).first()
    if packed is not None:
        return np.frombuffer(packed, TALLY)
    by_case = card.trials.values_list("case_id").order_by("case_id")
    counts = by_case.annotate(passes=Count("pk", Q(state="passed")), failures=Count("pk", Q(state="failed")))
    return np.array(list(counts), TALLY)
