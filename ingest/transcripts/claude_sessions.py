"""This module reads the session logs that Claude Code keeps under ~/.claude/projects, and those of subagents."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ingest.drafts import Draft, Written, malformed
from ingest.messages.turns import turn_of
from ingest.records import Extent, Records, SpillFile
from ingest.transcripts.claude_code import Session
from ingest.values import Json, mapping_in, moment_of, nanoseconds

FORMAT = "claude-code-session"
_FIELDS = ("type", "subtype", "message", "timestamp", "error", "isApiErrorMessage", "isSidechain", "agentId")
_SUBAGENT_TOOLS = ("Task", "Agent")
# The log shows a command such as /exit, and what it prints, as messages of the user.
_LOCAL_COMMAND = ("<command-name>", "<local-command-", "<bash-input>", "<bash-stdout>")


class Log(NamedTuple):
    origin: str
    session_id: str | None
    events: list[Json]


def matches(record: Json) -> bool:
    kind = record.get("type")
    if kind in ("summary", "file-history-snapshot"):
        return "leafUuid" in record or "snapshot" in record
    return type(kind) is str and "sessionId" in record


def read(records: Records) -> Iterator[Log]:
    origin, session_id, events = records.name, None, list[Json]()
    for record in records:
        if type(record.get("message")) is not dict and record["type"] not in ("user", "assistant"):
            continue
        if _is_noise(record):
            continue
        # A resumed session keeps the id of the old one on its early lines, but only a new one has no parent.
        if events and record.get("sessionId") != session_id and not record.get("parentUuid"):
            yield Log(origin, session_id, events)
            origin, events = str(records), []
        session_id = record.get("sessionId")
        event = {key: record[key] for key in _FIELDS if key in record}
        event["starts"] = not record.get("parentUuid")
        event["called_agent"] = mapping_in(record.get("toolUseResult")).get("agentId")
        events.append(event)
    # A folder of sessions also holds logs with no conversation in them, which are no attempts.
    yield Log(origin, session_id, events)


def _is_noise(record: Json) -> bool:
    message = record["message"]
    if record["type"] == "assistant":
        return message.get("model") == "<synthetic>" and not record.get("isApiErrorMessage")
    content = message.get("content")
    is_command = type(content) is str and content.startswith(_LOCAL_COMMAND)
    return bool(is_command or record.get("isMeta") or record.get("isCompactSummary"))


class Logs:
    """This holds logs on disk until every file is read, since a session's subagents each have a file of their own."""

    def __init__(self, file: SpillFile) -> None:
        self._file = file
        self._sessions: list[tuple[str, str | None, Extent]] = []
        self._subagents: dict[str | None, list[tuple[str, str | None, Extent]]] = defaultdict(list)

    def add(self, log: Log) -> None:
        place = (log.origin, log.session_id, self._file.write(log.events))
        if not all(event.get("isSidechain") for event in log.events):
            self._sessions.append(place)
        elif log.events:
            self._subagents[log.session_id].append(place)

    def sessions(self) -> Iterator[Written]:
        for origin, session_id, extent in self._sessions:
            events = self._file.read(extent)
            for _, _, subagent in self._subagents.get(session_id, ()):
                events += self._file.read(subagent)
            with malformed(origin, FORMAT):
                yield _draft_of(Log(origin, session_id, events)).write()
        # A subagent whose session was not given is an attempt of its own.
        for session_id in sorted(self._subagents.keys() - {place[1] for place in self._sessions}, key=str):
            for origin, _, extent in self._subagents[session_id]:
                events = [event | {"isSidechain": False} for event in self._file.read(extent)]
                with malformed(origin, FORMAT):
                    yield _draft_of(Log(origin, events[0].get("agentId"), events)).write()


def _draft_of(log: Log) -> Draft:
    session, events = Session(log.origin), log.events
    session.draft.facts |= {"format": FORMAT, "traceId": log.session_id}
    if any(event.get("isSidechain") for event in events) and all(event.get("timestamp") for event in events):
        events = sorted(events, key=lambda event: nanoseconds(event["timestamp"]))
    for event in events:
        subagent = (event.get("agentId") or "subagent") if event.get("isSidechain") else None
        session.take(event | {"parent_tool_use_id": subagent})
    # A log has no line for its result. It has ended if the last thing in it is a reply that calls no tool.
    last = next(event for event in reversed(events) if not event.get("isSidechain"))
    if last["type"] == "assistant":
        reply = turn_of(last["message"], "assistant")
        if not reply.pending_calls() and reply.stop != "tool_use" and (reply.text or reply.stop):
            session.result = {"result": reply.text}
    session.took = session.draft.t
    if session.zero:
        session.draft.facts["startedAt"] = moment_of(session.zero)
    draft = session.close()
    if _lacks_a_subagent(draft, events):
        draft.unread("A subagent's log was not given with the session. It is in the session's folder `subagents`.")
    return draft


def _lacks_a_subagent(draft: Draft, events: list[Json]) -> bool:
    named = {event["called_agent"] for event in events} - {None}
    if not named.issubset(event.get("agentId") for event in events):
        return True
    # A call that starts a subagent names it only if it ends well, and only in newer releases.
    started = sum(event["kind"] == "tool_call" and event["name"] in _SUBAGENT_TOOLS for event in draft.events)
    naming = sum(event["called_agent"] is not None for event in events)
    unnamed_logs = sum(bool(e.get("isSidechain") and e["starts"] and e.get("agentId") not in named) for e in events)
    return started > naming + unnamed_logs
