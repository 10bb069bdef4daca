"""A list's cursor is the primary key of the last row, so a page costs the same wherever it is."""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from django.db.models import IntegerField, Model, QuerySet

from everdict.core import limits
from everdict.errors import BadRequest
from everdict.schemas.base import Page, PageQuery, ShapeT

ModelT = TypeVar("ModelT", bound=Model)

_KEYS_AT_ONCE = 20_000


def page_of(
    rows: QuerySet[ModelT, Any],
    query: PageQuery,
    record: Callable[[Any], ShapeT],
    *,
    newest_first: bool = False,
    weight: Callable[[Any], int] = lambda row: 0,
) -> Page[ShapeT]:
    found, cursor = page_rows(rows, query, newest_first=newest_first, weight=weight)
    return Page(items=[record(row) for row in found], next_cursor=cursor)


def page_rows(
    rows: QuerySet[ModelT, Any],
    query: PageQuery,
    *,
    newest_first: bool = False,
    weight: Callable[[Any], int] = lambda row: 0,
) -> tuple[list[Any], str | None]:
    """Each row needs a `pk`. A page ends before the row whose `weight` takes it past the limit on bytes."""
    rows = rows.order_by("-pk" if newest_first else "pk")
    if query.cursor:
        if not re.fullmatch(
            r"\d+" if isinstance(rows.model._meta.pk, IntegerField) else r"[0-9a-f]{20,}", query.cursor
        ):
            raise BadRequest("The cursor is not one that this list gave out.")
        rows = rows.filter(pk__lt=query.cursor) if newest_first else rows.filter(pk__gt=query.cursor)
    found: list[Any] = []
    size = 0
    for row in rows[: query.limit + 1].iterator(chunk_size=50):
        size += weight(row)
        if len(found) == query.limit or (found and size > limits.PAGE_BYTES):
            return found, str(found[-1].pk)
        found.append(row)
    return found, None


def scan(rows: QuerySet[ModelT], *columns: str, at_once: int = 1000) -> Iterator[tuple[Any, ...]]:
    """Yields the primary key and `columns` of every row, in short queries that hold no cursor open between them.

    Each is bounded at both ends. With only a start and a LIMIT, PostgreSQL joins from the first row or to the last.
    """
    ordered = rows.order_by("pk")
    keys = list(ordered.values_list("pk", flat=True)[:_KEYS_AT_ONCE])
    while keys:
        for start in range(0, len(keys), at_once):
            batch = keys[start : start + at_once]
            yield from list(ordered.filter(pk__range=(batch[0], batch[-1])).values_list("pk", *columns))
        rest = ordered.filter(pk__gt=keys[-1]).values_list("pk", flat=True)
        keys = list(rest[:_KEYS_AT_ONCE]) if len(keys) == _KEYS_AT_ONCE else []


def heavy_batches(rows: QuerySet[ModelT], *columns: str, size: str, at_once: int) -> Iterator[list[tuple[Any, ...]]]:
    """Works as `scan`, in batches that keep to a page's limit on bytes. `size` is the column that weighs a row."""

    def read(keys: list[Any]) -> list[tuple[Any, ...]]:
        return list(rows.filter(pk__range=(keys[0], keys[-1])).order_by("pk").values_list("pk", *columns))

    keys: list[Any] = []
    total = 0
    for pk, weight in scan(rows, size):
        if len(keys) == at_once or (keys and total + (weight or 0) > limits.PAGE_BYTES):
            yield read(keys)
            keys, total = [], 0
        keys.append(pk)
        total += weight or 0
    if keys:
        yield read(keys)
