"""In the mapping editor, a user chooses a slot and then clicks the attribute of a real trace that fills it.

Its whole state is in the form, so each reply is drawn from what was sent.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from everdict.core.documents import parse_json
from everdict.core.text import as_text
from everdict.errors import BadRequest, EverdictError
from everdict.pages.requests import PageRequest, as_yaml
from everdict.pages.transcript import PAGE, Transcript, transcript_of
from everdict.schemas.base import parse
from everdict.schemas.mappings import Selector, SpanAttrMapping
from everdict.schemas.platforms import InspectedTrace, InspectRequest, TraceQuery, TraceSummary
from ingest import api
from ingest.pages.traces import default_scope
from ingest.values import decoded

EVIDENCE = ("finalAnswer", "dom", "screenshot", "url")
STEPS = (
    "model",
    "inputTokens",
    "outputTokens",
    "costUsd",
    "toolName",
    "toolCallId",
    "toolArgs",
    "toolResult",
    "messageText",
)
_CUSTOM = "evidence."
_ATTRIBUTES, _INNER_FIELDS, _DEPTH = 200, 40, 6


class Slot(NamedTuple):
    key: str
    bound: list[str]
    value: str | None
    """This is the slot's value in the sample trace."""

    @property
    def name(self) -> str:
        return self.key.removeprefix(_CUSTOM)

    @property
    def custom(self) -> bool:
        return self.key.startswith(_CUSTOM)

    @property
    def is_evidence(self) -> bool:
        return self.key not in STEPS


class Attribute(NamedTuple):
    key: str
    path: str | None
    value: Any
    inner: list["Attribute"]

    @property
    def selector(self) -> str:
        return json.dumps({"key": self.key} | ({"path": self.path} if self.path else {}))


@dataclass
class Editor:
    source: str
    text: str = ""
    chosen: str = EVIDENCE[0]
    mapping: SpanAttrMapping = field(default_factory=SpanAttrMapping)
    trace_id: str = ""
    trace: InspectedTrace | None = None
    wanted: Iterable[str] = ()
    """A judge's template names these slots."""
    problem: str | None = None

    @property
    def slots(self) -> list[Slot]:
        document = self.mapping.model_dump(exclude_defaults=True)
        found = self.trace.evidence.model_dump() if self.trace and self.trace.evidence else {}
        found["dom"] = found.get("dom") or found.get("domRef")
        found["screenshot"] = "an image" if found.get("screenshot") else found.get("screenshotRef")
        custom = [
            Slot(_CUSTOM + name, _worded(document.get("evidence", {}).get(name)), found.get("custom", {}).get(name))
            for name in dict.fromkeys([*self.wanted, *self.mapping.evidence])
        ]
        return custom + [Slot(name, _worded(document.get(name)), found.get(name)) for name in (*EVIDENCE, *STEPS)]

    @property
    def attributes(self) -> list[Attribute]:
        """Returns each key once, with its last value, which is the one that a slot takes."""
        spans = self.trace.raw_attributes if self.trace else []
        last = {key: value for span in spans for key, value in span.attributes.items()}
        return [
            Attribute(key, None, last[key], list(islice(_inside(key, last[key], "", 0), _INNER_FIELDS)))
            for key in sorted(last)[:_ATTRIBUTES]
        ]

    @property
    def transcript(self) -> Transcript:
        return transcript_of(self.trace.events if self.trace else [], extent=PAGE._replace(turns=40))

    def show(self, mapping: SpanAttrMapping | None) -> None:
        self.mapping = mapping or SpanAttrMapping()
        self.text = as_yaml(self.mapping.model_dump(exclude_defaults=True))

    def inspect(self, page_request: PageRequest, trace_id: str) -> None:
        self.trace_id = trace_id
        if self.source and trace_id:
            request = InspectRequest(mapping=self.mapping if self.text else None)
            try:
                self.trace = page_request.call(api.inspect_trace, self.source, trace_id, request)
            except EverdictError as error:
                self.problem = error.message


