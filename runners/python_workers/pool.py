"""A pool chooses the worker for each call, and makes a call again if another's fault cut it short."""

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from everdict.schemas.scorecards import UNUSABLE
from runners.failures import TrialError
from runners.python_workers.endings import Ending, Printed
from runners.python_workers.template import Process, Recipe, Template
from runners.python_workers.worker import Worker

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_IDLE_WORKERS = 16
_SHARED_TRIES = 2
# A call that others held up for this share of its time has not had its time.
_HELD_UP_SHARE = 0.1


@dataclass
class Caller:
    """This is one trial, or one grading, for as long as it uses a pool."""

    case_id: str | None
    """No process serves two callers that name the same case."""
    check: Callable[[], None]
    fresh: bool = False
    """It gets a process that nobody has used or will use."""
    before_again: Callable[[], None] = lambda: None
    printed: Printed = field(default_factory=Printed)
    reruns: int = 0
    usage: "_Usage | None" = None


@dataclass(eq=False)
class _Usage:
    worker: Worker
    is_shared: bool
    """It serves many callers at a time. This never changes, since clients stay tied to the thread that they met."""
    callers: int = 0
    case_ids: set[str] = field(default_factory=set)


class WorkerPool:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._lock = threading.Lock()
        self._usages: list[_Usage] = []
        self._closing: list[Worker] = []
        self._one_at_a_time = False
        """The function has shown that its calls cannot share a process."""
        self._importing = threading.Lock()
        self._templates: list[Template] = []
        self._forking: Template | None = None
        self._imports_each_time = self._closed = False
        self._unusable: TrialError | None = None

    def names(self, caller: Caller) -> Sequence[str]:
        """Returns those of the offered names that the function declares. Raises TrialError if it cannot be used."""
        return self._worker_for(caller).names

    def call(self, caller: Caller, request: Callable[[Sequence[str]], dict[str, Any]], timeout_sec: float) -> Ending:
        """`request` is given the names that the function declares. The caller keeps its worker until `release`."""
        while True:
            worker = self._worker_for(caller)
            alone = caller.usage is not None and not caller.usage.is_shared
            ending = worker.call(request(worker.names) | {"alone": alone}, caller.printed, timeout_sec, caller.check)
            held_up = ending.kind == "stopped" and ending.held_up_sec > _HELD_UP_SHARE * timeout_sec
            if not (held_up or ending.kind in ("lost", "needs_own_process")):
                return ending
            if alone and (caller.fresh or caller.reruns > _SHARED_TRIES):
                raise TrialError("SANDBOX_DIED", "The worker's process ended before it could make the call.")
            # A fault that names no culprit must not get a second chance each time, so from now on each has one.
            self._one_at_a_time |= not ending.explained
            self.release(caller)
            caller.reruns += 1
            caller.printed.clear()
            caller.before_again()

    def _worker_for(self, caller: Caller) -> Worker:
        caller.check()
        if caller.usage is None:
            with self._lock:
                caller.usage = self._choose(caller)
        caller.usage.worker.await_ready(caller.check)
        return caller.usage.worker

    def _choose(self, caller: Caller) -> _Usage:
        alone = caller.fresh or self._one_at_a_time or caller.reruns >= _SHARED_TRIES
        self._close_unneeded()
        open_to_all = [usage for usage in self._usages if not usage.worker.retired]
        able = [usage for usage in open_to_all if usage.is_shared != alone and caller.case_id not in usage.case_ids]
        usage = None if caller.fresh else min(able, key=lambda usage: usage.callers, default=None)
        if usage is None or (usage.callers and (alone or len(able) < _CORES)):
            usage = _Usage(Worker(self._start_process, self._stop_sharing), is_shared=not alone)
            self._usages.append(usage)
        usage.callers += 1
        usage.worker.retired |= caller.fresh
        if caller.case_id is not None:
            usage.case_ids.add(caller.case_id)
        return usage

    def forget_import_error(self) -> None:
        self._unusable = None

    def _stop_sharing(self) -> None:
        self._one_at_a_time = True

    def release(self, caller: Caller) -> None:
        if usage := caller.usage:
            caller.usage = None
            with self._lock:
                usage.callers -= 1
                self._close_unneeded()

    def _close_unneeded(self) -> None:
        for usage in self._usages:
            usage.worker.retired |= usage.is_shared and self._one_at_a_time
        idle = [usage for usage in self._usages if not usage.callers]
        retired = [usage for usage in idle if usage.worker.retired]
        spare = [usage for usage in idle if not usage.worker.retired][max(_IDLE_WORKERS, _CORES) :]
        for usage in retired + spare:
            self._usages.remove(usage)
            usage.worker.close()
            self._closing = [worker for worker in self._closing if not worker.has_ended] + [usage.worker]

    def _start_process(self, descriptors: Sequence[int]) -> Process:
        """Only the first import holds up the others, so that a module that cannot be imported is tried once."""
        with self._importing:
            if self._unusable:
                raise self._unusable
            template = self._forking if self._forking and self._forking.is_alive else None
            if template is None and not self._imports_each_time:
                template = self._first_template()
        if template is None:
            template = self._import()
        return template.start_worker(descriptors)

    def _first_template(self) -> Template:
        try:
            template = self._import()
        except TrialError as error:
            if error.failure.code == UNUSABLE:
                self._unusable = error
            raise
        self._forking = template if template.forks else None
        self._imports_each_time = not template.forks
        return template

    def _import(self) -> Template:
        template = Template(self._recipe)
        with self._lock:
            self._templates = [each for each in self._templates if each.forks or each.is_alive] + [template]
            if self._closed:
                template.kill()
        template.await_import()
        return template

    def close(self) -> None:
        with self._lock:
            self._closed = True
            workers = self._closing + [usage.worker for usage in self._usages]
            templates, self._closing, self._usages = self._templates, [], []
        for worker in workers:
            worker.close()
        for template in templates:
            if template.is_importing:
                template.kill()
        for worker in workers:
            worker.await_end()
        for template in templates:
            template.close()
