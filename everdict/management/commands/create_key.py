from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from everdict.schemas.base import parse
from everdict.schemas.workspaces import KeyRequest
from everdict.storage import database
from everdict.workspaces.keys import create_key
from everdict.workspaces.members import ensure_workspace


class Command(BaseCommand):
    help = "Make an API key, and its workspace if needed. Prints only the key."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        for name in ("--workspace", "--role", "--label"):
            parser.add_argument(name, required=True)

    def handle(self, *args: Any, workspace: str, role: str, label: str, **options: Any) -> str:
        request = parse(KeyRequest, {"role": role, "label": label})
        database.make_ready()
        return create_key(workspace=ensure_workspace(workspace).slug, request=request, created_by="operator")[1]
