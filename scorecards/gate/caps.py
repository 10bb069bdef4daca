from collections.abc import Sequence
from typing import Generic, TypeVar

from everdict import limits
from everdict.schemas.diffs import Capped

ItemT = TypeVar("ItemT")
CappedT = TypeVar("CappedT", bound=Capped)


class Sample(Generic[ItemT]):
    """As many items of a long list as an answer can hold, and the number of all."""

    def __init__(self) -> None:
        self.items: list[ItemT] = []
        self.total = 0

    def add(self, item: ItemT) -> None:
        self.total += 1
        if self.total <= limits.INLINE_ITEMS:
            self.items.append(item)


class Caps:
    """Cuts the lists of one answer short, and remembers how long they were."""

    def __init__(self) -> None:
        self._totals: dict[str, int] = {}

    def first(self, path: str, items: Sequence[ItemT], total: int | None = None) -> list[ItemT]:
        self._totals[path] = len(items) if total is None else total
        return list(items[: limits.INLINE_ITEMS])

    def declare(self, shape: CappedT) -> CappedT:
        shape.totals = self._totals
        shape.truncated = [path for path, total in self._totals.items() if total > limits.INLINE_ITEMS]
        return shape
