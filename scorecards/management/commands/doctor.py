import json
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from everdict.core.terminal import say_table
from scorecards.operations.doctor import examine

_STYLES = {"ok": "green", "warning": "yellow", "broken": "red"}


class Command(BaseCommand):
    help = "Check all that this process depends on. It exits 1 if something is broken."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", dest="as_json", action="store_true")

    def handle(self, *args: Any, as_json: bool, **options: Any) -> None:
        findings = list(examine())
        if as_json:
            self.stdout.write(json.dumps([finding._asdict() for finding in findings], indent=2))
        else:
            say_table([[(status, _STYLES[status]), subject, message] for status, subject, message in findings])
        if any(finding.status == "broken" for finding in findings):
            raise SystemExit(1)
