"""This module holds a signed-in user's request for a page, and turns its form into a body that a route validates."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar

import yaml
from django.contrib import messages
from django.core.files import File
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.utils.module_loading import import_string

from everdict.api.operations import Operation
from everdict.core import limits
from everdict.core.documents import parse_yaml, tidy
from everdict.core.text import as_text, storable
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.base import ShapeT, parse
from everdict.storage import blobs
from everdict.workspaces.access import ACTIONS, Caller

Arguments = ParamSpec("Arguments")
ResultT = TypeVar("ResultT")


class Fields:
    def __init__(self, values: QueryDict) -> None:
        self._values = values

    def __getitem__(self, name: str) -> str:
        """Browsers send every line break as CRLF, which would change a digest and break a script."""
        return storable(self._values.get(name, "")).replace("\r\n", "\n").strip()

    def every(self, name: str) -> list[str]:
        return [storable(value).strip() for value in self._values.getlist(name)]

    def given(self, *names: str) -> dict[str, Any]:
        return {name: self[name] for name in names if self[name]}

    def renamed(self, **names: str) -> dict[str, Any]:
        """Returns the fields that are filled in. Each argument is a key, with the name of its field."""
        return {key: self[name] for key, name in names.items() if self[name]}

    def changed(self, **defaults: str) -> dict[str, Any]:
        """A list of choices always sends one. Left at its default, it says nothing, so More settings may."""
        return {name: value for name, value in self.given(*defaults).items() if value != defaults[name]}

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self[name].split("\n") if line.strip()]

    def words(self, name: str) -> list[str]:
        return [word.strip() for word in self[name].split(",") if word.strip()]

    def document(self, name: str, label: str) -> dict[str, Any]:
        """Reads a box of YAML or JSON."""
        value = parse_yaml(self[name], label) if self[name] else {}
        if not isinstance(value, dict):
            raise BadRequest(f"{label} must be keys with values, such as `name: value`.")
        return value

    def with_more_settings(self, from_fields: dict[str, Any]) -> dict[str, Any]:
        """Returns what the form's fields say, together with all that its More settings box says."""
        merged: dict[str, Any] = _merged(from_fields, self.document("more", "More settings"), [])
        return merged


def _merged(field: Any, written: Any, path: list[str]) -> Any:
    """Mappings are merged key by key, and lists are joined. Two values for one key are refused, so none is lost."""
    if isinstance(field, dict) and isinstance(written, dict):
        shared = {key: _merged(field[key], written[key], [*path, key]) for key in field if key in written}
        return field | written | shared
    if isinstance(field, list) and isinstance(written, list):
        return [*(item for item in field if item not in written), *written]
    if written is None or as_text(field) == as_text(written):
        return field
    raise BadRequest(f"{'.'.join(path)}: More settings gives it another value. Keep one of the two.")


def as_yaml(document: dict[str, Any]) -> str:
    """Writes what a box of YAML starts with."""
    return yaml.safe_dump(document, allow_unicode=True, sort_keys=False) if document else ""


def uploads(request: HttpRequest, caller: Caller, field: str) -> list[dict[str, Any]]:
    """Stores the field's files as blobs, and names them as a request would."""
    caller.require("scorecards:run")
    return [stored_file(caller, file) for file in request.FILES.getlist(field)]


def stored_file(caller: Caller, file: "File[bytes]") -> dict[str, Any]:
    if (file.size or 0) > limits.BLOB_BYTES:
        raise TooLarge(f"{file.name} is over the limit of {limits.in_mib(limits.BLOB_BYTES)}.")
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    blobs.store_blob(workspace=caller.workspace, sha256=digest.hexdigest(), chunks=file.chunks())
    # Browsers do not send a file's mode.
    executable = next(file.chunks(), b"").startswith(b"#!")
    return {"path": file.name, "blob": digest.hexdigest(), "executable": executable}


@cache
def _operations() -> dict[object, Operation]:
    """Returns the API's operations, both by name and by handler."""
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
        """Calls one of the registry's routes, whose handlers have no names of their own."""
        return self.call(_operations()[name].handler, **arguments)

    @cached_property
    def query(self) -> Fields:
        return Fields(self.request.GET)

    @cached_property
    def form(self) -> Fields:
        return Fields(self.request.POST)

    def assume(self, name: str, value: str) -> None:
        """Goes on as if the address had this filter, so that the page's form and links have it too."""
        query = self.request.GET.copy()
        query[name] = value
        self.request.GET = query  # type: ignore[assignment]
        self.query = Fields(query)

    def filters(self, shape: type[ShapeT], **defaults: Any) -> ShapeT:
        """Reads the parts of the address that the shape knows. An empty one is a filter that is not set."""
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
