import logging
from typing import Any

import django_stubs_ext
from celery import Task
from celery.exceptions import Ignore
from django.db import connection

from everdict.errors import StorageUnavailable
from everdict.storage.database import DATABASE_TROUBLE

logger = logging.getLogger(__name__)

django_stubs_ext.monkeypatch(extra_classes=[Task])


class DatabaseTask(Task[Any, Any]):
    """The task gives its thread's database connection back to the pool, however it ends."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self.run(*args, **kwargs)
        except (*DATABASE_TROUBLE, StorageUnavailable) as error:
            logger.warning("%s is left to the reconciler, since the database or storage is away: %s", self.name, error)
            raise Ignore from error
        finally:
            connection.close()
