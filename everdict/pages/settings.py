from django.contrib.auth import logout
from django.http import HttpResponse
from django.utils.http import url_has_allowed_host_and_scheme

from everdict.api import workspaces as api
from everdict.core import limits
from everdict.errors import BadRequest, NotFound
from everdict.outbound.addresses import origin_of
from everdict.pages import sessions
from everdict.pages.requests import PageRequest, redirect
from everdict.pages.table import Pages
from everdict.schemas.base import PageQuery, parse
from everdict.schemas.workspaces import KeyRequest, SecretRecord, SecretValue

pages = Pages("keys")
_ALL = PageQuery(limit=limits.PAGE_ITEMS)


@pages.add("POST", "logout", any_workspace=True)
def sign_out(page_request: PageRequest) -> HttpResponse:
    logout(page_request.request)
    return page_request.go("sign_in")


@pages.add("POST", "workspace", any_workspace=True)
def switch_workspace(page_request: PageRequest) -> HttpResponse:
    if page_request.form["to"] not in page_request.workspaces:
        raise NotFound("You are not a member of that workspace.")
    page_request.request.session[sessions.WORKSPACE] = page_request.form["to"]
    back = page_request.form["next"]
    return (
        redirect(page_request.request, back)
        if url_has_allowed_host_and_scheme(back, None)
        else page_request.go("scorecards")
    )


@pages.add("GET", "settings/keys")
def keys(page_request: PageRequest) -> HttpResponse:
    return page_request.render("keys", keys=page_request.call(api.list_api_keys, _ALL).items)


@pages.add("POST", "settings/keys/create", labels={"label": "Label", "role": "Role"})
def create_key(page_request: PageRequest) -> HttpResponse:
    """The key goes into this one reply, and into no session, cookie or address."""
    key = page_request.call(api.create_api_key, parse(KeyRequest, page_request.form.given("label", "role")))
    return page_request.render("keys", keys=page_request.call(api.list_api_keys, _ALL).items, new_key=key)


@pages.add("POST", "settings/keys/<id>/revoke")
def revoke_key(page_request: PageRequest, id: str) -> HttpResponse:
    page_request.call(api.revoke_api_key, id)
    return page_request.go("keys", notice="The key is revoked.")


def _secret_named(page_request: PageRequest, name: str) -> SecretRecord | None:
    return next((secret for secret in page_request.call(api.list_secrets, _ALL).items if secret.name == name), None)


@pages.add("GET", "settings/secrets")
def secrets(page_request: PageRequest) -> HttpResponse:
    page_request.section = "secrets"
    edited = _secret_named(page_request, page_request.query["edit"])
    return page_request.render("secrets", secrets=page_request.call(api.list_secrets, _ALL).items, edited=edited)


@pages.add("POST", "settings/secrets/store", labels={"name": "Name", "value": "Value", "origins": "Origins"})
def store_secret(page_request: PageRequest) -> HttpResponse:
    form = page_request.form
    origins = [_origin(address) for address in form["origins"].replace(",", " ").split()]
    sandbox = bool(form["sandbox"])
    # An empty field takes a permission away only in a form that showed that permission.
    if form["edited"] != form["name"] and (stored := _secret_named(page_request, form["name"])):
        origins, sandbox = origins or stored.origins, sandbox or bool(stored.sandbox)
    secret = parse(SecretValue, {"value": form["value"], "origins": origins, "sandbox": sandbox})
    page_request.call(api.set_secret, form["name"], secret)
    places = ["sandboxes", *origins] if sandbox else origins
    reach = f"It may go to {', '.join(places)}." if places else "It may go nowhere until you allow it."
    return page_request.go("secrets", notice=f"{form['name']} is stored. {reach}")


def _origin(address: str) -> str:
    """People paste a base URL, or type only the host."""
    if "*" in address:
        raise BadRequest("origins: A * stands for nothing here. Name each host.")
    try:
        return origin_of(address if "://" in address else f"https://{address}")
    except BadRequest as error:
        raise BadRequest(f"origins: {error.message}") from None


@pages.add("POST", "settings/secrets/<name>/delete")
def delete_secret(page_request: PageRequest, name: str) -> HttpResponse:
    page_request.call(api.delete_secret, name)
    return page_request.go("secrets", notice=f"{name} is deleted.")
