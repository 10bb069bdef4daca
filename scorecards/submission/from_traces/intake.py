"""This module takes in the traces of a push, which are sealed before anything else reads them."""

from collections.abc import Iterator
from typing import NamedTuple

from pydantic_core import to_json

from everdict.core import limits
from everdict.core.digests import text_digest
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.ingests import Push, PushedTrace
from everdict.schemas.judge_evidence import PastedSnapshot
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import SlotEvidence, Trace
from everdict.schemas.results import BrowserSnapshot, PromptSnapshot, RepoSnapshot, Snapshot
from everdict.schemas.scores import UPLOADED, Score
from everdict.schemas.trace import Message, first_task
from everdict.storage.blobs import find_blobs, open_blob
from ingest.artifacts import with_artifacts
from ingest.drafts import Written
from ingest.files import read_written
from ingest.store import seal_new
from ingest.transcripts.own import as_offsets, ending_of
from judges.graders.base import is_reserved
from scorecards.rules.verdicts.policy import LADDER
from scorecards.trials.trace_attempt import TraceLink

_TRANSCRIPTS = ("openai-chat", "inspect")
_OURS = {rule.match.metric for rule in LADDER.metrics} | {"error"}


class Arrival(NamedTuple):
    """This is what is known of a trace without holding it."""

    origin: str
    case_id: str | None
    trace_id: str | None
    task: str | None
    expected: str | None
    trial: int | None
    link: TraceLink
    content: str | None = None
    """For one from a file, this is a digest of all but where it was read."""
    identified: bool = False
    """It has an id or a start time, so another attempt could not have the same content."""
    is_transcript: bool = False
    """Its id is often only a row's number, which another file or dataset gives to another task."""

    @staticmethod
    def of(trace: Trace, link: TraceLink, content: str | None = None) -> "Arrival":
        facts = (trace.origin, trace.case_id, trace.trace_id, trace.task, trace.expected, trace.trial)
        return Arrival(*facts, link, content, bool(trace.trace_id or trace.started_at), trace.format in _TRANSCRIPTS)


def pushed(workspace: str, request: Push, mapping: SpanAttrMapping | None, prefix: str) -> list[Arrival]:
    arrivals: list[Arrival] = []

    def keyed() -> Iterator[tuple[str, Written]]:
        for number, (written, arrival) in enumerate(_read(workspace, request, mapping)):
            if number == limits.CASES:
                raise TooLarge(f"One ingest may hold at most {limits.CASES:,} traces.")
            arrival.link.key = f"{prefix}{number}"
            arrivals.append(arrival)
            yield arrival.link.key, written

    seal_new(workspace, keyed())
    return arrivals


def _read(workspace: str, request: Push, mapping: SpanAttrMapping | None) -> Iterator[tuple[Written, Arrival]]:
    for number, item in enumerate(request.traces):
        trace = _as_trace(item, where := f"traces[{number}]")
        link = TraceLink(snapshot=_snapshot(item.snapshot), scores=_scores(item, where) or None)
        yield Written.of(trace), Arrival.of(trace, link)
    blobs = zip(request.files, find_blobs(workspace, request.files), strict=True)
    for written in read_written(((file.path, open_blob(blob)) for file, blob in blobs), mapping):
        trace = written.trace
        content = text_digest(written.text.replace(f'"origin":{to_json(trace.origin).decode()}', "", 1))
        arrival = Arrival.of(trace, TraceLink(scores=_scores_in_file(trace) or None), content)
        yield Written.of(with_artifacts(trace)) if trace.evidence else written, arrival


def _as_trace(item: PushedTrace, where: str) -> Trace:
    events = as_offsets(item.trace)
    if item.evidence and item.evidence.final_answer is not None:
        t = events[-1].t if events else 0
        events.append(Message(kind="message", t=t, role="assistant", text=item.evidence.final_answer))
    times = [event.t for event in events]
    return Trace(
        **ending_of(events),
        trial=item.trial,
        format="everdict",
        origin=where,
        case_id=item.case_id,
        task=item.task or first_task(events),
        expected=item.expected,
        events=events,
        duration_ms=(max(times) - min(times) or None) if times else None,
        evidence=SlotEvidence(**dict(item.evidence)) if item.evidence else None,
    )


def _snapshot(given: PastedSnapshot | None) -> Snapshot | None:
    if given is None:
        return None
    kinds = {"prompt": PromptSnapshot, "repo": RepoSnapshot, "browser": BrowserSnapshot, "os-use": BrowserSnapshot}
    fields = given.model_dump(exclude_none=True) | {"kind": given.kind.replace("os-use", "browser")}
    return kinds[given.kind].model_validate(fields, extra="ignore")  # type: ignore[attr-defined,no-any-return]


def _is_ours(metric: str) -> bool:
    return is_reserved(plain := metric.strip().casefold()) or plain in _OURS


def _scores_in_file(trace: Trace) -> list[Score]:
    """Reads only our own format. A file of results also holds built-in metrics, which are measured anew."""
    return [
        Score(grader_id=UPLOADED, metric=score.name[:200], value=score.value, passed=score.passed)
        for score in (trace.scores or [])[: limits.SCORES_PER_GRADER]
        if trace.format == "everdict" and score.value is not None and not _is_ours(score.name)
    ]


def _scores(item: PushedTrace, where: str) -> list[Score]:
    for score in item.scores:
        if _is_ours(score.metric) or not 0 < len(score.metric) <= 200:
            raise BadRequest(f"{where}: the metric {score.metric[:200]!r} is reserved for everdict's own graders.")
        if score.status != "measured":
            score.value = score.passed = None
        elif score.value is None and score.passed is None:
            raise BadRequest(f"{where}: the score {score.metric!r} needs 'value' or 'pass'.")
        elif score.value is None:
            score.value = float(bool(score.passed))
    return [Score(**dict(score) | {"grader_id": UPLOADED}) for score in item.scores]
