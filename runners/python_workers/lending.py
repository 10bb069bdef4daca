"""Graders also grade stored trials, outside any scorecard's work. So their pools close once nobody has used them."""

import atexit
import threading
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from runners.python_workers.pool import Caller, WorkerPool
from runners.python_workers.template import Recipe
from runners.sandboxes.janitor import sandbox_root

_LINGER_SEC = 30

_lock = threading.Lock()
_pools: dict[Hashable, WorkerPool] = {}
_borrowers: Counter[Hashable] = Counter()
_used_at: dict[Hashable, float] = {}


@contextmanager
def borrowed_pool(recipe: Recipe, caller: Caller) -> Iterator[WorkerPool]:
    key = (recipe.function.target, recipe.interpreter, tuple(recipe.files), tuple(recipe.env.items()))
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
