"""This module fetches what evidence slots point to. An agent may have written these URLs, so none is trusted."""

import base64
from contextlib import closing
from typing import TYPE_CHECKING
from urllib.parse import unquote

from everdict.core.text import decode_output
from everdict.outbound.addresses import OutboundError
from everdict.schemas.platforms import SourceSpec, Trace
from everdict.workspaces.outbound_policy import configured_policy, policy_inside_traces
from ingest import limits
from ingest.evidence import is_url

if TYPE_CHECKING:
    from everdict.outbound.http import Credential


def with_artifacts(trace: Trace, source: SourceSpec | None = None, credential: "Credential | None" = None) -> Trace:
    """Returns the trace with its slots' URLs replaced by their content. A miss keeps the URL and adds a warning."""
    if trace.evidence is None:
        return trace
    evidence, fetcher = trace.evidence.model_copy(), _Fetcher(source, credential)
    if evidence.screenshot_ref and not evidence.screenshot and (image := fetcher.image(evidence.screenshot_ref)):
        evidence.screenshot_media_type, evidence.screenshot = image
    if evidence.dom_ref and evidence.dom is None:
        evidence.dom = fetcher.text("dom", evidence.dom_ref)
    if evidence.custom:
        texts = {name: fetcher.text(name, value) for name, value in evidence.custom.items() if is_url(value)}
        evidence.custom = evidence.custom | {name: text for name, text in texts.items() if text is not None}
    warnings = [*(trace.warnings or ()), *fetcher.misses]
    return trace.model_copy(update={"evidence": evidence, "warnings": warnings or None})


class _Fetcher:
    def __init__(self, source: SourceSpec | None, credential: "Credential | None") -> None:
        self._base = source.artifact_base_url if source else None
        self._source_url = source.endpoint if source else None
        self._credential = credential
        self.misses: list[str] = []

    def image(self, ref: str) -> tuple[str, str] | None:
        found = self._get("screenshot", ref, limits.IMAGE_BYTES, image=True)
        return found and (found[0], base64.b64encode(found[1]).decode())

    def text(self, slot: str, ref: str) -> str | None:
        found = self._get(slot, ref, limits.TEXT_BYTES, image=False)
        return found and decode_output(found[1])

    def _get(self, slot: str, ref: str, most: int, *, image: bool) -> tuple[str, bytes] | None:
        from everdict.outbound.http import Outbound

        url, policy = ref, policy_inside_traces(ref, self._source_url)
        if self._base and not is_url(ref) and ".." not in unquote(ref):
            # The host is then the user's own choice, not the agent's.
            url, policy = f"{self._base}/{ref.removeprefix('mlflow-artifacts:').lstrip('/')}", configured_policy()
        try:
            with closing(Outbound(policy, self._credential)) as outbound:
                response = outbound.request("GET", url, most_bytes=most, timeout_sec=limits.ARTIFACT_SEC)
        except OutboundError as error:
            cause = error.message
        else:
            media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
            if response.status == 200 and media_type.startswith("image/") == image:
                return media_type, response.body
            cause = f"The answer was {response.status}, of type {media_type or 'unknown'}."
        self.misses.append(f"The slot {slot} was not fetched. {cause}")
        return None
