import json
from contextlib import nullcontext
from typing import NamedTuple

import pytest
from typer.testing import CliRunner

from everdict.cli import gating, running
from everdict.cli.commands import app
from tests.reuse.kit import Provider, write_project
from tests.support.mock_model import MockModel


class Gated(NamedTuple):
    code: int
    calls: int
    """These reached the provider."""
    card: dict

    @property
    def reuse(self):
        return self.card["gates"][0]["evidence"].get("reuse")

    @property
    def places(self):
        return {difference["place"]: difference["cases"] for difference in self.reuse["differences"]}


class Project:
    """It runs the command line's own commands, in this process."""

    def __init__(self, folder, model, provider):
        self.folder, self.model, self.provider = folder, model, provider
        self.edit, self.options = "", {}

    def command(self, *words, edit="", flags=(), **options):
        path = write_project(self.folder, self.model, f"{self.edit}\n{edit}", **self.options | options)
        self.model.requests.clear()
        return CliRunner().invoke(app, [*words, path, *flags], catch_exceptions=False)

    def record(self, edit="", flags=(), **options):
        """Its edit and its options also hold for the gates after it."""
        self.edit, self.options = edit, options
        done = self.command("baseline", "record", flags=["--json", *flags])
        assert done.exit_code == 0, done.output
        return Gated(0, len(self.model.requests), json.loads(done.stdout))

    def gate(self, edit="", flags=(), **options):
        options = {"gate": {"reuse": True}} | options
        done = self.command("run", edit=edit, flags=["--baseline", "latest", "--json", *flags], **options)
        return Gated(done.exit_code, len(self.model.requests), json.loads(done.stdout))


@pytest.fixture
def project(api, tmp_path, monkeypatch):
    for module in (gating, running):
        monkeypatch.setattr(module, "open_client", lambda workers=False: nullcontext(api.client))
    provider = Provider()
    with MockModel(provider) as model:
        yield Project(tmp_path, model, provider)
