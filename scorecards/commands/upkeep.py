"""These commands check an installation, and delete what it no longer keeps."""

import json
from collections import Counter

from django.conf import settings

from everdict.core.terminal import say_json, say_table
from everdict.core.text import counted
from everdict.errors import BadRequest
from everdict.storage import database
from scorecards.operations import deletion, retention
from scorecards.operations.doctor import examine

_STYLES = {"ok": "green", "warning": "yellow", "broken": "red"}


def doctor(as_json: bool) -> None:
    """Checks all that this process depends on. It exits 1 if something is broken."""
    findings = list(examine())
    if as_json:
        say_json(json.dumps([finding._asdict() for finding in findings], indent=2))
    else:
        say_table([[(status, _STYLES[status]), subject, message] for status, subject, message in findings])
    if any(finding.status == "broken" for finding in findings):
        raise SystemExit(1)


def prune(dry_run: bool) -> str:
    """Deletes what is past its retention, as a server does by itself."""
    if not any(settings.KEEP_DAYS.values()):
        raise BadRequest("All is kept. Set EVERDICT_KEEP_SCORECARDS_DAYS, _TRACES_DAYS or _UPLOADS_DAYS first.")
    database.make_ready()
    if dry_run:
        return f"Would delete {_in_words(retention.due())}."
    deleted: Counter[str] = Counter()
    for noun, count in retention.prune():
        deleted[noun] += count
    deletion.remove_discarded()
    return f"Deleted {_in_words(deleted)}."


def _in_words(counts: Counter[str]) -> str:
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count) or "nothing"
