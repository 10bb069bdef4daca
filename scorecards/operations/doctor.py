"""These checks cover all that this process depends on, and each says what to do about a fault."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import timedelta
from importlib.metadata import version
from typing import Literal, NamedTuple

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.models.functions import Now

from everdict.core.ids import new_id
from everdict.core.text import counted, one_line
from everdict.errors import EverdictError, listed
from everdict.models import Blob
from everdict.schemas.runtimes import RuntimeSpec
from everdict.storage import database
from everdict.workspaces.secrets import secrets_under_other_keys
from runners.runtimes.store import probe
from scorecards.lifecycle.outbox import failing
from scorecards.models import Schedule, Site
from scorecards.models.operations import StuckTrial
from scorecards.operations import backlog, presence

Status = Literal["ok", "warning", "broken"]
Results = Iterator[tuple[Status, str]]

_SHORTEST_KEY = 32
_LEAST_FREE_BYTES = 1 << 30


class Finding(NamedTuple):
    status: Status
    subject: str
    message: str


def examine() -> Iterator[Finding]:
    yield from (first := _run("database", _database))
    if settings.FLEET:
        yield from _run("redis", _broker)
    yield from _run("storage", _storage)
    if all(finding.status != "broken" for finding in first):
        checks = {"uploads": _uploads, "secrets": _secrets, "workers": _workers, "work": _work, "runtimes": _runtimes}
        for subject, check in checks.items():
            yield from _run(subject, check)
    kept = [f"{what} for {counted(days, 'day')}" for what, days in settings.KEEP_DAYS.items() if days]
    yield Finding("ok", "retention", f"Keeps {', '.join(kept)}." if kept else "Nothing is deleted by age.")


def _run(subject: str, check: Callable[[], Results]) -> list[Finding]:
    try:
        return [Finding(status, subject, message) for status, message in check()]
    except Exception as error:
        reason = error.message if isinstance(error, EverdictError) else f"{type(error).__name__}: {error}"
        return [Finding("broken", subject, one_line(reason, 400))]


def _database() -> Results:
    if connection.vendor == "postgresql":
        # The pool would wait out its timeout, and then hide the cause.
        connection.Database.connect(**connection.get_connection_params(), connect_timeout=5).close()  # type: ignore[attr-defined]
    if database.needs_migration():
        if settings.FLEET:
            yield "broken", "It is not up to date. Run `everdict migrate`."
            return
        database.migrate()
    yield "ok", f"{connection.display_name} {'.'.join(map(str, connection.get_database_version()))}, up to date."
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT sum(numbackends), current_setting('max_connections')::int FROM pg_stat_database")
            used, most = cursor.fetchone()
        if used > 0.8 * most:
            yield (
                "warning",
                f"{used} of its {most} connections are in use. Raise max_connections before adding workers.",
            )


def _broker() -> Results:
    import redis

    with closing(redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=5, socket_timeout=5)) as client:
        client.ping()
    yield "ok", "It answers."


def _storage() -> Results:
    key = default_storage.save(f"doctor-{new_id(20)}", ContentFile(b"everdict"))
    with default_storage.open(key) as stored:
        intact = stored.read() == b"everdict"
    default_storage.delete(key)
    where = settings.STORAGE_URL or settings.HOME_DIR
    yield ("ok", f"Wrote, read and deleted in {where}.") if intact else ("broken", f"{where} changed what it stored.")
    if (free := shutil.disk_usage(settings.HOME_DIR).free) < _LEAST_FREE_BYTES:
        yield "warning", f"Only {free >> 20:,} MiB are free in {settings.HOME_DIR}."


def _uploads() -> Results:
    newest = Blob.objects.order_by("-pk")[:5]
    if not all(default_storage.exists(blob.object_key) for blob in newest):
        yield (
            "broken",
            "Recent uploads are not in this storage. Every process must share one, restored with the database.",
        )


def _secrets() -> Results:
    if lost := secrets_under_other_keys(with_fallback=True):
        names = listed(f"{secret.workspace_id}/{secret.name}" for secret in lost)
        yield "broken", f"This key cannot read {names}. Give the earlier one as EVERDICT_SECRET_KEY_FALLBACK."
    elif behind := secrets_under_other_keys(with_fallback=False):
        yield (
            "warning",
            f"The fallback key is needed for {counted(len(behind), 'secret')}. Run `everdict rotate-secrets`.",
        )
    else:
        yield "ok", "All are under EVERDICT_SECRET_KEY."
    if len(settings.SECRET_KEY) < _SHORTEST_KEY:
        yield "warning", f"EVERDICT_SECRET_KEY has under {_SHORTEST_KEY} characters. Rotate to a long random one."


def _workers() -> Results:
    if not settings.FLEET:
        return
    for queue in backlog.queues(backlog.unfinished()):
        if queue.workers:
            yield "ok", f"{queue.name}: {counted(queue.workers, 'worker')}, {counted(queue.threads or 0, 'thread')}."
        else:
            status: Status = "broken" if queue.waiting or queue.name == "control" else "warning"
            waiting = f", and {queue.waiting:,} waiting" if queue.waiting else ""
            yield status, f"{queue.name}: no worker{waiting}. Start `everdict worker`."
    age = backlog.seconds_since_tick()
    if age is None or age > presence.SILENT_SEC:
        yield "broken", "No tick has come, so nothing recovers or fires. That takes beat and a control worker."
    else:
        yield "ok", f"beat: its last tick came {age:.0f} s ago."
    others = presence.workers().filter(presence.HEARD).exclude(version=version("everdict"))
    if releases := set(others.values_list("version", flat=True)):
        yield "warning", f"Some run everdict {listed(releases)}, and this is {version('everdict')}."


def _work() -> Results:
    troubles = {
        "Stuck trials": StuckTrial.objects.all(),
        "Outbox entries that keep failing": failing(backlog.owed()),
        "Schedules that were disabled by an error": Schedule.objects.exclude(disabled_reason=""),
        "Schedules that are late, as when no server runs": Schedule.objects.late(),
    }
    found = {what: count for what, rows in troubles.items() if (count := rows.count())}
    yield from (("warning", f"{what}: {count:,}. The admin lists them.") for what, count in found.items())
    if not found:
        yield "ok", "Nothing is stuck, late or failing."


def _runtimes() -> Results:
    """Probes only where trials have lately run, since another process may be the one that is meant to reach it."""
    for site in Site.objects.filter(used_at__gt=Now() - timedelta(days=30)):
        reply = probe(RuntimeSpec.model_validate_json(site.spec))
        yield ("ok", reply.message.partition(". To try")[0] + ".") if reply.ok else ("warning", reply.message)
    if settings.FLEET and settings.ALLOW_LOCAL_RUNTIME:
        yield "warning", "The local runtime is allowed: whoever may submit can read every workspace's data."
    if not shutil.which("git"):
        yield "warning", "git is not installed, so cases with a repository cannot run here."
