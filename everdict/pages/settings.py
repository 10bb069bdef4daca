from django.contrib.auth import logout
from django.http import HttpResponse
from django.utils.http import url_has_allowed_host_and_scheme

from everdict.api import workspaces as api
from everdict.core import limits
from everdict.errors import NotFound
from everdict.pages import sessions
from everdict.pages.requests import PageRequest, redirect
from everdict.pages.table import Pages
from everdict.schemas.base import PageQuery, parse
from everdict.schemas.workspaces import KeyRequest, SecretValue

pages = Pages("keys")
_ALL = PageQuery(limit=limits.PAGE_ITEMS)


@pages.add("POST", "logout", any_workspace=True)
def sign_out(visit: PageRequest) -> HttpResponse:
    logout(visit.request)
    return visit.go("sign_in")


@pages.add("POST", "workspace", any_workspace=True)
def switch_workspace(visit: PageRequest) -> HttpResponse:
    if visit.form["to"] not in visit.workspaces:
        raise NotFound("You are not a member of that workspace.")
    visit.request.session[sessions.WORKSPACE] = visit.form["to"]
    back = visit.form["next"]
    return redirect(visit.request, back) if url_has_allowed_host_and_scheme(back, None) else visit.go("scorecards")


@pages.add("GET", "settings/keys")
def keys(visit: PageRequest) -> HttpResponse:
    return visit.render("keys", keys=visit.call(api.list_api_keys, _ALL).items)


@pages.add("POST", "settings/keys/create")
def create_key(visit: PageRequest) -> HttpResponse:
    """The key goes into this one reply, and into no session, cookie or address."""
    key = visit.call(api.create_api_key, parse(KeyRequest, visit.form.given("label", "role")))
    return visit.render("keys", keys=visit.call(api.list_api_keys, _ALL).items, new_key=key)


@pages.add("POST", "settings/keys/<id>/revoke")
def revoke_key(visit: PageRequest, id: str) -> HttpResponse:
    visit.call(api.revoke_api_key, id)
    return visit.go("keys", notice="The key is revoked.")


@pages.add("GET", "settings/secrets")
def secrets(visit: PageRequest) -> HttpResponse:
    visit.section = "secrets"
    return visit.render("secrets", secrets=visit.call(api.list_secrets, _ALL).items)


@pages.add("POST", "settings/secrets/store")
def store_secret(visit: PageRequest) -> HttpResponse:
    form = visit.form
    secret = {"value": form["value"], "origins": form.words("origins"), "sandbox": bool(form["sandbox"])}
    visit.call(api.set_secret, form["name"], parse(SecretValue, secret))
    return visit.go("secrets", notice=f"{form['name']} is stored.")


@pages.add("POST", "settings/secrets/<name>/delete")
def delete_secret(visit: PageRequest, name: str) -> HttpResponse:
    visit.call(api.delete_secret, name)
    return visit.go("secrets", notice=f"{name} is deleted.")
