"""The OTLP/HTTP receiver. As with files, the body's content tells its encoding and its compression."""

import io
import json
import zlib
from collections import Counter
from collections.abc import Iterator

from django.http import HttpResponse, JsonResponse

from everdict.api.operations import Routes
from everdict.core.limits import in_mib
from everdict.core.text import counted
from everdict.errors import BadRequest, TooLarge
from everdict.workspaces.access import Caller
from ingest import limits
from ingest.drafts import malformed
from ingest.files import is_protobuf
from ingest.formats import otlp
from ingest.store.received import receive

routes = Routes()

_COMPRESSED = (b"\x1f\x8b", b"\x78")
_TOO_LARGE = f"The export is over the limit of {in_mib(limits.OTLP_BODY_BYTES)}. Send smaller batches."


@routes.add("POST", "/v1/traces", needs="traces:write", no_tool="It speaks OTLP. Use ingest_scorecard.")
def export_traces(caller: Caller, upload: Iterator[bytes]) -> HttpResponse:
    """Take an OpenTelemetry export, as protobuf or JSON, gzipped or not, into the source `everdict`."""
    from ingest.formats import otlp_protobuf

    with malformed("The request body", "OTLP"):
        body = _unpacked(upload)
        binary = not body or is_protobuf(body)
        spans = []
        for span in otlp_protobuf.spans_in(io.BytesIO(body)) if binary else otlp.spans_of(json.loads(body)):
            spans.append(span)
            if len(spans) > limits.OTLP_SPANS:
                raise TooLarge(f"The export is over the limit of {limits.OTLP_SPANS:,} spans. Send smaller batches.")
            if not (0 <= span.start < 2**63 and 0 <= span.end < 2**63):
                raise ValueError(f"the span {span.span_id} has a time that is out of range")
    return _reply(receive(caller.workspace, spans, of_run=caller.only is not None), binary=binary)


def _unpacked(upload: Iterator[bytes]) -> bytes:
    body = bytearray()
    for chunk in upload:
        body += chunk
        if len(body) > limits.OTLP_BODY_BYTES:
            raise TooLarge(_TOO_LARGE)
    if not body.startswith(_COMPRESSED):
        return bytes(body)
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        plain = unpacker.decompress(body, limits.OTLP_BODY_BYTES + 1)
    except zlib.error as error:
        raise BadRequest(f"The request body cannot be decompressed ({error}).") from error
    if len(plain) > limits.OTLP_BODY_BYTES:
        raise TooLarge(_TOO_LARGE)
    if not unpacker.eof or unpacker.unused_data:
        raise BadRequest("The request body is not one whole compressed stream.")
    return plain


def _reply(refused: Counter[str], *, binary: bool) -> HttpResponse:
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    message = " ".join(f"Refused {counted(count, 'span')}: {reason}." for reason, count in refused.items())
    if not binary:
        partial = {"rejectedSpans": str(refused.total()), "errorMessage": message}
        return JsonResponse({"partialSuccess": partial} if refused else {})
    reply = ExportTraceServiceResponse()
    if refused:
        reply.partial_success.rejected_spans, reply.partial_success.error_message = refused.total(), message
    return HttpResponse(reply.SerializeToString(), "application/x-protobuf")
