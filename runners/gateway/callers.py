"""A caller is what a token stands for: one trial, or a process that many trials share."""

import json
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from everdict.outbound.addresses import AddressPolicy
from everdict.pricing import PriceList
from everdict.schemas.results import Failure
from everdict.schemas.trace import LlmCall, TraceEvent, Usage, usage_of
from runners.failures import failure
from runners.gateway import hook
from runners.gateway.allowance import Allowance
from runners.gateway.calls import Call, Interceptor, fault_of
from runners.gateway.listener import listener
from runners.gateway.outcomes import Outcomes
from runners.gateway.steps import Steps, model_call
from runners.gateway.upstreams import KEY_VARIABLES, URL_VARIABLES, Upstream, stand_in
from runners.sandboxes.base import Sandbox

GRACE_SEC = 0.5
"""An agent may stop reading at the last word, and the count of tokens follows within this time."""
_TO_FORWARD = "If it speaks the API of OpenAI or Anthropic, name its base URL in harness.env."
_UNTIED = (
    "A model call could not be tied to one of the trials that shared a process, as happens in a thread or a program "
    "that the agent starts. Set harness.isolate: true."
)
_Unpriced = tuple[LlmCall, str, str | None]
"""This is a call's event, with the endpoint and the model that were asked."""


@dataclass
class Gateway:
    """This holds what the trials of one scorecard share."""

    upstreams: Mapping[str, Upstream]
    stand_ins: dict[str, str]
    """This maps each variable that would hold a key to what the agent gets in its place."""
    policy: AddressPolicy
    prices: PriceList
    allowance: Allowance | None = None
    has_own_trace: bool = False

    def for_trial(self) -> "TrialGateway":
        return TrialGateway(self)

    def for_process(self) -> "SharedProcess":
        return SharedProcess(self)


class Seen(NamedTuple):
    """This is what the gateway saw of one run of an agent."""

    events: list[TraceEvent]
    gaps: list[str]
    missed_calls: bool
    """A model call is missing from the events, so their cost is too low."""
    asked_models: set[str]
    outcomes: Outcomes


class Caller:
    """The gateway's thread calls `begin`, `end` and `miss`."""

    interceptor: Interceptor | None = None

    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.token = secrets.token_hex(16)
        self._under_way: dict[Call, Callable[[], None]] = {}
        self._unpriced = False
        self._lock = threading.Condition()
        listener().callers[self.token] = self

    def variables(self, sandbox: Sandbox, own: Mapping[str, str], *, hooked: bool = False) -> dict[str, str]:
        """Returns the agent's `own` variables, changed to lead here. `hooked` is for a process that loads the hook."""
        here = listener()
        address = f"http://127.0.0.1:{sandbox.expose(here.port)}/{self.token}"
        variables, urls = dict(own) | self.gateway.stand_ins, {}
        for provider, upstream in self.gateway.upstreams.items():
            usual, *others = URL_VARIABLES[upstream.provider]
            urls[usual] = f"{address}/{provider}{upstream.path}"
            variables |= {name: urls[usual] for name in (usual, *others) if name in own}
            # Libraries send other requests to a base URL than to the provider, so the hook reroutes those itself.
            if not (hooked and upstream.is_official):
                variables[usual] = urls[usual]
            keys = KEY_VARIABLES[upstream.provider]
            if not upstream.is_official and variables.keys().isdisjoint(keys):
                # An SDK will not start with no key, even for an endpoint that needs none.
                variables[keys[0]] = stand_in(keys[0])
        if any(name.lower() in ("http_proxy", "all_proxy") for name in own):
            direct = ",".join(filter(None, [own.get("NO_PROXY") or own.get("no_proxy"), "127.0.0.1"]))
            variables |= {"NO_PROXY": direct, "no_proxy": direct}
        if not self.gateway.has_own_trace:
            # OpenAI's Agents SDK would upload every trial to api.openai.com, whatever the base URL.
            variables.setdefault("OPENAI_AGENTS_DISABLE_TRACING", "1")
        if hooked:
            routes = [[one.origin, one.path, provider] for provider, one in self.gateway.upstreams.items()]
            variables[hook.SETTINGS] = json.dumps({"address": address, "routes": routes, "urls": urls})
        return variables

    def owner(self, token: str) -> "Caller":
        """Returns whom a call belongs to that came with this caller's token, and with a trial's beside it."""
        return self

    def refusal(self) -> Failure | None:
        """Returns why no more may be spent."""
        if self.gateway.allowance is None:
            return None
        if self._unpriced:
            return failure("BUDGET_SPENT", "budget.usd cannot be kept: a model call has no known price. See 'prices'.")
        if self.gateway.allowance.is_spent:
            return failure("BUDGET_SPENT", "The agent was stopped, because budget.usd is spent.")
        return None

    def begin(self, call: Call, give_up: Callable[[], None]) -> bool:
        """Returns False if the token has ended. `give_up` drops the call, and leaves in it what has come so far."""
        with self._lock:
            if self.token not in listener().callers:
                return False
            self._under_way[call] = give_up
            return True

    def end(self, call: Call) -> None:
        if call not in self._under_way:
            return
        try:
            call.ended = time.monotonic()
            if call.kind in ("conversation", "paid"):
                call.fault = call.fault or fault_of(call)
                call.event = self._record(call)
                self.pay(call)
            elif call.kind == "unread" and call.succeeded:
                self.miss(f"The agent called {call.path}, whose model calls everdict cannot read.")
            if self.interceptor:
                self.interceptor.finished(call)
        finally:
            with self._lock:
                del self._under_way[call]
                self._lock.notify_all()

    def miss(self, why: str) -> None:
        """Notes that a model call was made which no trace holds."""
        raise NotImplementedError

    def note_bypass(self, host: str) -> None:
        self.miss(f"The agent called a model at {host}, past the gateway. {_TO_FORWARD}")

    def _record(self, call: Call) -> LlmCall | None:
        raise NotImplementedError

    def pay(self, call: Call) -> None:
        event = call.event
        if event is None or call.served or self.gateway.allowance is None:
            return
        self.gateway.prices.price_call(event, call.upstream.url, call.asked_model)
        if event.cost and event.cost.usd is not None:
            self.gateway.allowance.pay(event.cost.usd)
        elif call.is_whole:
            self._unpriced = True

    def _give_up_calls(self) -> None:
        def give_up_all() -> None:
            for call, give_up in list(self._under_way.items()):
                give_up()
                self.end(call)

        if self._under_way:
            listener().run(give_up_all)

    def close(self) -> None:
        """Ends the token, and any call that is under way."""
        with self._lock:
            listener().callers.pop(self.token, None)
        self._give_up_calls()


