"""A session belongs to a user with a password, or to whoever started the server and opened its one-time link."""

from datetime import timedelta
from ipaddress import ip_address
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.auth import login, logout
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from everdict.core.home import local_user
from everdict.core.text import storable
from everdict.models import Membership, Workspace
from everdict.pages.requests import PageRequest
from everdict.workspaces.access import Caller
from everdict.workspaces.members import ensure_workspace

WORKSPACE = "workspace"
_OWNER, _LINK = "owner", "link_for"
# No one can be given this name, since a username has no spaces.
_OWNER_IN_THE_ADMIN = "whoever started the server"
_LINK_LIFE = timedelta(hours=1)


def one_time_link(address: str, port: int) -> str:
    """Signs this process's user in, as an admin of every workspace. They can read the data's folder anyway."""
    link_session = SessionStore()
    link_session[_LINK] = local_user()
    link_session.set_expiry(_LINK_LIFE)
    link_session.create()
    in_url = f"[{address}]" if ":" in address else address
    host = "localhost" if ip_address(address).is_unspecified else in_url
    origin = settings.PUBLIC_URL or f"http://{host}:{port}"
    return origin + reverse("dashboard:sign_in", query={"token": link_session.session_key})


def _redeem(request: HttpRequest, token: str) -> bool:
    owner = SessionStore(token).get(_LINK)
    # Of two requests with one link, only one deletes its row.
    if owner is None or not Session.objects.filter(pk=token).delete()[0]:
        return False
    logout(request)
    request.session[_OWNER] = owner
    # A second workspace would turn the local runtime off, so one is made only where there is none.
    if not Workspace.objects.exists():
        ensure_workspace("default")
    request.session[WORKSPACE] = "default"
    return True


def page_request_of(request: HttpRequest, section: str) -> PageRequest | None:
    """Roles are read anew each time, so a member who is removed is out at once."""
    roles: dict[str, Any] = {}
    if request.user.is_authenticated and request.user.get_username() != _OWNER_IN_THE_ADMIN:
        subject = request.user.get_username()
        roles = dict(Membership.objects.filter(user=request.user).values_list("workspace_id", "role"))
    elif subject := request.session.get(_OWNER, ""):
        roles = dict.fromkeys(Workspace.objects.values_list("slug", flat=True), "admin")
    if not roles:
        return None
    if request.session.get(WORKSPACE) not in roles:
        request.session[WORKSPACE] = min(roles)
    workspace = request.session[WORKSPACE]
    return PageRequest(request, Caller(workspace, roles[workspace], subject, source="web"), sorted(roles), section)


class _MembersOnly(AuthenticationForm):
    def confirm_login_allowed(self, user: Any) -> None:
        super().confirm_login_allowed(user)
        if not Membership.objects.filter(user=user).exists():
            raise ValidationError("You are in no workspace yet. Ask a workspace's admin to add you.")


def _next_page(request: HttpRequest) -> str | None:
    address = request.GET.get("next", "")
    return address if url_has_allowed_host_and_scheme(address, request.get_host()) else None


def admin_sign_in(request: HttpRequest) -> HttpResponseBase:
    """Whoever opened the one-time link owns the data, so the admin asks them for no password."""
    if request.session.get(_OWNER) and not request.user.is_authenticated:
        operator = {"is_staff": True, "is_superuser": True, "password": make_password(None)}
        user = User.objects.update_or_create(username=_OWNER_IN_THE_ADMIN, defaults=operator)[0]
        login(request, user, settings.AUTHENTICATION_BACKENDS[-1])
        return HttpResponseRedirect(_next_page(request) or reverse("admin:index"))
    return admin.site.login(request)


def sign_in(request: HttpRequest) -> HttpResponseBase:
    token = storable(request.GET.get("token", "")) if request.method == "GET" else ""
    if token and (_redeem(request, token) or page_request_of(request, "")):
        return HttpResponseRedirect(reverse("dashboard:scorecards"))
    # The user may have signed in from another tab, while this one waited with a draft.
    if request.method == "GET" and (back := _next_page(request)) and page_request_of(request, ""):
        return HttpResponseRedirect(back)
    return LoginView.as_view(
        template_name="dashboard/sign_in.html",
        authentication_form=_MembersOnly,
        next_page="dashboard:scorecards",
        extra_context={"spent_link": bool(token)},
    )(request)
