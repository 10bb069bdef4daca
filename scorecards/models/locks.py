"""This module helps to write a row that refers to a scorecard which someone may be deleting."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

from everdict.errors import NotFound
from scorecards.models.batches import Scorecard


@contextmanager
def kept_from_deletion(*cards: Scorecard) -> Iterator[None]:
    """Opens a transaction that a delete of these scorecards must wait for. Raises NotFound if a delete came first."""
    # Django has no name for this lock, the only one that holds up nothing but a delete. SQLite has one writer anyway.
    lock = " FOR KEY SHARE" if connection.features.has_select_for_update else ""
    with transaction.atomic():
        with connection.cursor() as cursor:
            for card in cards:
                cursor.execute(f"SELECT 1 FROM {Scorecard._meta.db_table} WHERE id = %s{lock}", [card.id])
                if cursor.fetchone() is None:
                    raise NotFound(f"The scorecard {card.id} has just been deleted.")
        yield
