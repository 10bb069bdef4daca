"""The analysis bundle is one JSON document with a scorecard's totals and every trial's verdict and scores."""

import json
import secrets
import tempfile
from collections.abc import Iterator
from typing import IO

from django.core.files import File
from django.core.files.storage import default_storage

from everdict.errors import NotFound
from everdict.storage.paging import scan
from scorecards.models import Scorecard
from scorecards.rules.verdicts.ladder import verdict_of
from scorecards.scores.revisions import RevisionScores


def publish_analysis(card: Scorecard, revision: int) -> None:
    """Copies the current bundle to the key that always holds the current one."""
    # An entry that was held up must not put an older bundle over a newer one.
    with open_analysis(card, max(revision, card.revision)) as bundle:
        default_storage.save(f"analyses/{card.id}.json", File(bundle))


def open_analysis(card: Scorecard, revision: int) -> IO[bytes]:
    """Freezes the bundle if nobody has yet, so it can be read the moment that the scorecard settles."""
    row = card.scoring.filter(revision=revision, finished_at__isnull=False).first()
    if row is None or card.policy is None:
        cause = "its verdict policy cannot be resolved" if row else "only a scorecard that succeeded has one"
        raise NotFound(f"The scorecard has no analysis at revision {revision}: {cause}.")
    if not row.analysis_key:
        with tempfile.TemporaryFile() as spool:
            spool.writelines(piece.encode() for piece in _bundle(card))
            # Each writer has its own key, and the row names one only when it is whole.
            key = default_storage.save(
                f"analyses/{card.id}/scoring/{revision}-{secrets.token_hex(4)}.json", File(spool)
            )
        if not card.scoring.filter(revision=revision, analysis_key="").update(analysis_key=key):
            default_storage.delete(key)
        row.refresh_from_db()
    return default_storage.open(row.analysis_key)


def _bundle(card: Scorecard) -> Iterator[str]:
    assert card.rollup
    head = {
        "scorecardId": card.id,
        "revision": card.revision,
        "dataset": dict(card.dataset.ref),
        "harness": dict(card.harness.ref),
    }
    yield json.dumps(head | card.rollup.model_dump(mode="json", exclude_none=True))[:-1] + ', "cases": ['
    separator, scoring = "\n", RevisionScores(card)
    for case_id, number, state, findings in _stored(scoring):
        verdict = {True: '"verdict":true,', False: '"verdict":false,', None: ""}[verdict_of(state)]
        yield f'{separator}{{"caseId":{json.dumps(case_id)},"trial":{number},{verdict}{findings[1:]}'
        separator = ",\n"
    yield "\n]}\n"


def _stored(scoring: RevisionScores) -> Iterator[tuple[str, int, str, str]]:
    if scoring.judges:
        return ((t.case_id, t.number, t.state, t.findings.to_json()) for t in scoring.trials() if t.findings)
    # The stored findings are JSON already, and splicing them saves parsing every one.
    return (
        row[1:] for row in scan(scoring.card.trials.all(), "case__key", "number", "state", "receipt__run__findings")
    )
