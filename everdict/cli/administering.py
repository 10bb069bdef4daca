"""These commands work on the database directly, so an operator runs them on the server's machine."""

import getpass
import logging
import sys

from everdict.core.terminal import warn
from everdict.core.text import counted
from everdict.errors import Conflict, listed
from everdict.schemas.base import parse
from everdict.schemas.workspaces import KeyRequest, MemberRole
from everdict.storage import database
from everdict.workspaces.keys import create_key
from everdict.workspaces.members import create_user, ensure_workspace
from everdict.workspaces.secrets import encrypt_again, secrets_under_other_keys


def new_key(workspace: str, role: str, label: str) -> str:
    """Makes an API key, and its workspace if needed. Returns only the key."""
    request = parse(KeyRequest, {"role": role, "label": label})
    database.make_ready()
    return create_key(workspace=ensure_workspace(workspace).slug, request=request, created_by="operator")[1]


def new_user(username: str, workspace: str, role: str, operator: bool) -> None:
    """Makes a user, and their workspace if needed. The password is asked for, or read from standard input."""
    member = parse(MemberRole, {"role": role})
    database.make_ready()
    password = getpass.getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
    create_user(username=username, password=password, operator=operator, workspace=workspace, role=member.role)
    access = "They can sign in at /admin/." if operator else "Only users made with --operator can open /admin/."
    warn(f"Created {username}, {role} of {workspace}. {access}")


def rotate_secrets() -> str:
    """Encrypts stored secrets again under EVERDICT_SECRET_KEY. It is safe to repeat."""
    database.make_ready()
    done = f"Encrypted {counted(encrypt_again(), 'secret')} again."
    if left := secrets_under_other_keys(with_fallback=False):
        raise Conflict(
            f"{done} These are under another key: {listed(f'{row.workspace_id}/{row.name}' for row in left)}. "
            "Give that key as EVERDICT_SECRET_KEY_FALLBACK, or store them again."
        )
    return f"{done} None needs the fallback key now."


def migrate() -> None:
    """Creates or upgrades the database, one process at a time."""
    database.migrate()
    logging.getLogger("everdict.banner").info("The database is up to date.")
