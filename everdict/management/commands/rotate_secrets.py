from typing import Any

from django.core.management import BaseCommand

from everdict.core.text import counted
from everdict.errors import Conflict, listed
from everdict.storage import database
from everdict.workspaces.secrets import encrypt_again, secrets_under_other_keys


class Command(BaseCommand):
    help = "Encrypt stored secrets again under EVERDICT_SECRET_KEY. It is safe to repeat."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> str:
        database.make_ready()
        done = f"Encrypted {counted(encrypt_again(), 'secret')} again."
        if left := secrets_under_other_keys(with_fallback=False):
            raise Conflict(
                f"{done} These are under another key: {listed(f'{row.workspace_id}/{row.name}' for row in left)}. "
                "Give that key as EVERDICT_SECRET_KEY_FALLBACK, or store them again."
            )
        return f"{done} None needs the fallback key now."
