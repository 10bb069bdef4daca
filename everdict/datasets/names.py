"""This module names cases for people, and finds them by the words of their tasks."""

import re
import unicodedata
from collections.abc import Iterable

from django.db.models import Q, QuerySet
from pydantic_core import from_json

from everdict.core.ids import is_derived
from everdict.core.text import one_line, storable
from everdict.errors import BadRequest
from everdict.models import Case
from everdict.storage.database import update_rows
from everdict.storage.paging import scan

_TASK_CHARS = 200
_MOST_WORDS = 50
_AT_ONCE = 200
# Marks in other scripts, such as the vowels of Devanagari, make a different word and so are kept.
_ACCENTS = re.compile("[\u0300-\u036f]")


def tasks_for_names(cases: QuerySet[Case], case_ids: Iterable[str | None]) -> dict[str, str]:
    """Returns the start of the task of each of these cases whose id was derived, and so means nothing to a reader."""
    derived = {case_id for case_id in case_ids if case_id and is_derived(case_id)}
    rows = cases.filter(key__in=derived).values_list("key", "document")
    tasks = {key: one_line(from_json(document)["task"], _TASK_CHARS) for key, document in rows.iterator(_AT_ONCE)}
    return {key: task for key, task in tasks.items() if task}


def searchable_words(document: str) -> str:
    """SQLite ignores letter case only in ASCII, so the words are folded before they are stored."""
    case = from_json(document)
    said = [message.get("content", "") for message in case.get("messages", ()) if message["role"] == "user"]
    # A derived id would match any short number.
    own_id = "" if is_derived(case["id"]) else case["id"]
    return " ".join(_folded_words(" ".join([own_id, case["task"], *said])))


def _folded_words(text: str) -> list[str]:
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).replace("ı", "i").replace("’", "'")
    return list(dict.fromkeys(storable(text).lower().split()))


def cases_with_words(cases: QuerySet[Case], search: str) -> QuerySet[Case]:
    """A case matches if each word is somewhere in its id or its task, in any letter case and with any accents."""
    words = _folded_words(search)
    if len(words) > _MOST_WORDS:
        raise BadRequest(f"A search may have at most {_MOST_WORDS} words.")
    _add_missing_words(cases)
    if is_derived(search.strip()):
        return cases.filter(Q(key=search.strip()) | Q(words__contains=search.strip()))
    return cases.filter(*(Q(words__contains=word) for word in words))


def _add_missing_words(cases: QuerySet[Case]) -> None:
    """Cases that 0.1.0 stored have none. They get theirs in order, so the last case tells whether all have."""
    if cases.order_by("-pk").values_list("words", flat=True).first() is None:
        rows = scan(cases.filter(words=None), "document", at_once=_AT_ONCE)
        update_rows(Case, ["words"], ((searchable_words(document), pk) for pk, document in rows))


def id_of_case(cases: QuerySet[Case], name: str) -> str:
    """A case that is shown by its task can be named by it, or by words that no other case has.

    Returns `name` itself if it is an id, or if it names no such case.
    """
    if not name.strip(" …") or cases.filter(key=name).exists():
        return name
    words = _folded_words(name.replace("…", " "))[:_MOST_WORDS]
    found = cases_with_words(cases, " ".join(words)).order_by("pk").values_list("key", flat=True)
    tasks = tasks_for_names(cases, found[:_AT_ONCE])
    exact = [key for key, task in tasks.items() if _folded_words(task) == _folded_words(name)]
    fitting = exact or list(tasks)
    if len(fitting) > 1:
        examples = "; ".join(f"{key} ({one_line(tasks[key], 60)})" for key in fitting[:3])
        raise BadRequest(f"Several cases have the words {one_line(name, 60)!r}. Give more words, or an id: {examples}.")
    return fitting[0] if fitting else name
