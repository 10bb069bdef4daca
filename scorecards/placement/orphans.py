"""This module removes this installation's containers and Jobs that no run owns any more."""

import logging
import threading
import time
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple

from django.conf import settings
from django.db import connection
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from everdict.core import limits
from everdict.core.ids import age_sec
from everdict.core.text import one_line
from everdict.errors import EverdictError, listed
from everdict.models import Entry
from everdict.models.installation import installation_id
from everdict.schemas.runtimes import RuntimeSpec
from everdict.schemas.scorecards import UNSETTLED
from runners.failures import TrialError
from runners.runtimes import store
from runners.runtimes.base import Runtime
from runners.runtimes.catalog import runtime_named
from scorecards.models import Judgment, Run, Scorecard, Site, Trial
from scorecards.queue import owners

logger = logging.getLogger(__name__)

_FORGOTTEN_AFTER = timedelta(days=30)
_RUN_ID_CHARS = 32
_SCORECARD_ID_CHARS = 20

_sweeping = threading.Lock()
_used_here: set[str] = set()
_with_services: set[str] = set()
_next_sweep = 0.0

_FIRST_WAIT_SEC = 15.0
_LONGEST_WAIT_SEC = 3600.0


def remember(spec: RuntimeSpec | None, *, services: bool = False) -> None:
    """Call it before any sandbox is made on that runtime."""
    if spec:
        _used_here.add(site := spec.site.to_json())
        if services:
            _with_services.add(site)
        Site.objects.update_or_create(spec=site, defaults={"used_at": timezone.now()})


def sweep() -> None:
    """This is cheap to call often. An embedded command looks only where it has been, since an SDK is slow to load."""
    global _next_sweep
    if time.monotonic() < _next_sweep or not _sweeping.acquire(blocking=False):
        return
    try:
        recent = Site.objects.filter(used_at__gt=Now() - _FORGOTTEN_AFTER).values_list("spec", flat=True)
        for site in filter(is_worth_trying, list(_used_here if owners.current() else recent)):
            clear(RuntimeSpec.model_validate_json(site))
            _next_sweep = time.monotonic() + settings.LEASE_SEC / 2
    finally:
        _sweeping.release()


def sweep_in_background() -> None:
    """This is for a worker that the reconciler never runs on, since it may have a Docker engine of its own."""

    def work() -> None:
        try:
            sweep()
        except Exception:
            logger.exception("Cannot look for orphaned sandboxes.")
        finally:
            connection.close()

    threading.Thread(target=work, name="orphans", daemon=True).start()


def clear_after(card: Scorecard) -> None:
    """This is for an embedded scorecard, which leaves no reconciler behind."""
    hosts = [host.spec for row in card.scoring.all() for host in row.panel.hosts.values()]
    hosts += [member.spec for member in card.orchestration.pool or () if member.spec.kind != "local"]
    for spec in {spec.site.to_json(): spec for spec in (card.orchestration.runtime_spec, *hosts) if spec}.values():
        clear(spec)


def clear_at_exit() -> None:
    """This is for an embedded command that was stopped, whose services no trial removes."""
    for site in list(_with_services):
        clear(RuntimeSpec.model_validate_json(site))
    _with_services.clear()


def clear(spec: RuntimeSpec) -> None:
    site = spec.site.to_json()
    try:
        runtime = _runtime(site, installation_id())
        # Listed first: a run is stored before its sandbox is made, so none that is found here can seem ownerless.
        orphans = _orphans(runtime.sandbox_ids())
    except (TrialError, EverdictError) as error:
        note_unreachable(site, error)
        return
    note_reached(site)
    for sandbox_id in orphans:
        try:
            runtime.remove(sandbox_id)
        except TrialError as error:
            logger.info("Cannot remove the sandbox %s yet: %s", sandbox_id, error)


@lru_cache(maxsize=64)
def _runtime(site: str, installation: str) -> Runtime:
    """The runtime is kept, since loading a kubeconfig may run a cloud's login program."""
    spec = RuntimeSpec.model_validate_json(site)
    return runtime_named(spec.kind, spec)


