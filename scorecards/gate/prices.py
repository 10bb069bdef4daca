"""Both sides of a comparison are priced alike, so that a change of prices is not taken for a change of the agent."""

from everdict.pricing import PriceList
from everdict.schemas.model_specs import Prices
from everdict.schemas.trace import ModelUsage


class ComparedPrices:
    """The candidate's own prices come first, then the first that were sealed for a model. Read the candidate first."""

    def __init__(self, candidate: PriceList) -> None:
        self._candidate = candidate
        self._sealed: dict[tuple[str | None, str | None], Prices] = {}

    def usd(self, models: list[ModelUsage]) -> float | None:
        """Cached tokens count at the full price, since a baseline's repeats hit the provider's cache."""
        costs = [self._usd(used) for used in models]
        return None if None in costs else sum(cost or 0 for cost in costs)

    def _usd(self, used: ModelUsage) -> float | None:
        if used.input_tokens is None or used.output_tokens is None:
            return used.usd
        prices = self._prices(used)
        if prices is None:
            return used.usd
        full = prices.usd(used.input_tokens, 0, used.output_tokens)
        if used.prices or used.usd is None:
            return full
        # What the agent itself reports may include more than tokens, so it is only ever raised.
        return used.usd if prices.cached_input is None else max(used.usd, full)

    def _prices(self, used: ModelUsage) -> Prices | None:
        if own := self._candidate.own(used.model):
            return own
        if used.prices is None:
            return self._sealed.get((used.model, None)) or self._candidate.find(used.model)
        self._sealed.setdefault((used.model, None), used.prices)
        return self._sealed.setdefault((used.model, used.prices.listed_as), used.prices)
