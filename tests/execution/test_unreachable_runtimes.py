"""The search for orphaned sandboxes, against a cluster whose port is closed."""

import socket

import pytest

from everdict.schemas.runtimes import RuntimeSpec
from scorecards.models import Site
from scorecards.placement import orphans

KUBECONFIG = """
current-context: gone
contexts: [{name: gone, context: {cluster: gone, user: gone}}]
clusters: [{name: gone, cluster: {server: "http://127.0.0.1:%d"}}]
users: [{name: gone, user: {token: made-up}}]
"""


@pytest.fixture
def sweep(idle_api, monkeypatch, tmp_path):
    """Runs the search as a server does, a day after the last time."""
    monkeypatch.setattr(orphans, "_outages", {})
    monkeypatch.setattr(orphans, "_used_here", set())
    monkeypatch.setattr(orphans.owners, "current", lambda: "")
    monkeypatch.setattr(orphans, "is_worth_trying", lambda site: True)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    idle_api.post("/runtimes", {"id": "staging", "version": "1", "kind": "k8s", "context": "gone"})
    orphans.remember(RuntimeSpec(kind="k8s", context="gone"))

    def sweep():
        monkeypatch.setattr(orphans, "_next_sweep", 0)
        orphans.sweep()

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (tmp_path / "config").write_text(KUBECONFIG % closed.getsockname()[1])
        yield sweep


def test_an_outage_is_one_line_that_names_the_runtime(sweep, caplog):
    for _ in range(3):
        sweep()
    [line] = caplog.messages
    assert line.startswith("The runtime staging (context gone) cannot be reached")


def test_a_deleted_runtime_that_cannot_be_reached_is_forgotten(sweep, idle_api):
    sweep()
    assert Site.objects.exists()
    idle_api.client.request("DELETE", "/runtimes/staging/versions/1")
    sweep()
    assert not Site.objects.exists()
