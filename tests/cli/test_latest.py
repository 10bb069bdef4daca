from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from everdict.cli.commands import app
from everdict.errors import BadRequest, NotFound
from tests.support.evals import an_eval


@pytest.fixture
def everdict(api, monkeypatch):
    """The commands, against this process's application."""
    for module in ("everdict.cli.commands.options", "everdict.cli.viewing"):
        monkeypatch.setattr(f"{module}.open_client", lambda: nullcontext(api.client))
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_latest_is_the_newest_scorecard(api, everdict, monkeypatch):
    with pytest.raises(NotFound, match="no scorecard yet"):
        everdict("show", "latest")
    older, newer = (api.run(an_eval())["id"] for _ in range(2))
    monkeypatch.setenv("EVERDICT_URL", "http://test")
    shown = everdict("show", "latest")
    assert f"Scorecard {newer}" in shown.stdout
    assert newer in shown.stderr
    assert f"Scorecard {older}" in everdict("show", older).stdout


@pytest.mark.parametrize("line", ["gate latest latest", "cancel latest", "baseline set latest", "retry latest"])
def test_on_a_server_nothing_is_decided_or_changed_by_it(line, monkeypatch):
    monkeypatch.setenv("EVERDICT_URL", "http://test")
    with pytest.raises(BadRequest, match="someone else's"):
        CliRunner().invoke(app, line.split(), catch_exceptions=False)
