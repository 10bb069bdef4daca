"""These tags write numbers, times and users' text into the dashboard's pages. None marks users' text as safe."""

import json
import re
from datetime import datetime
from itertools import zip_longest
from typing import Any
from urllib.parse import urlencode

from django import template
from django.middleware.csrf import get_token
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from pydantic_core import to_jsonable_python

from everdict.core import metric_names, text
from everdict.schemas.registry import Ref
from everdict.wording import explanations, matrices
from everdict.wording.forms import for_a_form
from everdict.wording.groups import concentration_in_words

register = template.Library()

_PAGES_BACK = 40
_SAME_FORM = ("cursor", "earlier", "window", "outcome", "case", "group", "step")
_SHOWN_CHARS = 20_000
_COMMAND = re.compile(r"`((?:everdict |gate\.)[^`]+)`")
_UNNAMED = {"_traces": "Traces", "_adhoc": "One prompt"}
_OUTCOMES = {"passed": "Pass", "failed": "Fail", "unmeasured": "No verdict", "leased": "Running", "pending": "Waiting"}


def _numeric(value: Any) -> bool:
    """A value that a template cannot find arrives as empty text."""
    return isinstance(value, int | float)


@register.filter
def percent(rate: Any) -> str:
    return explanations.percent(rate) if _numeric(rate) else "–"


@register.filter
def points(change: Any) -> str:
    return f"{change * 100:+.1f}".replace("-", "−") if _numeric(change) else "–"


