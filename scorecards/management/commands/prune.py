from argparse import ArgumentParser
from collections import Counter
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand

from everdict.core.text import counted
from everdict.errors import BadRequest
from everdict.storage import database
from scorecards.operations import deletion, retention


class Command(BaseCommand):
    help = "Delete what is past its retention, as a server does by itself."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true")

    def handle(self, *args: Any, dry_run: bool, **options: Any) -> str:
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
