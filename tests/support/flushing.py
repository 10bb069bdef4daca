"""Django empties the database after each transactional test. Its own way costs more than many of the tests do."""

from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.db import connection
from django.db.models.signals import post_migrate


def flush_cheaply(patch):
    """Keeps the rows that migrating made, which Django would make again, and deletes where it would truncate."""
    kept = {model._meta.db_table for model in (ContentType, Permission)}

    def statements(operations, style, tables, **options):
        names = [operations.quote_name(table) for table in tables if table not in kept]
        deletes = [f"DELETE FROM {name}" for name in names]
        if connection.vendor == "sqlite":
            return deletes
        # Like TRUNCATE, the lock waits for a transaction that one of the test's threads still has open.
        return ["; ".join([f"LOCK TABLE {', '.join(names)}", *deletes])]

    patch.setattr(type(connection.ops), "sql_flush", statements)
    patch.setattr(post_migrate, "send", lambda **_: [])
