import html
import re

import pytest
from django.contrib.auth.models import User
from django.test import Client
from playwright.sync_api import expect

from everdict.workspaces.members import ensure_workspace, set_role
from tests.conftest import require
from tests.support.browser import Served, chromium, watched
from tests.support.processes import Shell

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


class Member:
    """A signed-in user, without a browser."""

    def __init__(self, workspace="team", role="admin"):
        self.workspace, self.name = workspace, f"{role}-of-{workspace}"
        user = User.objects.get_or_create(username=self.name)[0]
        set_role(workspace=ensure_workspace(workspace).slug, username=self.name, role=role)
        self.http = Client()
        self.http.force_login(user)

    def get(self, path):
        return self.http.get(f"/dashboard/{path}")

    def post(self, path, **fields):
        return self.http.post(f"/dashboard/{path}", {"workspace": self.workspace} | fields)

    def html(self, path):
        reply = self.get(path)
        assert reply.status_code == 200, (path, reply.status_code)
        return reply.getvalue().decode()

    def text(self, path):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.html(path).partition("<main")[2])).split())

    def started(self, path, **fields):
        """The id at the end of the address that a form leads to."""
        reply = self.post(path, **fields)
        assert reply.status_code == 302, reply.context["error"].message
        return reply.url.rpartition("/")[2]


@pytest.fixture
def member(transactional_db):
    return Member


@pytest.fixture
def admin(member):
    return member()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    require("chromium")
    shell = Shell(tmp_path_factory.mktemp("served"), EVERDICT_OUTBOUND_ALLOW="127.0.0.1")
    try:
        yield Served(shell)
    finally:
        shell.close()


@pytest.fixture(scope="module")
def owner(served):
    with chromium() as browser:
        context = browser.new_context(base_url=served.url)
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.goto(served.link)
        expect(page.get_by_role("heading", name="No scorecards yet")).to_be_visible()
        yield page


@pytest.fixture
def page(owner):
    complaints = watched(owner)
    owner.set_viewport_size({"width": 1366, "height": 900})
    yield owner
    assert complaints == []
