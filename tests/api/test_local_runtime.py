"""Whether `everdict serve` lets its users run commands as its own user."""

import pytest
import uvicorn

from everdict.errors import Forbidden
from everdict.pages.sessions import one_time_link
from everdict.workspaces.members import ensure_workspace
from everdict.workspaces.outbound_policy import configured_policy
from scorecards.commands import serve
from tests.support.evals import an_eval


@pytest.fixture
def start_server(idle_api, settings, monkeypatch):
    """Runs the command up to the point where it would take requests."""
    monkeypatch.setattr(uvicorn.Server, "run", lambda _, listeners: listeners[0].close())
    monkeypatch.setattr(serve, "workers_in_process", serve.nullcontext)
    # The command changes these, and this way they are put back afterwards.
    settings.ALLOW_LOCAL_RUNTIME, settings.LOCAL_RUNTIME_NEEDS_ONE_WORKSPACE = True, False
    return lambda: serve.serve("127.0.0.1", port=0)


def test_a_second_workspace_turns_it_off_while_the_server_runs(start_server, idle_api, client):
    start_server()
    client.get(one_time_link("127.0.0.1", 80))
    assert idle_api.post("/scorecards/plan", an_eval())["cases"] == 2
    ensure_workspace("other")
    with pytest.raises(Forbidden, match="several workspaces"):
        idle_api.post("/scorecards", an_eval())
    assert not configured_policy().private


def test_a_public_address_turns_it_off(start_server, idle_api, settings):
    settings.PUBLIC_URL = "https://everdict.example"
    start_server()
    with pytest.raises(Forbidden, match="EVERDICT_ALLOW_LOCAL_RUNTIME"):
        idle_api.post("/scorecards", an_eval())


def test_the_operators_own_choice_holds(start_server, idle_api, settings):
    settings.PUBLIC_URL, settings.LOCAL_RUNTIME_CHOICE = "https://everdict.example", True
    ensure_workspace("other")
    start_server()
    assert idle_api.post("/scorecards/plan", an_eval())["cases"] == 2
