"""Exports results to a platform, once, however often it is asked to."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing
from itertools import islice

from everdict.errors import EverdictError
from everdict.plugins import SINKS
from everdict.schemas.platforms import ExportedCase, ExportItem, SinkSpec
from ingest.connection import UpstreamError
from ingest.drafts import malformed
from ingest.sinks.base import Sink

_ITEMS_AT_ONCE = 50
_ABOUT_EVERY_ITEM = (401, 403)


def export(workspace: str, spec: SinkSpec, items: Iterable[ExportItem]) -> list[ExportedCase]:
    """One outcome for each item, in order. A fault of the platform or the secret is an outcome, never an exception."""
    remaining = iter(items)
    outcomes: list[ExportedCase] = []
    batch: list[ExportItem] = []
    try:
        sink: Sink = SINKS.find(spec.kind)(workspace, spec)
        with closing(sink.http):
            while batch := list(islice(remaining, _ITEMS_AT_ONCE)):
                for outcome in _export_batch(sink, batch[:]):
                    outcomes.append(outcome)
                    del batch[0]
    except EverdictError as error:
        # The platform is down or refuses the key, so the rest would only wait for the same answer.
        outcomes += [_failed(item, error) for unsent in (batch, remaining) for item in unsent]
    return outcomes


def _export_batch(sink: Sink, items: list[ExportItem]) -> Iterator[ExportedCase]:
    new = [item for item in items if not item.attach_to]
    # If the platform refuses them together, each is sent alone, to find out which one it means.
    together = len(new) > 1 and _accepted(sink, new)
    for item in items:
        try:
            with _reading(sink):
                if not item.attach_to and not together:
                    sink.write_traces([item])
                trace_id = sink.trace_id(item)
                if marks := sink.marks(item):
                    sink.write_scores(item, trace_id, marks)
                url = sink.link(item, trace_id)
        except UpstreamError as error:
            _raise_if_general(error)
            yield _failed(item, error)
        else:
            yield ExportedCase(key=item.key, case_id=item.case_id, external_id=trace_id, url=url)


def _accepted(sink: Sink, items: list[ExportItem]) -> bool:
    try:
        with _reading(sink):
            sink.write_traces(items)
    except UpstreamError as error:
        _raise_if_general(error)
        return False
    return True


def _reading(sink: Sink) -> AbstractContextManager[None]:
    return malformed(sink.http.name, "as a reply", UpstreamError)


def _raise_if_general(error: UpstreamError) -> None:
    if (error.retryable and error.answered != 500) or error.answered in _ABOUT_EVERY_ITEM:
        raise error


def _failed(item: ExportItem, error: EverdictError) -> ExportedCase:
    return ExportedCase(key=item.key, case_id=item.case_id, error=error.message)
