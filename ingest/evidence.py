"""This module fills a mapping's evidence slots, which a judge is shown, from the attributes of spans."""

import re
from typing import Any, NamedTuple

from everdict.core.dot_paths import value_at
from everdict.core.text import as_text
from everdict.schemas.mappings import Selector, SpanAttrMapping
from everdict.schemas.platforms import SlotEvidence
from ingest.drafts import Draft
from ingest.values import Json, decoded

_DATA_URI = re.compile(r"data:([\w.+-]+/[\w.+-]+)?[^,]*;base64,")
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]{256,}={0,2}\s*")
_IMAGE_TYPES = {"/9j/": "image/jpeg", "R0lG": "image/gif", "UklG": "image/webp"}
_URL = re.compile(r"https?://\S+")


class BrowserState(NamedTuple):
    url: str
    dom: str
    dom_ref: str | None
    screenshot: str | None
    screenshot_ref: str | None


def snapshot_of(evidence: SlotEvidence | None) -> BrowserState | None:
    """Returns the fields of a browser's snapshot, or None if the evidence shows no browser."""
    if evidence is None:
        return None
    state = BrowserState(
        evidence.url or "", evidence.dom or "", evidence.dom_ref, evidence.screenshot, evidence.screenshot_ref
    )
    return state if any(state) else None


def is_url(text: str) -> bool:
    return bool(_URL.fullmatch(text))


def fill_slots(draft: Draft, spans: list[Json], mapping: SpanAttrMapping) -> None:
    """`spans` holds the attributes of each, in the order in which they started."""

    def fill(name: str, slot: list[Selector]) -> str | None:
        value = next((found for selector in slot if (found := _select(selector, spans)) is not None), None)
        if slot and value is None:
            draft.note("warnings", f"No span has a value for the slot {name}.")
        return None if value is None else as_text(value)

    evidence: Json = {"finalAnswer": fill("finalAnswer", mapping.final_answer), "url": fill("url", mapping.url)}
    if mapping.final_answer:
        # The mapping says where the answer is. If it is not there, no other text may be graded in its place.
        draft.answer(evidence["finalAnswer"] or "")
    if (dom := fill("dom", mapping.dom)) is not None:
        evidence["domRef" if is_url(dom) else "dom"] = dom
    if screenshot := fill("screenshot", mapping.screenshot):
        evidence |= _screenshot(screenshot)
    custom = {name: fill(name, slot) for name, slot in mapping.evidence.items()}
    evidence["custom"] = {name: value for name, value in custom.items() if value is not None}
    if any(evidence.values()):
        draft.facts["evidence"] = evidence


def _select(selector: Selector, spans: list[Json]) -> Any:
    in_order = spans if selector.pick == "first" else reversed(spans)
    for attributes in in_order:
        value = value_at(attributes.get(selector.key), selector.path or "", decoded)
        if value is not None:
            return value
    return None


def _screenshot(value: str) -> Json:
    uri = _DATA_URI.match(value)
    if not uri and not _BASE64.fullmatch(value):
        return {"screenshotRef": value}
    content = "".join(value[uri.end() if uri else 0 :].split())
    return {
        "screenshot": content,
        "screenshotMediaType": (uri and uri[1]) or _IMAGE_TYPES.get(content[:4], "image/png"),
    }