class TrialGateway(Caller):
    def __init__(self, gateway: Gateway) -> None:
        super().__init__(gateway)
        self._steps = Steps()
        self._paid: list[_Unpriced] = []
        """These were paid for since `start`, and no trace has taken them yet."""
        self._untraced: list[_Unpriced] = []
        self.start()

    def start(self) -> None:
        """Starts the clock for a run of the agent, and forgets what was seen and not taken, as of a try that died."""
        self._give_up_calls()
        if self.interceptor:
            self.interceptor.start_turn()
        self._zero = time.monotonic()
        self._steps.events, self._steps.gaps = [], []
        self._to_price: list[_Unpriced] = []
        self._untraced += self._paid
        self._paid = []
        self._missed_calls = False
        self.met_untied_call = False
        self.outcomes = Outcomes()

    def take(self) -> Seen:
        """Returns what was seen since `start`. Call it once the agent has stopped."""
        with self._lock:
            self._lock.wait_for(lambda: not self._under_way, GRACE_SEC)
        self._give_up_calls()
        # Loading the price table takes long, so it waits until now unless a budget needed it.
        self._price(self._to_price)
        self._paid = []
        if self.interceptor:
            self.interceptor.end_turn(missed_calls=self._missed_calls)
        asked_models = {asked for _, _, asked in self._to_price if asked}
        events = sorted(self._steps.events, key=lambda event: event.t)
        return Seen(events, self._steps.gaps[:], self._missed_calls, asked_models, self.outcomes)

    def add_untraced(self, event: LlmCall, call: Call) -> None:
        self._untraced.append((event, call.upstream.url, call.asked_model))

    def untraced_usage(self) -> Usage | None:
        """Returns what was paid for calls that are in no trace: those of discarded tries, and untied ones."""
        calls = self._untraced + self._paid
        self._price(calls)
        return usage_of([event for event, _, _ in calls])

    def _price(self, calls: list[_Unpriced]) -> None:
        for event, endpoint, asked in calls:
            self.gateway.prices.price_call(event, endpoint, asked)

    def miss(self, why: str) -> None:
        self._missed_calls = True
        self._steps.note_gap(why)

    def note_bypass(self, host: str) -> None:
        super().note_bypass(host)
        if self.gateway.stand_ins:
            why = f"{host} refused the agent's key, which is a stand-in that works only through the model gateway."
            self.outcomes.if_unauthorized = failure("HARNESS_RUN_FAILED", f"{why} {_TO_FORWARD} Or set gateway: false.")

    def _record(self, call: Call) -> LlmCall | None:
        self.outcomes.add(call)
        if event := self._steps.add(call, self._zero):
            self._to_price.append((event, call.upstream.url, call.asked_model))
            if not call.served:
                self._paid.append(self._to_price[-1])
        return event


class SharedProcess(Caller):
    """A call that comes from it with no running trial's token may be any of its trials', so it is given to none."""

    def __init__(self, gateway: Gateway) -> None:
        super().__init__(gateway)
        self._trials: dict[str, TrialGateway] = {}
        self._suspects: dict[Call, list[TrialGateway]] = {}

    @contextmanager
    def running(self, trial: TrialGateway) -> Iterator[None]:
        self._trials[trial.token] = trial
        try:
            yield
        finally:
            del self._trials[trial.token]

    def owner(self, token: str) -> Caller:
        return self._trials.get(token, self)

    def begin(self, call: Call, give_up: Callable[[], None]) -> bool:
        if not super().begin(call, give_up):
            return False
        if call.kind in ("conversation", "paid"):
            self._suspects[call] = list(self._trials.values())
            for trial in self._suspects[call]:
                trial.met_untied_call = True
            self.miss(_UNTIED)
        return True

    def miss(self, why: str) -> None:
        for trial in list(self._trials.values()):
            trial.miss(why)

    def _record(self, call: Call) -> LlmCall | None:
        suspects = self._suspects.pop(call)
        for trial in suspects:
            trial.outcomes.add_untied(call)
        try:
            event = model_call(call)
        except (TypeError, ValueError):
            return None
        # Any one trial that has yet to end can carry its cost to the scorecard's total.
        open_trials = [trial for trial in (*self._trials.values(), *suspects) if trial.token in listener().callers]
        if event and open_trials:
            open_trials[0].add_untraced(event, call)
        return event
