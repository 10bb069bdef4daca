from everdict.api.operations import Routes
from everdict.schemas.base import Page, PageQuery
from everdict.schemas.schedules import FireRecord, ScheduleChange, ScheduleRecord, ScheduleSpec
from everdict.storage.paging import page_of
from everdict.workspaces.access import Caller
from scorecards.schedules import firing, store
from scorecards.schedules.store import find_schedule, fire_record, schedule_record

routes = Routes()
READ, WRITE = "schedules:read", "schedules:write"


@routes.add("POST", "/schedules", needs=WRITE, status=201)
def create_schedule(caller: Caller, body: ScheduleSpec) -> ScheduleRecord:
    """Run an eval, or score a rolling window of traces, by the clock. It runs as you."""
    return schedule_record(store.create_schedule(caller, body))


@routes.add("GET", "/schedules", needs=READ)
def list_schedules(caller: Caller, query: PageQuery) -> Page[ScheduleRecord]:
    """The workspace's schedules, newest first."""
    return page_of(
        store.schedules_of(caller),
        query,
        schedule_record,
        newest_first=True,
        weight=lambda row: len(row.spec.to_json()),
    )


@routes.add("GET", "/schedules/{id}", needs=READ)
def get_schedule(caller: Caller, id: str) -> ScheduleRecord:
    """A schedule, with its last fire and its next times."""
    return schedule_record(find_schedule(caller, id))


@routes.add("PATCH", "/schedules/{id}", needs=WRITE)
def update_schedule(caller: Caller, id: str, body: ScheduleChange) -> ScheduleRecord:
    """Change a schedule. Any member can pause one; all else is for its owner or an admin."""
    return schedule_record(store.change_schedule(caller, find_schedule(caller, id), body))


@routes.add("DELETE", "/schedules/{id}", needs=WRITE, status=204)
def delete_schedule(caller: Caller, id: str) -> None:
    """Delete a schedule. Its scorecards stay."""
    store.delete_schedule(caller, find_schedule(caller, id))


@routes.add("POST", "/schedules/{id}/fire", needs=WRITE, status=202)
def fire_schedule(caller: Caller, id: str) -> FireRecord:
    """Fire a schedule now, under its overlap policy. For its owner or an admin."""
    schedule = find_schedule(caller, id)
    store.require_owner(caller, schedule)
    return fire_record(firing.fire_now(schedule.id))


@routes.add("GET", "/schedules/{id}/fires", needs=READ)
def list_schedule_fires(caller: Caller, id: str, query: PageQuery) -> Page[FireRecord]:
    """Each time that a schedule came due and what came of it, newest first."""
    return page_of(find_schedule(caller, id).fires.defer("spec"), query, fire_record, newest_first=True)
