import getpass
import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from everdict.schemas.base import parse
from everdict.schemas.workspaces import MemberRole
from everdict.storage import database
from everdict.workspaces.members import create_user


class Command(BaseCommand):
    help = "Make a user, and their workspace if needed. The password is asked for, or read from standard input."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        for name in ("--username", "--workspace", "--role"):
            parser.add_argument(name, required=True)
        parser.add_argument("--operator", action="store_true")

    def handle(self, *args: Any, username: str, workspace: str, role: str, operator: bool, **options: Any) -> None:
        member = parse(MemberRole, {"role": role})
        database.make_ready()
        password = getpass.getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
        create_user(username=username, password=password, operator=operator, workspace=workspace, role=member.role)
        access = "They can sign in at /admin/." if operator else "Only users made with --operator can open /admin/."
        self.stderr.write(f"Created {username}, {role} of {workspace}. {access}", str)
