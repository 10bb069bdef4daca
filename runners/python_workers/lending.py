"""Graders also grade stored trials, outside any scorecard's work. So their pools close once nobody has used them."""

import atexit
import threading
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from django.db import connection

from everdict.workspaces.access import why_local_runtime_is_off
from runners.python_workers.pool import Caller, WorkerPool
from runners.python_workers.template import Recipe
from runners.sandboxes.janitor import sandbox_root

_LINGER_SEC = 30

_lock = threading.Lock()
_pools: dict[Hashable, WorkerPool] = {}
_borrowers: Counter[Hashable] = Counter()
_used_at: dict[Hashable, float] = {}


class LocalRuntimeIsOff(Exception):
    pass


@contextmanager
def borrowed_pool(recipe: Recipe, caller: Caller) -> Iterator[WorkerPool]:
    key = (recipe.function.target, recipe.interpreter, tuple(recipe.files), tuple(recipe.env.items()))
    _require_local_runtime()
    with _lock:
        if key not in _pools:
            _pools[key] = WorkerPool(recipe)
            threading.Thread(target=_close_when_unused, args=[key], daemon=True).start()
            # Exit handlers run in reverse, and the workers must end before their folders are cleared away.
            sandbox_root()
            atexit.register(_pools[key].close)
        pool = _pools[key]
        _borrowers[key] += 1
    try:
        yield pool
    finally:
        pool.release(caller)
        with _lock:
            _borrowers[key] -= 1
            _used_at[key] = time.monotonic()
            if not _borrowers[key]:
                # The user may install what was missing, and try again at once.
                pool.forget_import_error()


def _require_local_runtime() -> None:
    was_connected = connection.connection is not None
    reason = why_local_runtime_is_off()
    if not was_connected:
        # Hundreds of slots share a small pool of connections.
        connection.close()
    if reason:
        raise LocalRuntimeIsOff(
            f"it needs the local runtime, and {reason}. Give the harness an image, and it runs in a container of that."
        )


def _close_when_unused(key: Hashable) -> None:
    while True:
        time.sleep(_LINGER_SEC / 3)
        with _lock:
            if not _borrowers[key] and time.monotonic() - _used_at.get(key, 0) > _LINGER_SEC:
                pool = _pools.pop(key)
                del _borrowers[key], _used_at[key]
                break
    atexit.unregister(pool.close)
    pool.close()
