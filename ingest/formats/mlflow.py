"""This module reads a trace as MLflow's REST API gives it, or as its client saves it with `Trace.to_json`."""

from collections.abc import Iterator

from ingest.formats import otlp
from ingest.spans.span import SCORES, UNFINISHED, Span
from ingest.values import Json, first, mapping_in


def spans_of(record: Json) -> Iterator[Span]:
    trace = mapping_in(record.get("trace")) or record
    info = first(trace, "trace_info", "info") or {}
    spans = trace.get("data", trace).get("spans")
    trace_id = first(info, "trace_id", "request_id")
    if not spans:
        raise ValueError(f"the trace {trace_id} has no spans")
    resource = {**(info.get("tags") or {}), SCORES: [_score(each) for each in _feedback(info)]}
    read = [otlp.span_of(_from_version_2(saved) if "context" in saved else saved, resource) for saved in spans]
    # MLflow waits for a span with no parent, which the trace of a run never has.
    resource[UNFINISHED] = info.get("state") == "IN_PROGRESS" and not any(span.is_top_of_run for span in read)
    yield from (span._replace(trace_id=trace_id or f"tr-{span.trace_id}") for span in read)


def _feedback(info: Json) -> list[Json]:
    return [each for each in info.get("assessments") or () if "feedback" in each and each.get("valid", True)]


def _score(assessment: Json) -> list[object]:
    return [assessment["assessment_name"], assessment["feedback"].get("value"), assessment.get("rationale")]


def _from_version_2(span: Json) -> Json:
    return {
        **span,
        **span["context"],
        "parentSpanId": span.get("parent_id"),
        "startTimeUnixNano": span["start_time"],
        "endTimeUnixNano": span.get("end_time"),
        "status": {"code": span.get("status_code"), "message": span.get("status_message")},
    }
