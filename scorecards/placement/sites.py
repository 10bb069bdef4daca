"""This module decides what to do about an engine or a cluster that the search for orphans cannot reach."""

import logging
import time
from typing import NamedTuple

from everdict.core.text import one_line
from everdict.errors import listed
from everdict.models import Entry
from everdict.schemas.runtimes import RuntimeSpec
from runners.runtimes import store
from scorecards.models import Site

logger = logging.getLogger(__name__)

_FIRST_WAIT_SEC = 15.0
_LONGEST_WAIT_SEC = 3600.0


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
