import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from everdict.cli.exits import Exit
from everdict.cli.process import open_client
from everdict.client.eval_file import load_eval, read_document
from everdict.core.terminal import Span, say, say_json, say_table, warn
from everdict.errors import BadRequest
from everdict.schemas.base import parse
from everdict.schemas.schedules import FireRecord, ScheduleRecord, ScheduleSpec


def _path(schedule_id: str) -> str:
    return f"/schedules/{quote(schedule_id, safe='')}"


def _load(file: Path) -> tuple[ScheduleSpec, dict[str, Path]]:
    document, uploads = read_document(file), {}
    if isinstance(document, dict):
        document.setdefault("name", file.stem)
        if isinstance(template := document.get("runTemplate"), str):
            loaded = load_eval(file.parent / template)
            document["runTemplate"], uploads = loaded.body, loaded.files
            # An eval that CI gates can be watched as it is.
            if loaded.body.gate and isinstance(document.get("watch"), dict):
                document["watch"], loaded.body.gate = dict(loaded.body.gate) | document["watch"], None
    return parse(ScheduleSpec, document, str(file)), uploads


def create(file: Path, replace: str | None, as_json: bool) -> None:
    spec, uploads = _load(file)
    with open_client() as client:
        client.upload(uploads)
        if replace:
            change = {"watch": None} | json.loads(spec.to_json())
            if "enabled" not in spec.model_fields_set:
                del change["enabled"]
            made = client.request("PATCH", _path(replace), change)
        else:
            made = client.request("POST", "/schedules", spec)
    _show([made], as_json and made)
    if not os.environ.get("EVERDICT_URL"):
        warn("It fires only while `everdict serve` runs on this data.")


def show_all(as_json: bool) -> None:
    with open_client() as client:
        items = list(client.items("/schedules"))
    _show(items, as_json and {"items": items})


def set_enabled(schedule_id: str, enabled: bool) -> None:
    with open_client() as client:
        _show([client.request("PATCH", _path(schedule_id), {"enabled": enabled})], None)


def delete(schedule_id: str) -> None:
    with open_client() as client:
        client.request("DELETE", _path(schedule_id))
    say(f"Deleted the schedule {schedule_id}.")


def fire(schedule_id: str, as_json: bool) -> None:
    if not os.environ.get("EVERDICT_URL"):
        raise BadRequest("A fire needs a server to run it. Start `everdict serve`, and set EVERDICT_URL.")
    with open_client() as client:
        fired = FireRecord.model_validate(client.request("POST", f"{_path(schedule_id)}/fire"))
    say(fired.to_json() if as_json else fired.scorecard_id or f"{fired.status}. {fired.message or ''}")
    if fired.status == "failed":
        raise SystemExit(Exit.COULD_NOT_TELL)


def _show(items: list[dict[str, Any]], document: object) -> None:
    if document:
        say_json(json.dumps(document))
        return
    rows: list[list[Span]] = [[(heading, "dim") for heading in ("id", "name", "cron", "last", "next")]]
    for schedule in map(ScheduleRecord.model_validate, items):
        coming = f"disabled: {schedule.disabled_reason}" if schedule.disabled_reason else "paused"
        if schedule.next_fire_times:
            coming = f"{schedule.next_fire_times[0].astimezone(ZoneInfo(schedule.timezone)):%a %Y-%m-%d %H:%M %Z}"
        last = f"gate: {schedule.last_decision}" if schedule.last_decision else schedule.last_status or "-"
        rows.append([schedule.id, schedule.name, schedule.cron, last, coming])
    if items:
        say_table(rows)
    else:
        say("There are no schedules.")