@register.filter
def number(value: Any) -> str:
    if not _numeric(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


@register.filter
def usd(value: Any) -> str:
    if not _numeric(value):
        return "–"
    return f"${value:,.4f}" if 0 < value < 0.1 else f"${value:,.2f}"


@register.filter
def dollars(value: Any) -> str:
    return matrices.dollars(value) if _numeric(value) else "–"


@register.filter
def seconds(value: Any) -> str:
    if not _numeric(value):
        return "–"
    if value < 0.001:
        return "<1 ms"
    if value < 60:
        return f"{value * 1000:.0f} ms" if value < 1 else f"{round(value, 1):g} s"
    minutes, rest = divmod(round(value), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


@register.filter
def milliseconds(value: Any) -> str:
    return seconds(value / 1000 if _numeric(value) else None)


@register.filter
def metric_label(stored: str) -> str:
    return metric_names.metric_label(stored)


@register.filter
def share(part: Any, whole: Any = 1) -> str:
    """Returns the share as a length in CSS or SVG."""
    return f"{100 * part / whole:.2f}%" if _numeric(part) and whole else "0%"


@register.filter
def counted(count: int, noun: str) -> str:
    return text.counted(count or 0, noun)


@register.filter
def ago(moment: datetime | None) -> str:
    if not moment:
        return "–"
    minutes = int((timezone.now() - moment).total_seconds() // 60)
    if not 0 <= minutes < 24 * 60:
        shown = f"{moment.day} {moment:%b %Y}"
    elif minutes >= 60:
        shown = f"{minutes // 60} h ago"
    else:
        shown = f"{minutes} min ago" if minutes else "just now"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), f"{moment:%F %T} UTC", shown)


@register.filter
def readable(value: Any, most: int = _SHOWN_CHARS) -> str:
    """Shows text as it is and anything else as JSON. A long one loses its middle, and says so."""
    if not isinstance(value, str):
        value = json.dumps(to_jsonable_python(value, by_alias=True, exclude_none=True), indent=2, ensure_ascii=False)
    if len(value) > most:
        value = f"{value[: most // 2]}\n\n… {len(value) - most:,} characters left out …\n\n{value[-most // 2 :]}"
    return text.without_controls(value)


@register.filter
def one_line(value: Any, most: int = 120) -> str:
    line = text.without_controls(" ".join(text.as_text(value)[: 8 * most].split()))
    return line if len(line) <= most else line[: most - 1] + "…"


@register.filter
def plain_name(ref: Ref) -> str:
    return _UNNAMED.get(ref.id) or (ref.id if ref.version == "unversioned" else f"{ref.id}@{ref.version}")


@register.filter
def named(ref: Ref) -> str:
    """Shows an id with its version in a quieter colour."""
    if ref.id in _UNNAMED or ref.version == "unversioned":
        return plain_name(ref)
    return format_html('{}<wbr><span class="version">@{}</span>', ref.id, ref.version)


@register.filter
def with_code(message: str) -> SafeString:
    """everdict's own messages put commands and a policy's keys between backticks."""
    parts = _COMMAND.split(for_a_form(message))
    pairs = zip_longest(parts[::2], parts[1::2], fillvalue="")
    return format_html_join("", "{}{}", ((said, code and format_html("<code>{}</code>", code)) for said, code in pairs))


@register.filter
def outcome_name(outcome: str | None) -> str:
    return _OUTCOMES.get(outcome or "", (outcome or "withheld").capitalize())


@register.filter
def words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()


@register.simple_tag
def options(choices: Any, chosen: Any = "") -> SafeString:
    """Takes values, or a mapping of them to their labels."""
    labels = choices if isinstance(choices, dict) else {choice: choice for choice in choices}
    rows = ((value, " selected" if value == chosen else "", label) for value, label in labels.items())
    return format_html_join("", '<option value="{}"{}>{}</option>', rows)


@register.simple_tag
def posts(page: str, *args: object, sync: str = "drop") -> SafeString:
    """Returns the attributes of a form that changes something. `sync` is for a send while one is under way."""
    url = reverse(f"dashboard:{page}", args=args)
    return format_html('method="post" action="{0}" hx-post="{0}" hx-sync="this:{1}"', url, sync)


@register.simple_tag(takes_context=True)
def guard(context: template.Context) -> SafeString:
    """Ties a form to this browser, and to the workspace that it was shown for, which another tab can change."""
    page_request = context["page_request"]
    fields = {"csrfmiddlewaretoken": get_token(page_request.request), "workspace": page_request.caller.workspace}
    return format_html_join("", '<input type="hidden" name="{}" value="{}" data-undrafted>', fields.items())


@register.simple_tag(takes_context=True)
def draft(context: template.Context) -> SafeString:
    """Marks a long form, which Enter does not send, and which the browser's tab remembers until it is sent."""
    caller, request = context["page_request"].caller, context["page_request"].request
    query = {name: value for name, value in sorted(request.GET.items()) if value and name not in _SAME_FORM}
    return format_html('data-draft="{} {} {}?{}"', caller.workspace, caller.subject, request.path, urlencode(query))


@register.simple_tag(takes_context=True)
def with_query(context: template.Context, name: str, value: object) -> str:
    """Works as `querystring` does, for a name that is itself a variable."""
    query = context["page_request"].request.GET.copy()
    query[name] = str(value)
    return f"?{query.urlencode()}"


@register.simple_tag(takes_context=True)
def page_link(context: template.Context, cursor: str | None = None) -> str:
    """Returns the address of the page at `cursor`, or else of the previous page.

    A cursor leads only forwards, so the address also holds those of the last pages before it.
    """
    request = context["page_request"].request
    query = request.GET.copy()
    trail = [*query.getlist("earlier"), query["cursor"]] if query.get("cursor") else []
    trail = [*trail, cursor] if cursor else trail[:-1]
    query.setlist("earlier", trail[-_PAGES_BACK:-1])
    query.setlist("cursor", trail[-1:])
    return f"{request.path}?{query.urlencode()}".rstrip("?")


@register.simple_tag(takes_context=True)
def section(context: template.Context, page: str, label: str, *args: str) -> SafeString:
    """Returns a link of the navigation."""
    link = (
        '<a href="{}" aria-current="page">{}</a>'
        if context["page_request"].section in (page, *args)
        else '<a href="{}">{}</a>'
    )
    return format_html(link, reverse(f"dashboard:{page}", args=args), label)


@register.simple_tag(takes_context=True)
def tab(context: template.Context, label: str, **changes: str | None) -> SafeString:
    """Returns a link to the first page of this list, with some of its filters changed."""
    request = context["page_request"].request
    query = {name: value for name, value in (request.GET.dict() | changes).items() if value}
    query = {name: value for name, value in query.items() if name not in ("cursor", "earlier")}
    current = all((request.GET.get(name) or None) == value for name, value in changes.items())
    link = '<a href="{}" aria-current="true">{}</a>' if current else '<a href="{}">{}</a>'
    return format_html(link, f"{request.path}?{urlencode(query)}".rstrip("?"), label)


@register.filter
def of(values: dict[str, Any] | None, key: str) -> Any:
    """Looks a key up, which a template cannot do with a variable."""
    return (values or {}).get(key) or ""


@register.filter
def case_name(case_id: str, tasks: dict[str, str] | None) -> str:
    """Takes the tasks of the cases whose ids were derived."""
    return one_line(tasks[case_id]) if tasks and case_id in tasks else case_id


register.filter("concentration", concentration_in_words)
