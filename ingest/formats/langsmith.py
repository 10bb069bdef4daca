"""This module reads a LangSmith run, as its SDK writes it or as either version of its API returns it."""

from collections.abc import Iterator

from ingest.spans.span import Span
from ingest.values import Json, first, mapping_in, nanoseconds


def metadata_of(run: Json) -> Json:
    return run.get("metadata") or (run.get("extra") or {}).get("metadata") or {}


def spans_of(run: Json, parent: Span | None = None) -> Iterator[Span]:
    outputs = mapping_in(run.get("outputs"))
    attributes = {
        **{f"langsmith.metadata.{key}": value for key, value in metadata_of(run).items()},
        "langsmith.span.kind": run["run_type"],
        "langsmith.span.tags": run.get("tags") or None,
        "gen_ai.prompt": run.get("inputs"),
        "gen_ai.completion": run.get("outputs"),
        "gen_ai.response.model": outputs.get("model") if str(run["run_type"]).lower() == "llm" else None,
        "gen_ai.usage.cost": run.get("total_cost"),
    }
    # The server writes 0 for a run that it has no counts for.
    if run.get("prompt_tokens") or run.get("completion_tokens"):
        attributes["gen_ai.usage.input_tokens"] = run.get("prompt_tokens")
        attributes["gen_ai.usage.output_tokens"] = run.get("completion_tokens")
        attributes["gen_ai.usage.total_tokens"] = run.get("total_tokens")
    parent_id = run.get("parent_run_id") or (run.get("parent_run_ids") or [parent and parent.span_id])[-1]
    span = Span(
        str(first(run, "trace_id") or (parent.trace_id if parent else parent_id or run["id"])),
        str(run["id"]),
        parent_id,
        run["name"],
        nanoseconds(run["start_time"]),
        nanoseconds(run["end_time"]) if run.get("end_time") else 0,
        run.get("error") or ("" if str(run.get("status")).lower() in ("error", "cancelled") else None),
        {key: value for key, value in attributes.items() if value is not None},
        {},
    )
    yield span
    for child in run.get("child_runs") or ():
        yield from spans_of(child, span)
