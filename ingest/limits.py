"""This module holds the limits on traces. docs/limits.md states the main ones for users."""

from everdict.core.limits import MIB

# One record of a file: a span, a sample, a transcript or a protobuf export. Files have no limit, since they stream.
RECORD_BYTES = 128 * MIB
SPANS_PER_TRACE = 50_000
# Spans repeat the whole conversation in each model call, so they weigh far more than the events made of them.
SPAN_BYTES_PER_TRACE = 128 * MIB
KEY_CHARS = 500
TRACES_PER_RUN = 100

OTLP_BODY_BYTES = 32 * MIB
OTLP_SPANS = 50_000

REPLY_BYTES = 64 * MIB
REQUEST_SEC = 30.0
PAGES = 1000
TRIES = 5
WAIT_SEC = 60.0

IMAGE_BYTES = 4 * MIB
TEXT_BYTES = 1 * MIB
ARTIFACT_SEC = 10.0
WEBHOOK_SEC = 10.0
