import os
import shutil
import signal
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from everdict.core.process import settle_memory
from scorecards.workers.embedded import workers_in_process
from tests.support import services, testbed
from tests.support.api import Api
from tests.support.flushing import flush_cheaply
from tests.support.processes import Shell, fleet_in, set_up_team

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis_settings.load_profile("seeded")

# A suite that was started in the background ignores SIGINT, and every process that it starts would too.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "installed" in item.fixturenames:
            item.add_marker("platforms")
        if "fleet" in item.fixturenames or item.name.endswith("[fleet]"):
            item.add_marker("fleet")
        if "django_db_setup" in item.fixturenames or item.get_closest_marker("django_db"):
            item.add_marker("database")


def pytest_collection_finish():
    settle_memory()


def require(*programs):
    for name in programs:
        if not services.program(name):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


@pytest.fixture
def needs():
    return require


@pytest.fixture(scope="session")
def real_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public datasets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def engines():
    """Points Docker and Kubernetes at the testbed, and never at the developer's own."""
    variables = testbed.environment()
    if variables is None:
        reason = "Docker and Kubernetes are not up: run ../shared/testbed/testbed k8s up"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(autouse=True)
def _engines_if_marked(request):
    if request.node.get_closest_marker("containers"):
        request.getfixturevalue("engines")


@pytest.fixture(scope="session")
def create_database():
    require("initdb", "postgres")
    with services.postgres_server() as create:
        yield create


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if services.ON_POSTGRES:
        request.getfixturevalue("create_database")


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup):
    with pytest.MonkeyPatch.context() as patch:
        flush_cheaply(patch)
        yield


@pytest.fixture
def idle_api(transactional_db):
    """No worker runs, so a submitted scorecard stays queued."""
    return Api()


@pytest.fixture
def api(idle_api):
    with workers_in_process():
        yield idle_api


def _embedded_shell(request, folder, database_like=None):
    if not services.ON_POSTGRES:
        return Shell(folder)
    return Shell(folder, EVERDICT_DATABASE_URL=request.getfixturevalue("create_database")(database_like))


@pytest.fixture
def new_shell(request, tmp_path):
    """The embedded CLI, where it has never run."""
    with closing(_embedded_shell(request, tmp_path / "project")) as shell:
        yield shell


@pytest.fixture(scope="session")
def migrated(request, tmp_path_factory):
    """Migrating takes longer than most commands do, so tests start from copies of this shell's data."""
    shell = _embedded_shell(request, tmp_path_factory.mktemp("migrated"))
    shell.run("migrate")
    return shell


@pytest.fixture
def shell(request, tmp_path, migrated):
    """The embedded CLI."""
    shutil.copytree(migrated.folder, tmp_path / "project")
    with closing(_embedded_shell(request, tmp_path / "project", migrated.env.get("EVERDICT_DATABASE_URL"))) as shell:
        yield shell


@pytest.fixture(scope="session")
def start_fleet(create_database, tmp_path_factory):
    """Each fleet gets a copy of one database, which has been migrated and has a key."""
    require("redis-server")
    original = create_database()
    key = set_up_team(Shell(tmp_path_factory.mktemp("operator"), EVERDICT_DATABASE_URL=original))
    return lambda folder: fleet_in(folder, create_database(like=original), key=key, LEASE_SEC="3")


@pytest.fixture
def fleet(start_fleet, tmp_path):
    with start_fleet(tmp_path) as fleet:
        yield fleet