def _orphans(sandbox_ids: list[str]) -> list[str]:
    runs = Run.objects.filter(pk__in={sandbox_id[:_RUN_ID_CHARS] for sandbox_id in sandbox_ids})
    owning = runs.filter(
        # On a pause, a living worker removes its own, and would take their loss for a failure.
        Q(scorecard__paused=False) | Q(trial__state=Trial.LEASED),
        status="running",
        scorecard__status__in=UNSETTLED,
        trial__state__in=Trial.OPEN,
        trial__due_at__gt=Now() - timedelta(seconds=limits.ADOPTION_SEC),
    )
    known, owners = set(runs.values_list("pk", flat=True)), set(owning.values_list("pk", flat=True))
    judging = Judgment.objects.filter(
        state=Judgment.LEASED, scorecard__in=Scorecard.objects.filter(Scorecard.UNFINISHED)
    )
    owners |= set(filter(None, judging.values_list("lease", flat=True)))

    served = _running_scorecards({_scorecard_of(sandbox_id) for sandbox_id in sandbox_ids})

    def is_orphan(sandbox_id: str) -> bool:
        if scorecard_id := _scorecard_of(sandbox_id):
            return scorecard_id not in served
        owner = sandbox_id[:_RUN_ID_CHARS]
        # A suffix marks the sandbox of a grader or a judge, so it did have an owner.
        had_owner = owner in known or owner != sandbox_id
        return owner not in owners and (had_owner or age_sec(owner) > limits.SPARE_SANDBOX_SEC)

    return list(filter(is_orphan, sandbox_ids))


def _scorecard_of(sandbox_id: str) -> str:
    """An agent's services belong to their scorecard, and not to a run. Any other sandbox gives ""."""
    owner = sandbox_id.partition("-")[0]
    return owner if len(owner) == _SCORECARD_ID_CHARS else ""


def _running_scorecards(ids: set[str]) -> set[str]:
    """A resume starts its services afresh, so those of an interrupted scorecard are not kept."""
    cards = Scorecard.objects.filter(Scorecard.RUNNING, pk__in=ids - {""}, paused=False)
    return {pk for pk, owner_process in cards.values_list("pk", "owner_process") if owners.is_alive(owner_process)}


class _Outage(NamedTuple):
    wait_sec: float
    next_try: float


_outages: dict[str, _Outage] = {}


def is_worth_trying(site: str) -> bool:
    outage = _outages.get(site)
    return outage is None or time.monotonic() >= outage.next_try


def note_reached(site: str) -> None:
    _outages.pop(site, None)


def note_unreachable(site: str, error: Exception) -> None:
    """Says so once for each outage, tries less and less often, and gives up on a runtime that was deleted."""
    spec, earlier = RuntimeSpec.model_validate_json(site), _outages.get(site)
    wait_sec = min(2 * earlier.wait_sec, _LONGEST_WAIT_SEC) if earlier else _FIRST_WAIT_SEC
    _outages[site] = _Outage(wait_sec, time.monotonic() + wait_sec)

    runtimes = _runtimes_at(spec)
    name, cause = _in_words(spec, runtimes), one_line(str(error), 300)
    # The built-in runtimes use the default engine and cluster, which therefore cannot be deleted.
    is_built_in = not (spec.context or spec.namespace or spec.config)
    if runtimes and all(runtime.deleted_at for runtime in runtimes) and not is_built_in:
        if Site.objects.filter(spec=site).delete()[0]:
            logger.warning("%s was deleted and cannot be reached, so it is no longer cleaned up. %s", name, cause)
    elif earlier is None:
        logger.warning("%s cannot be reached, so sandboxes left there cannot be removed yet. %s", name, cause)


def _runtimes_at(site: RuntimeSpec) -> list[Entry]:
    registered = Entry.objects.filter(kind=store.KIND)
    return [entry for entry in registered if RuntimeSpec.model_validate_json(entry.document).site == site]


def _in_words(site: RuntimeSpec, runtimes: list[Entry]) -> str:
    names = listed(sorted({runtime.name for runtime in runtimes})) if runtimes else site.kind
    settings = {"context": site.context, "namespace": site.namespace}
    where = ", ".join(f"{name} {value}" for name, value in settings.items() if value)
    return f"The runtime {names} ({where})" if where else f"The runtime {names}"
