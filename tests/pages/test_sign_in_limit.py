from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from everdict.models import Membership
from everdict.workspaces.members import ensure_workspace


class Door:
    """A sign-in page, on a clock that moves only when a test moves it."""

    def __init__(self, path):
        self.path, self.now = path, timezone.now()

    def try_password(self, password, *, name="owner", address="192.0.2.1", browser=None):
        reply = (browser or Client()).post(self.path, {"username": name, "password": password}, REMOTE_ADDR=address)
        if reply.status_code == 302:
            return "in"
        return "wait" if b"Too many wrong passwords" in reply.content else "wrong"


@pytest.fixture
def door(db, monkeypatch, request):
    for name in ("owner", "guesser"):
        user = User.objects.create_user(name, password="right", is_staff=True)
        Membership.objects.create(user=user, workspace=ensure_workspace("team"), role="viewer")
    door = Door(getattr(request, "param", "/dashboard/login"))
    monkeypatch.setattr(timezone, "now", lambda: door.now)
    return door


@pytest.mark.parametrize("door", ["/dashboard/login", "/admin/login/"], indirect=True)
def test_a_guesser_waits_and_the_owner_does_not(door):
    known, guessers = Client(), Client()
    door.try_password("right", browser=known)
    door.try_password("right", name="guesser", browser=guessers)
    assert [door.try_password("guess", browser=guessers) for _ in range(11)] == ["wrong"] * 10 + ["wait"]
    assert door.try_password("right", browser=known) == "in"
    assert door.try_password("right", address="192.0.2.2") == "in"
    assert door.try_password("right", browser=guessers) == "wait"


def test_ten_wrong_passwords_hold_up_the_same_address_for_one_second(door):
    for _ in range(10):
        door.try_password("guess")
    door.now += timedelta(seconds=1)
    assert door.try_password("right") == "in"


def test_guessing_stays_slow(door):
    checked = 0
    for _ in range(90):
        checked += door.try_password("guess", name="nobody") == "wrong"
        door.now += timedelta(seconds=10)
    assert checked <= 30


def test_many_addresses_share_one_limit_which_a_known_browser_is_outside(door):
    known = Client()
    door.try_password("right", browser=known)
    assert [door.try_password("guess", address=f"192.0.2.{n}") for n in range(51)] == ["wrong"] * 50 + ["wait"]
    assert door.try_password("right", browser=known) == "in"
