"""This module keeps `budget.usd` while trials run, before the scorecard's ledger has heard what they spent."""


class Allowance:
    """Only the gateway's thread calls `pay`, and only the ledger's holder calls `settle`."""

    def __init__(self, limit_usd: float) -> None:
        self._limit_usd = limit_usd
        self._paid_here = self._settled_here = self._paid_elsewhere = 0.0

    def pay(self, usd: float) -> None:
        self._paid_here += usd

    def settle(self, ledger_usd: float, results_usd: float = 0) -> None:
        """Takes the ledger's total, and how much of it has just come from trials that ran here."""
        self._settled_here = min(self._settled_here + results_usd, self._paid_here)
        self._paid_elsewhere = ledger_usd - self._settled_here

    @property
    def is_spent(self) -> bool:
        return round(self._paid_here + self._paid_elsewhere, 9) >= self._limit_usd
