import logging
from typing import Any

from django.core.management import BaseCommand

from everdict.storage import database


class Command(BaseCommand):
    help = "Create or upgrade the database, one process at a time. This is `everdict migrate`."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        database.migrate()
        logging.getLogger("everdict.banner").info("The database is up to date.")
