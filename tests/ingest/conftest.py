import os
from pathlib import Path

import pytest

from everdict.workspaces.members import ensure_workspace


@pytest.fixture
def team(db):
    return ensure_workspace("team").slug


@pytest.fixture
def waits(monkeypatch):
    """The pauses that were asked for, none of which is taken."""
    taken = []
    monkeypatch.setattr("ingest.connection.sleep", taken.append)
    monkeypatch.setattr("ingest.sources.base.sleep", taken.append)
    return taken


@pytest.fixture(scope="session")
def installed():
    """Finds a program of a real platform."""

    def find(environment, program):
        if not (folder := os.environ.get("EVERDICT_TEST_PLATFORMS")):
            pytest.skip("EVERDICT_TEST_PLATFORMS does not name a folder of real platforms")
        if not (path := Path(folder, environment, "bin", program)).exists():
            pytest.fail(f"{path} is missing; CONTRIBUTING.md says how to install it")
        return str(path)

    return find
