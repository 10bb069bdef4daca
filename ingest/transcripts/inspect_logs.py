"""This module reads Inspect's logs: one JSON document, or a `.eval` archive with a file for each sample."""

import json
import sys
from collections.abc import Iterator
from itertools import takewhile
from typing import IO, Any

from everdict.core.documents import refuse_crowded_json
from everdict.core.limits import in_mib
from everdict.core.text import as_text
from everdict.core.tokens import output_with_reasoning
from ingest import limits
from ingest.drafts import Draft, malformed
from ingest.messages.shapes import Call, Result, Turn
from ingest.messages.turns import turn_of, turns_in
from ingest.records import Records
from ingest.spans.usage import cache_counts
from ingest.values import Json, amount, count

_ATTACHMENT = "attachment://"
# The rest of a model's event repeats the whole conversation so far.
_EVENT_KEYS = ("event", "type", "output", "id", "function", "arguments", "error", "result")


def read_json(records: Records) -> Iterator[Draft]:
    for log in records:
        yield from (_sample(sample, log, records.name) for sample in log.get("samples") or ())


def read_archive(stream: IO[bytes], name: str) -> Iterator[Draft]:
    # Recent logs are compressed with Zstandard.
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    def member(path: str) -> Any:
        if archive.getinfo(path).file_size > limits.RECORD_BYTES:
            raise ValueError(f"it is over the limit of {in_mib(limits.RECORD_BYTES)}")
        refuse_crowded_json(text := archive.read(path).decode())
        return json.loads(text)

    try:
        with zipfile.ZipFile(stream) as archive:
            # A sample that was run again is in the archive twice, and the later one counts.
            paths = dict.fromkeys(archive.namelist())
            if not (headers := [path for path in ("header.json", "_journal/start.json") if path in paths]):
                raise ValueError("this zip archive has no header.json")
            log = member(headers[0])
            for path in sorted((path for path in paths if path.startswith("samples/")), key=lambda p: (len(p), p)):
                if path.endswith(".json"):
                    with malformed(f"{name}, {path}", "inspect"):
                        draft = _sample(member(path), log, name)
                    yield draft
    except (zipfile.BadZipFile, ZstdError, RuntimeError) as error:
        raise ValueError(str(error)) from error


def _sample(stored: Json, log: Json, name: str) -> Draft:
    sample = _with_attachments(stored)
    epoch, target, given = sample.get("epoch", 1), sample.get("target"), sample["input"]
    if type(target) is list and len(target) == 1:
        [target] = target
    draft = Draft(
        "inspect",
        f"{name}, sample {sample['id']}, epoch {epoch}",
        traceId=sample.get("uuid"),
        caseId=sample["id"],
        trial=epoch - 1,
        task=given if type(given) is str else "\n".join(t.text for t in turns_in(given, "user") if t.role == "user"),
        expected=as_text(target) if target else None,
        durationMs=(amount(sample.get("total_time")) or 0) * 1000 or None,
    )
    _add_work(draft, sample)
    output = sample.get("output") or {}
    replies = turns_in(output, "assistant")
    if answer := output.get("completion") or (replies[0].text if replies else None):
        draft.answer(answer)
    if replies:
        draft.end(replies[-1].stop)
    for scorer, score in (sample.get("scores") or {}).items():
        draft.score(scorer, score.get("value"), score.get("explanation"))
    if error := sample.get("error"):
        draft.add("error", message=error["message"])
        draft.fail("HARNESS_RUN_FAILED", error["message"])
    if log.get("status") != "success":
        draft.note("warnings", f"The log's status is {log.get('status', 'started')!r}, so it may lack samples.")
    return draft


def _add_work(draft: Draft, sample: Json) -> None:
    # What follows the first scorer is the grading, whose model calls are not the agent's.
    events = list(takewhile(lambda e: e.get("type") not in ("scorer", "scorers"), sample.get("events") or ()))
    outputs = [event["output"] for event in events if event["event"] == "model"]
    usages = [(output.get("model"), output.get("usage")) for output in outputs]
    usages = usages or list((sample.get("model_usage") or {}).items())
    turns = [turn_of(message, "user") for message in sample.get("messages") or ()]
    # Subagents' calls, and those that compaction dropped from the messages, are only among the events.
    listed = {call.id for turn in turns for call in turn.calls}
    for event in events:
        if event["event"] == "tool" and event["id"] not in listed:
            draft.say(Turn("assistant", calls=[Call(event["id"], event["function"], event.get("arguments"))]))
            draft.say(Turn("tool", results=[Result(event["id"], not event.get("error"), event.get("result"))]))
    for turn in turns:
        if turn.role == "assistant" and usages:
            _add_call(draft, *usages.pop(0))
        draft.say(turn)
    for model, usage in usages:
        _add_call(draft, model, usage)


def _add_call(draft: Draft, model: str | None, usage: Json | None) -> None:
    if not usage:
        draft.add("llm_call", model=model)
        return
    keys = ("input_tokens", "output_tokens", "total_tokens", "input_tokens_cache_read", "input_tokens_cache_write")
    prompt, completion, total, *cached = (count(usage.get(key)) or 0 for key in keys)
    # Whether the input counts cached tokens depends on the provider and the release. The total tells.
    if prompt + sum(cached) + completion <= total:
        prompt += sum(cached)
    output = output_with_reasoning(prompt, completion, total)
    cost = {"inputTokens": prompt, "outputTokens": output, "usd": amount(usage.get("total_cost"))}
    draft.add("llm_call", model=model, cost=cost | cache_counts(*cached))


def _with_attachments(stored: Json) -> Any:
    attachments, room = stored.get("attachments") or {}, limits.RECORD_BYTES

    def resolved(value: Any) -> Any:
        nonlocal room
        if type(value) is dict:
            return {key: resolved(item) for key, item in value.items()}
        if type(value) is list:
            return [resolved(item) for item in value]
        if type(value) is str and value.startswith(_ATTACHMENT):
            value = attachments.get(value.removeprefix(_ATTACHMENT), value)
            if (room := room - len(value)) < 0:
                raise ValueError(f"with its attachments, a sample is over the limit of {in_mib(limits.RECORD_BYTES)}")
        return value

    events = [{key: event[key] for key in _EVENT_KEYS if key in event} for event in stored.get("events") or ()]
    return resolved({**stored, "attachments": None, "events": events})
