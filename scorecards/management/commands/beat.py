from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from celery import signals
from django.core.management import BaseCommand

from scorecards.operations.presence import reset_alive_file
from scorecards.workers.celery_worker import banner, make_beat, require_fleet


class Command(BaseCommand):
    help = "Tick for the reconciler, the outbox and the chores. It keeps no state, and a second copy does no harm."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--alive-file", type=Path)

    def handle(self, *args: Any, alive_file: Path | None, **options: Any) -> None:
        require_fleet()
        if alive_file:
            reset_alive_file(alive_file)
            signals.after_task_publish.connect(lambda **_: alive_file.touch(), weak=False)
        banner.info("Beat ready.")
        make_beat().start()
