"""This module computes when a cron expression is due. Changes of the clock are treated as Debian's cron treats them."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from everdict.errors import BadRequest, suggest

_zones = cache(available_timezones)


def times_after(cron: str, zone: str, moment: datetime) -> Iterator[datetime]:
    # From within an hour that is repeated, the library's first answers can lie in the past.
    times = (time.astimezone(UTC) for time in CronSim(cron, moment.astimezone(ZoneInfo(zone))))
    return (time for time in times if time > moment)


def last_due(cron: str, zone: str, first: datetime, now: datetime) -> datetime:
    """Returns the latest time from `first` to `now`. It looks back in steps, since an outage may have been long."""
    reach = timedelta(minutes=1)
    while True:
        latest = first
        for time in times_after(cron, zone, max(first, now - reach)):
            if time > now:
                break
            latest = time
        if latest > first or now - reach <= first:
            return latest
        reach *= 16


def require_valid(cron: str, zone: str) -> None:
    if zone not in _zones() - {"localtime"}:
        raise BadRequest(f"timezone: there is no {zone!r}. {suggest(zone, sorted(_zones()))}")
    if len(cron.split()) != 5:
        raise BadRequest("cron: give five fields: the minute, the hour, the day, the month and the day of the week.")
    try:
        next(times_after(cron, zone, datetime.now(UTC)))
    except (CronSimError, ValueError) as error:
        raise BadRequest(f"cron: {str(error).lower()} in {cron!r}.") from None
    except StopIteration:
        raise BadRequest(f"cron: {cron!r} is never due.") from None
