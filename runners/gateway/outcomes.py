"""This module decides whether a trial ended on its provider's fault, and so says nothing about the agent."""

import re

from everdict.schemas.results import Failure
from runners.failures import failure
from runners.gateway.calls import Call

_CLIENT_TIMEOUT = re.compile(r"(API|Read|litellm\.)Timeout|Request timed out")
_UNAUTHORIZED = re.compile(r"\b401\b|AuthenticationError|Unauthorized")


class Outcomes:
    def __init__(self) -> None:
        self.if_unauthorized: Failure | None = None
        """This is the cause if the agent fails on a key that some other host refused."""
        self._over_budget: Failure | None = None
        self._last: Failure | None = None
        self._unmended: list[tuple[float, Failure]] = []
        self._untied: Failure | None = None
        self._silent: str | None = None

    def add(self, call: Call) -> None:
        if call.abandoned and not call.is_whole:
            self._silent = call.upstream.origin
            return
        self._last, self._silent = call.fault, None
        if call.fault is None:
            # A call that began after a failed one had ended is its second try, or shows that the agent went on.
            self._unmended = [(ended, fault) for ended, fault in self._unmended if ended > call.started]
        elif call.fault.code == "BUDGET_SPENT":
            self._over_budget = call.fault
        else:
            self._unmended.append((call.ended, call.fault))

    def add_untied(self, call: Call) -> None:
        self._untied = call.fault or self._untied

    def cause(self, own: Failure | None) -> Failure | None:
        """Returns the trial's failure. `own` is what the agent's exit says.

        An agent that catches the error of its last call and apologises has not answered either.
        """
        if own and own.fault != "agent" and own.stage != "collect":
            return self._over_budget or own
        found = self._over_budget or self._last
        if own and not found:
            found = self._behind(own)
        # The agent's traceback would only repeat the provider's words. It stays in the trial's log.
        return found.model_copy() if found else own

    def _behind(self, own: Failure) -> Failure | None:
        """Returns what made the agent fail, if that was not its last call."""
        if self._unmended:
            return self._unmended[-1][1]
        said = f"{own.message}\n{own.log_tail}"
        if self._silent and _CLIENT_TIMEOUT.search(said):
            return failure("UPSTREAM_ERROR", f"{self._silent} did not answer before the agent's client gave up.")
        if self.if_unauthorized and _UNAUTHORIZED.search(said):
            return self.if_unauthorized
        return self._untied
