from datetime import timedelta

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.db.models import F

from everdict.models import Membership
from everdict.workspaces.members import ensure_workspace


@pytest.mark.parametrize("door", ["/dashboard/login", "/admin/login/"])
def test_guessing_a_password_is_limited(db, client, door):
    def sign_in(name, password):
        return client.post(door, {"username": name, "password": password})

    for name in ("first", "second"):
        user = User.objects.create_user(name, password="right", is_staff=True)
        Membership.objects.create(user=user, workspace=ensure_workspace("team"), role="viewer")
    for _ in range(2):
        assert {sign_in("first", "wrong").status_code for _ in range(9)} == {200}
        assert sign_in("first", "right").status_code == 302
    for name in ("first", "nobody"):
        assert not any(b"Too many" in sign_in(name, "wrong").content for _ in range(10))
        assert b"Too many wrong passwords" in sign_in(name, "right").content
    assert sign_in("second", "right").status_code == 302
    apps.get_model("everdict.SignInAttempt").objects.update(at=F("at") - timedelta(minutes=16))
    assert sign_in("first", "right").status_code == 302
