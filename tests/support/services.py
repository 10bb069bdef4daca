"""Real PostgreSQL and Redis servers, private to one test process."""

import atexit
import contextlib
import glob
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

ON_POSTGRES = os.environ.get("EVERDICT_TEST_DATABASE") == "postgres"
SCRATCH = Path(tempfile.mkdtemp(prefix="everdict-test-", dir="/tmp"))
SCRATCH.chmod(0o755)
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)


def program(name):
    return shutil.which(name) or max(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"), default=None)


def until(condition, timeout=30, every=0.02):
    """The first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(every)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def database_url(name, server="postgres"):
    return f"postgres://everdict@/{name}?host={SCRATCH}/{server}"


class Server:
    def __init__(self, command, ready, stop=signal.SIGTERM, **options):
        self._command, self._ready, self._stop, self._options = command, ready, stop, options

    def __enter__(self):
        self._process = subprocess.Popen(
            self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **self._options
        )
        try:
            until(self._ready)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self._process.send_signal(self._stop)
        self._process.wait()

    def restart(self, down_sec):
        self.__exit__()
        time.sleep(down_sec)
        self.__enter__()


def postgres(name="postgres", *, durable=False):
    """It is stopped as if it had crashed."""
    import psycopg

    folder = SCRATCH / name
    folder.mkdir()
    # PostgreSQL refuses to run as root.
    owner = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
    if owner:
        os.chown(folder, pwd.getpwnam("nobody").pw_uid, -1)
    initdb = [program("initdb"), "-D", folder, "-U", "everdict", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
    subprocess.run(initdb, check=True, capture_output=True, **owner)

    def ready():
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(database_url("postgres", name)):
            return True

    command = [program("postgres"), "-D", folder, "-k", folder, "-c", "listen_addresses=", "-c", f"fsync={durable}"]
    return Server(command, ready, stop=signal.SIGQUIT, **owner)


@contextlib.contextmanager
def postgres_server(*, durable=False):
    """Yields a function that makes a database, empty or copied from the one at a URL, and returns its URL."""
    import psycopg

    def create_database(like=None):
        name = f"db_{time.time_ns()}"
        template = psycopg.conninfo.conninfo_to_dict(like)["dbname"] if like else "template1"
        with psycopg.connect(database_url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return database_url(name)

    with postgres(durable=durable):
        yield create_database


def redis(port):
    command = [program("redis-server"), "--port", str(port), "--bind", "127.0.0.1", "--save", "", "--dir", SCRATCH]
    return Server(command, lambda: listening(port))


@contextlib.contextmanager
def redis_server(port):
    with redis(port):
        yield f"redis://127.0.0.1:{port}/0"
