"""A release's stored data as an archive: the project folder, a dump of its database, and what the release read."""

import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import psycopg

from tests.support import services

DATABASE_FILE = ".everdict/everdict.sqlite3"
_READ = """
import json, sys
from everdict.client import connect
with connect(workers=False) as client:
    print(json.dumps({path: client.request("GET", path) for path in sys.argv[1:]}))
"""


def archive_of(version, database):
    return Path(__file__).with_name(f"{version}-{database}.tar.xz")


def read(shell, paths, python=sys.executable):
    """Returns the reply to a GET of each path."""
    done = subprocess.run([python, "-c", _READ, *paths], cwd=shell.folder, env=shell.env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def pack(shell, archive):
    url = shell.env.get("EVERDICT_DATABASE_URL")
    if url:
        command = [services.program("pg_dump"), "--inserts", "--no-owner", "--no-privileges", url]
        lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
        # A line that starts with a backslash is a command of psql, which the server does not know.
        shell.write("database.sql", "\n".join(line for line in lines if not line.startswith("\\")))
    else:
        with closing(sqlite3.connect(shell.folder / DATABASE_FILE)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(shell.folder, ".", filter=_without_owner)


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def unpack(archive, shell):
    shutil.unpack_archive(archive, shell.folder)
    url = shell.env.get("EVERDICT_DATABASE_URL")
    if url:
        with psycopg.connect(url) as database:
            database.execute((shell.folder / "database.sql").read_text())
