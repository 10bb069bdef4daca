"""This module turns tokens into dollars, by an eval's own prices or else by the offline table of genai-prices."""

import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from everdict.schemas.judgments import JudgeCall
from everdict.schemas.model_specs import CallPrices, ModelSpec, Prices
from everdict.schemas.trace import Cost, LlmCall, TraceEvent

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

    from everdict.schemas.scorecards import Orchestration

_SNAPSHOT_DATE = re.compile(r"[-@]\d{4}-?\d\d-?\d\d$")


class PriceList:
    """An eval's `prices` come first, then those of its registered model, then the table's."""

    def __init__(self, own: Mapping[str, Prices] | None = None, model: ModelSpec | None = None) -> None:
        registered = {model.model: model.prices} if model and model.prices else {}
        self._usual_model = model.model if model else None
        self._own = {name.casefold(): prices for name, prices in {**registered, **(own or {})}.items()}

    @classmethod
    def of(cls, plan: "Orchestration") -> "PriceList":
        return cls(plan.prices, plan.model.spec if plan.model else None)

    def own(self, model: str | None) -> Prices | None:
        """A reply names a dated snapshot, and a router puts the provider in front, where users write neither."""
        model = model or self._usual_model
        if not (model and self._own):
            return None
        name = model.casefold()
        names = [name, name.rpartition("/")[2]]
        names += [_SNAPSHOT_DATE.sub("", one) for one in names]
        return next((self._own[one] for one in names if one in self._own), None)

    def find(self, model: str | None, endpoint: str | None = None, input_tokens: int = 0) -> CallPrices | None:
        if own := self.own(model):
            return CallPrices(**vars(own))
        return _from_table(model[:200], endpoint, input_tokens, int(time.time())) if model else None

    def price_call(self, call: LlmCall, endpoint: str | None = None, asked: str | None = None) -> None:
        """Gives a call that reports no cost its cost and its prices, if they are known.

        Whoever saw the call made gives its `endpoint`, and the model that was `asked` for. Any other event may hold the
        total of many calls, and so never gets the higher price that some models have for a long prompt.
        """
        cost = call.cost or Cost()
        if cost.usd is not None:
            return
        model = asked if not call.model or (self.own(asked) and not self.own(call.model)) else call.model
        if self.own(model) or _has_tokens(cost):
            prompt = (cost.input_tokens or 0) if endpoint else 0
            charge(call, self.find(model, endpoint, prompt))

    def price_judge_calls(self, calls: Iterable[JudgeCall], endpoint: str | None = None) -> None:
        """These are the calls that everdict makes itself."""
        for call in calls:
            if call.unpriced:
                tokens = {
                    name: getattr(call, name) for name in ("input_tokens", "output_tokens", "cached_input_tokens")
                }
                event = LlmCall(kind="llm_call", model=call.model, cost=Cost.model_construct(**tokens))
                self.price_call(event, endpoint)
                call.usd, call.prices = event.cost.usd if event.cost else None, event.prices

    def price_trace(self, trace: Iterable[TraceEvent]) -> None:
        for event in trace:
            if event.kind == "llm_call":
                self.price_call(event)


def charge(call: LlmCall, prices: Prices | None) -> None:
    """The call keeps the prices, so that its result's digest seals them."""
    cost = call.cost or Cost()
    if prices is None or not (_has_tokens(cost) or prices.is_free):
        return
    call.cost, call.prices = cost, CallPrices(**vars(prices))
    cost.usd = call.prices.usd(
        cost.input_tokens or 0, cost.cached_input_tokens or 0, cost.output_tokens or 0, cost.cache_write_tokens or 0
    )


def _has_tokens(cost: Cost) -> bool:
    return cost.input_tokens is not None and cost.output_tokens is not None


@lru_cache(maxsize=64)
def _from_table(model: str, endpoint: str | None, input_tokens: int, this_second: int) -> CallPrices | None:
    """Some prices depend on the time of day. Callers share the result, so `charge` gives each call a copy."""
    if (found := _table_entry(model, endpoint)) is None:
        return None
    provider, entry = found
    listed = entry.get_prices(datetime.fromtimestamp(this_second, UTC))
    if listed.input_mtok is None:
        # Such a model is paid by the picture or by the second.
        return None
    long_from = max((tier.start for tier in _tiers_reached(listed.input_mtok, input_tokens)), default=0)
    return CallPrices(
        input=_rate(listed.input_mtok, input_tokens) or 0,
        output=_rate(listed.output_mtok, input_tokens) or 0,
        cached_input=_rate(listed.cache_read_mtok, input_tokens),
        cache_write=_rate(listed.cache_write_mtok, input_tokens),
        listed_as=f"{provider}/{entry.id}" + (f" over {long_from} tokens" if long_from else ""),
    )


@lru_cache(maxsize=1024)
def _table_entry(model: str, endpoint: str | None) -> "tuple[str, ModelInfo] | None":
    """An endpoint that the table does not know is taken for a proxy, and the model's name says whose."""
    from genai_prices.data_snapshot import get_snapshot

    table = get_snapshot()
    prefix, _, rest = model.partition("/")
    ways: list[tuple[str, str | None, str | None]] = [(model, None, endpoint), (model, None, None)]
    if rest:
        ways.insert(1, (rest, prefix, None))
    for name, provider_id, url in ways:
        with suppress(LookupError):
            provider, entry = table.find_provider_model(name, None, provider_id, url)
            return provider.id, entry
    return None


def _tiers_reached(price: Any, input_tokens: int) -> list[Any]:
    return [tier for tier in getattr(price, "tiers", ()) if input_tokens > tier.start]


def _rate(price: Any, input_tokens: int) -> float | None:
    if price is None:
        return None
    reached = _tiers_reached(price, input_tokens)
    return float(reached[-1].price if reached else getattr(price, "base", price))