def _worded(selectors: list[Any] | None) -> list[str]:
    return [item if isinstance(item, str) else " › ".join(item.values()) for item in selectors or ()]


def _inside(key: str, value: Any, path: str, depth: int) -> Iterator[Attribute]:
    value = decoded(value)
    hops: list[tuple[str, Any]] = []
    if isinstance(value, dict):
        # A path cannot spell a name that holds its own punctuation.
        hops = [(f".{name}", item) for name, item in value.items() if name and not set(name) & set(".[]")]
    elif isinstance(value, list) and value:
        # Lists grow from run to run, so their last item is named from the end.
        hops = [(f"[{place}]", item) for place, item in enumerate(value[:-1][:2])] + [("[-1]", value[-1])]
    if depth >= _DEPTH:
        return
    for hop, item in hops:
        deeper = list(islice(_inside(key, item, path + hop, depth + 1), _INNER_FIELDS))
        yield from deeper or [Attribute(key, (path + hop).lstrip("."), as_text(item), [])]


def mapping_in(page_request: PageRequest) -> SpanAttrMapping | None:
    document = page_request.form.document("mapping", "The mapping")
    return parse(SpanAttrMapping, document, "In the mapping") if document else None


def layered(*mappings: SpanAttrMapping | None) -> dict[str, Any]:
    """Merges mappings. A later one's slots replace those of the same name, and the others stay."""
    document: dict[str, Any] = {"evidence": {}}
    for slots in (mapping.model_dump(exclude_defaults=True) for mapping in mappings if mapping):
        document |= slots | {"evidence": document["evidence"] | slots.get("evidence", {})}
    return document


def edited(page_request: PageRequest, wanted: Iterable[str] = (), under: SpanAttrMapping | None = None) -> Editor:
    """Returns the editor after the click or change that sent the form. `under` is a stored mapping to build on."""
    form = page_request.form
    editor = Editor(form["source"], form["mapping"], form["slot"] or EVIDENCE[0], wanted=wanted)
    try:
        editor.mapping = mapping_in(page_request) or editor.mapping
        document = layered(under, editor.mapping)
        editor.chosen = _apply(page_request, document, editor.chosen)
        editor.show(parse(SpanAttrMapping, document, "In the mapping"))
    except BadRequest as error:
        editor.problem = error.message
    # A trace belongs to the source that was chosen when it was listed.
    editor.inspect(page_request, form["trace"] if form["listed"] == form["source"] else "")
    return editor


def _apply(page_request: PageRequest, document: dict[str, Any], chosen: str) -> str:
    def place(slot: str) -> tuple[dict[str, Any], str]:
        return (document["evidence"], slot.removeprefix(_CUSTOM)) if slot.startswith(_CUSTOM) else (document, slot)

    form = page_request.form
    if form["new_slot"]:
        document["evidence"].setdefault(form["new_slot"], [])
        chosen = _CUSTOM + form["new_slot"]
    if form["unbind"]:
        holder, name = place(form["unbind"])
        holder.pop(name, None)
    if form["bind"]:
        selector = parse(Selector, parse_json(form["bind"], "The attribute"))
        if selector.path and chosen in STEPS:
            raise BadRequest(f"{chosen} takes a whole attribute. Only evidence can be taken from inside one.")
        holder, name = place(chosen)
        entry = selector.key if chosen in STEPS else selector.model_dump(exclude_defaults=True)
        # The first that has a value wins, and the newest click should be the one that shows.
        holder[name] = [entry, *(other for other in holder.get(name, []) if other != entry)]
    return chosen


def sample_traces(page_request: PageRequest, editor: Editor) -> list[TraceSummary]:
    try:
        query = TraceQuery(limit=30, scope=default_scope(editor.source))
        return page_request.call(api.list_trace_source_traces, editor.source, query).items if editor.source else []
    except EverdictError as error:
        editor.problem = error.message
        return []
