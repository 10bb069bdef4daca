"""This module keeps the database's schema up to date, and writes many rows at once."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.core.management.sql import emit_post_migrate_signal
from django.db import InterfaceError, InternalError, OperationalError, connection, models
from django.db.migrations.executor import MigrationExecutor

from everdict.core.process import holding
from everdict.errors import Conflict, Unavailable

# PostgreSQL raises InternalError in a worker that thaws inside a transaction, and on a primary that has been demoted.
DATABASE_TROUBLE = (OperationalError, InterfaceError, InternalError)
_ROWS_AT_ONCE = 2000


def needs_migration() -> bool:
    try:
        executor = MigrationExecutor(connection)
    except OperationalError as error:
        raise Unavailable(f"Cannot open the database: {error}") from error
    loader = executor.loader
    if any(key[0] in loader.migrated_apps and key not in loader.graph for key in loader.applied_migrations):
        raise Conflict("This data was written by a newer everdict. Upgrade everdict to open it.")
    return bool(executor.migration_plan(loader.graph.leaf_nodes()))


def migrate() -> None:
    # The check is under the lock too: switching a new SQLite file to WAL fails if another process has it open.
    with holding(settings.HOME_DIR):
        if not needs_migration():
            return
        if connection.vendor == "sqlite" and not connection.introspection.table_names():
            _create_tables()
        else:
            call_command("migrate", verbosity=0, skip_checks=True)


def _create_tables() -> None:
    """Makes an empty database's tables from the models, in one transaction.

    Every CI job starts with no data, and replaying the migrations would take longer than the rest of a short run.
    """
    executor = MigrationExecutor(connection)
    with connection.schema_editor() as editor:
        editor.create_model(executor.recorder.Migration)
        for model in apps.get_models():
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        for app, name in executor.loader.graph.nodes:
            executor.recorder.record_applied(app, name)
        emit_post_migrate_signal(verbosity=0, interactive=False, db=connection.alias)


def make_ready() -> None:
    """On a fleet, migrating is the operator's own step, so that processes of two releases never race to do it."""
    if not settings.REDIS_URL:
        migrate()
    elif needs_migration():
        raise Conflict("The database is not up to date. Run `everdict migrate` first.")


def insert_rows(model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """This is several times cheaper than `bulk_create`, which builds a model and compiles SQL for every value."""
    names = ", ".join(map(connection.ops.quote_name, columns))
    _execute_many(f"INSERT INTO {model._meta.db_table} ({names}) VALUES ({', '.join(['%s'] * len(columns))})", rows)


def update_rows(model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Each row holds the new values of `columns`, then its id."""
    changes = ", ".join(f"{connection.ops.quote_name(column)} = %s" for column in columns)
    _execute_many(f"UPDATE {model._meta.db_table} SET {changes} WHERE id = %s", rows)


def add_to_row(model: type[models.Model], pk: object, amounts: dict[str, float]) -> None:
    if not amounts:
        return
    sums = ", ".join(f"{name} = {name} + %s" for name in map(connection.ops.quote_name, amounts))
    _execute_many(f"UPDATE {model._meta.db_table} SET {sums} WHERE id = %s", [[*amounts.values(), pk]])


def stored_time(moment: datetime) -> object:
    """Returns a time as `insert_rows` and `update_rows` need it."""
    return connection.ops.adapt_datetimefield_value(moment)


def _execute_many(statement: str, rows: Iterable[Sequence[Any]]) -> None:
    remaining = iter(rows)
    with connection.cursor() as cursor:
        while batch := list(islice(remaining, _ROWS_AT_ONCE)):
            cursor.executemany(statement, batch)
