"""One request for a page, by someone who is signed in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils.module_loading import import_string

from everdict.api.operations import Operation
from everdict.core.documents import tidy
from everdict.pages.forms import Fields
from everdict.schemas.base import ShapeT, parse
from everdict.workspaces.access import ACTIONS, Caller

Arguments = ParamSpec("Arguments")
ResultT = TypeVar("ResultT")


@cache
def _operations() -> dict[object, Operation]:
    """By name and by handler."""
    table: list[Operation] = import_string("config.urls.OPERATIONS")
    return {key: operation for operation in table for key in (operation.name, operation.handler)}


def is_partial(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def redirect(request: HttpRequest, url: str) -> HttpResponse:
    return HttpResponse(headers={"HX-Redirect": url}) if is_partial(request) else HttpResponseRedirect(url)


@dataclass
class PageRequest:
    request: HttpRequest
    caller: Caller
    workspaces: list[str]
    section: str

    def call(
        self,
        handler: Callable[Concatenate[Caller, Arguments], ResultT],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> ResultT:
        """Runs a route of the API under that route's own permission, so that a page can allow no more than it."""
        self.caller.require(_operations()[handler].needs)
        return handler(self.caller, *args, **kwargs)

    def call_named(self, name: str, /, **arguments: Any) -> Any:
        """For the registry's routes, whose handlers have no names of their own."""
        return self.call(_operations()[name].handler, **arguments)

    @cached_property
    def query(self) -> Fields:
        return Fields(self.request.GET)

    @cached_property
    def form(self) -> Fields:
        return Fields(self.request.POST)

    def filters(self, shape: type[ShapeT], **defaults: Any) -> ShapeT:
        """The parts of the address that the shape knows. An empty one is a filter that is not set."""
        known = [field.alias or name for name, field in shape.model_fields.items()]
        return parse(shape, tidy(defaults) | self.query.given(*known), "In the address")

    def render(self, template: str, status: int = 200, /, **context: Any) -> HttpResponse:
        may = {action.replace(":", "_"): True for action in ACTIONS[self.caller.role]}
        context |= {"page_request": self, "may": may, "query": self.request.GET}
        return render(self.request, f"dashboard/{template}.html", context, status=status)

    def go(self, page: str, *args: object, notice: str = "", query: dict[str, str] | None = None) -> HttpResponse:
        if notice:
            messages.success(self.request, notice)
        return redirect(self.request, reverse(f"dashboard:{page}", args=args, query=query))
