"""The admin pages of every app share these helpers, which always escape users' text."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode

from everdict.core.text import clip
from everdict.schemas.base import Shape

_SHOWN_CHARS = 100_000


class ReadOnlyAdmin(admin.ModelAdmin[Any]):
    """Nobody adds, edits or deletes evidence in the admin, not even a superuser."""

    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def has_operate_permission(self, request: HttpRequest) -> bool:
        """Actions such as cancelling ask for `operate`, since `change` is refused to everyone."""
        return request.user.has_perm(f"{self.opts.app_label}.change_{self.opts.model_name}")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


def block(text: str) -> str:
    style = "margin:0;padding:0;white-space:pre-wrap;overflow-wrap:anywhere;max-height:30em;overflow:auto"
    return format_html('<pre style="{}">{}</pre>', style, clip(text, _SHOWN_CHARS))


def document(value: Shape | str | None) -> str:
    if value is None:
        return "-"
    parsed = json.loads(value if isinstance(value, str) else value.to_json())
    return block(json.dumps(parsed, indent=2, ensure_ascii=False))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head = format_html_join("", "<th>{}</th>", ([heading] for heading in headings))
    body = format_html_join("", "<tr>{}</tr>", ([format_html_join("", "<td>{}</td>", zip(row))] for row in rows))
    return format_html("<table><thead><tr>{}</tr></thead><tbody>{}</tbody></table>", head, body) if body else "-"


def link_to(model: str, pk: object, text: object) -> str:
    return format_html('<a href="{}">{}</a>', reverse(f"admin:{model}_change", args=[pk]), text)


def link_to_list(model: str, text: str, **filters: object) -> str:
    return format_html('<a href="{}?{}">{}</a>', reverse(f"admin:{model}_changelist"), urlencode(filters), text)  # type: ignore[arg-type]
