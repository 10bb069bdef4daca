"""This module holds the table of pages, and wraps each in the sign-in, the permission check and the error page."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeVar

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from everdict import errors
from everdict.core import limits
from everdict.core.documents import tidy
from everdict.pages import sessions
from everdict.pages.requests import PageRequest, is_partial, redirect
from everdict.storage.database import DATABASE_TROUBLE
from everdict.wording.forms import Labels, for_a_form

Handler = Callable[..., HttpResponseBase]
HandlerT = TypeVar("HandlerT", bound=Handler)

# Agents' text is escaped everywhere. Should that ever fail, no script runs and nothing is fetched from elsewhere.
CONTENT_POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src-attr 'unsafe-inline'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


class Page(NamedTuple):
    method: str
    route: str
    needs: str | None
    section: str
    handler: Handler
    any_workspace: bool = False
    labels: Labels | None = None


class Pages(list[Page]):
    def __init__(self, section: str) -> None:
        self._section = section

    def add(
        self,
        method: Literal["GET", "POST"],
        route: str,
        *,
        needs: str | None = None,
        any_workspace: bool = False,
        labels: Labels | None = None,
    ) -> Callable[[HandlerT], HandlerT]:
        """A page is named after its handler. `needs` is for one that reads more than `PageRequest.call` gives.

        An error names the keys of a request, and `labels` says what the page's form calls them.
        """

        def remember(handler: HandlerT) -> HandlerT:
            self.append(Page(method, route, needs, self._section, handler, any_workspace, labels))
            return handler

        return remember


def url_patterns(pages: list[Page]) -> list[URLPattern]:
    # Fixed words go first, so that scorecards/new is not read as an id.
    ordered = sorted(pages, key=lambda page: page.route.count("<"))
    patterns = [path("login", _locked_down(sessions.sign_in), name="sign_in")]
    patterns += [path(page.route, _view(page), name=page.handler.__name__) for page in ordered]
    return [*patterns, path("<path:address>", _view(Page("GET", "", None, "", _unknown)))]


def _unknown(page_request: PageRequest, address: str) -> HttpResponseBase:
    raise errors.NotFound(f"There is no page {address[:200]!r}.")


def _locked_down(view: Handler) -> Handler:
    @never_cache
    def serve(request: HttpRequest, **in_path: str) -> HttpResponseBase:
        response = view(request, **in_path)
        response["Content-Security-Policy"] = CONTENT_POLICY
        return response

    return serve


def _view(page: Page) -> Handler:
    @csrf_protect
    def act(request: HttpRequest, page_request: PageRequest, in_path: dict[str, str]) -> HttpResponseBase:
        if (
            request.method == "POST"
            and not page.any_workspace
            and page_request.form["workspace"] != page_request.caller.workspace
        ):
            raise errors.Conflict("This page belongs to another workspace than the one you are in now. Reload it.")
        return page.handler(page_request, **in_path)

    def serve(request: HttpRequest, **in_path: str) -> HttpResponseBase:
        page_request = sessions.page_request_of(request, page.section)
        if page_request is None:
            return redirect(request, reverse("dashboard:sign_in", query=_way_back(request)))
        try:
            _admit(page_request, page)
            return act(request, page_request, tidy(in_path))
        except errors.EverdictError as error:
            error.message = for_a_form(error.message, page.labels)
            return _problem(page_request, error)
        except (RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent):
            return _problem(page_request, errors.TooLarge("That is more than a form can carry. Use the command line."))
        except DATABASE_TROUBLE:
            return _problem(page_request, errors.Unavailable("The database is unavailable. Try again."))

    # The check for forgery reads the whole body, so it waits in `act` until the sender is known.
    return csrf_exempt(_locked_down(serve))


def _way_back(request: HttpRequest) -> dict[str, str]:
    """After signing in again, a user comes back to the page that they were on, where their draft is restored."""
    if is_partial(request):
        return {"next": request.headers.get("HX-Current-URL", "")}
    return {"next": request.get_full_path()} if request.method == "GET" else {}


def _admit(page_request: PageRequest, page: Page) -> None:
    if page_request.request.method != page.method:
        raise errors.MethodNotAllowed(f"This address takes only {page.method}.")
    page_request.caller.require(page.needs)
    length = page_request.request.headers.get("Content-Length", "")
    if length.isdecimal() and int(length) > limits.BLOB_BYTES:
        raise errors.TooLarge(f"The upload is over the limit of {limits.in_mib(limits.BLOB_BYTES)}.")


def _problem(page_request: PageRequest, error: errors.EverdictError) -> HttpResponseBase:
    if not is_partial(page_request.request):
        return page_request.render("error", error.status, error=error)
    # htmx shows only a reply that succeeded. The form stays as it was filled in, files included.
    response = page_request.render("problem", error=error)
    response["HX-Retarget"], response["HX-Reswap"], response["HX-Reselect"] = "#problem", "innerHTML", ".toast"
    return response
