"""Langfuse and LangSmith, as their official SDKs describe them. live/test_sdks.py holds both to those SDKs."""

import io
import json
from datetime import UTC, datetime, timedelta

from ingest.formats.otlp_protobuf import spans_in
from ingest.values import moment_of
from tests.ingest.kit import Server

PAGE = 2


def page(rows, cursor):
    start = int(cursor or 0)
    return rows[start : start + PAGE], str(start + PAGE) if start + PAGE < len(rows) else None


def within(moment, since, until):
    at = datetime.fromisoformat(moment)
    return (not since or datetime.fromisoformat(since) <= at) and (not until or at < datetime.fromisoformat(until))


class Langfuse(Server):
    SECRET = "pk-made-up:sk-made-up"

    def __init__(self, current=True):
        super().__init__()
        self.current, self.rows, self.scores = current, {}, {}

    def answer(self, request):
        if request.headers["Authorization"] != "Basic cGstbWFkZS11cDpzay1tYWRlLXVw":
            return 401, {"message": f"Invalid credentials {request.headers['Authorization']}"}
        match request.path.removeprefix("/api/public/").split("/"), self.current:
            case ["projects"], _:
                return 200, {
                    "data": [{"id": "p1", "name": "p", "metadata": {}, "organization": {"id": "o", "name": "o"}}]
                }
            case ["otel", "v1", "traces"], _:
                self.rows |= {
                    (s.trace_id, s.span_id, s.start): _observation(s) for s in spans_in(io.BytesIO(request.body))
                }
                return 200, {}
            case ["scores"], True:
                self._keep(request.json())
                return 202, {"message": "Accepted"}
            case ["scores"], False:
                return 400, {"message": "Expected object, received array"}
            case ["ingestion"], False:
                self._keep(event["body"] | {"timestamp": event["timestamp"]} for event in request.json()["batch"])
                return 207, {"successes": [], "errors": []}
            case ["v2", "observations"], True:
                return 200, self._observations(request)
            case ["traces"], False:
                since, until, tag = map(request.get, ("fromTimestamp", "toTimestamp", "tags"))
                traces = [
                    t for t in self._traces() if within(t["timestamp"], since, until) and tag in (None, *t["tags"])
                ]
                number = int(request.get("page"))
                meta = {"page": number, "totalPages": -(-len(traces) // PAGE)}
                return 200, {"data": page(traces, (number - 1) * PAGE)[0], "meta": meta}
            case ["traces", id], False if found := [trace for trace in self._traces() if trace["id"] == id]:
                return 200, found[0] | {"observations": [row for row in self.rows.values() if row["traceId"] == id]}
        return 404, {"message": "Not found"}

    def tag(self, key, value):
        for row in self.rows.values():
            row["tags"] = [f"{key}:{value}"]

    def copies(self):
        return len(self._traces()), sorted((score["name"], score["value"]) for score in self.scores.values())

    def _keep(self, scores):
        self.scores |= {(score["id"], score["name"], score["timestamp"][:10]): score for score in scores}

    def _traces(self):
        roots = (row for row in self.rows.values() if row["isRootObservation"])
        return [{"id": row["traceId"], "timestamp": row["startTime"], "tags": row["tags"]} for row in roots]

    def _observations(self, request):
        # A page can be empty and still have a cursor.
        if not request.get("cursor"):
            return {"data": [], "meta": {"cursor": "0"}}
        tags = [tag for condition in json.loads(request.get("filter", "[]")) for tag in condition["value"]]
        hidden = set() if "io" in request.get("fields", "") else {"input", "output", "usageDetails"}
        rows = [
            {key: value for key, value in row.items() if key not in hidden}
            for row in self.rows.values()
            if request.get("traceId") in (None, row["traceId"]) and set(tags) <= set(row["tags"])
            if row["isRootObservation"] or not request.get("isRootObservation")
            if within(row["startTime"], request.get("fromStartTime"), request.get("toStartTime"))
        ]
        data, cursor = page(rows, request.get("cursor"))
        return {"data": data, "meta": {"cursor": cursor}}


def _observation(span):
    attributes = span.attributes
    usage = {}
    if "gen_ai.usage.input_tokens" in attributes:
        # The server takes cached tokens out of the input.
        prompt, completion = attributes["gen_ai.usage.input_tokens"], attributes["gen_ai.usage.output_tokens"]
        usage = {"input": prompt - 4, "input_cached_tokens": 4, "output": completion, "total": prompt + completion}
    return {
        "id": span.span_id,
        "traceId": span.trace_id,
        "projectId": "p1",
        "parentObservationId": span.parent_id,
        "isRootObservation": span.parent_id is None,
        "type": attributes["openinference.span.kind"].replace("LLM", "GENERATION"),
        "name": span.name,
        "level": "DEFAULT",
        "startTime": moment_of(span.start).isoformat(),
        "endTime": moment_of(span.end).isoformat(),
        "input": attributes.get("input.value"),
        "output": attributes.get("output.value"),
        "model": attributes.get("gen_ai.request.model"),
        "usageDetails": usage,
        "tags": [],
    }


class LangSmith(Server):
    SECRET = "made-up-key"
    PROJECT = {"id": "0" * 31 + "1", "tenant_id": "0" * 31 + "2", "reference_dataset_id": None}

    def __init__(self, current=True):
        super().__init__()
        self.current, self.projects, self.runs, self.feedback = current, [], {}, {}
        self.now = datetime.now(UTC)

    def answer(self, request):
        if request.headers["x-api-key"] != self.SECRET:
            return 401, {"detail": f"Invalid token {request.headers['x-api-key']}"}
        body = request.json() if request.body else {}
        match request.method, request.path.removeprefix("/api/v1").split("/")[1:]:
            case "GET", ["sessions"]:
                return 200, [project for project in self.projects if project["name"] == request.get("name")]
            case "POST", ["sessions"]:
                self.projects.append(self.PROJECT | {"id": f"{len(self.projects) + 1:032}", "name": body["name"]})
                return 200, self.projects[-1]
            case "POST", ["runs", "batch"] if not all(self._is_recent(run) for run in body["post"]):
                return 422, {"detail": "start_time must be within 24 hours of the current time"}
            case "POST", ["runs", "batch"]:
                if any(run["id"] in self.runs for run in body["post"]):
                    return 409, {"detail": "Run already exists"}
                self.runs |= {run["id"]: run for run in body["post"]}
                return 202, {}
            case _, ["feedback", *_] if abs(body["score"] or 0) > 99999.9999:
                return 422, {"detail": "score must be between -99999.9999 and 99999.9999 inclusive"}
            case "POST", ["feedback"] if self.runs.get(body["run_id"], {}).get("session_id") == body["session_id"]:
                return (200, body) if self.feedback.setdefault(body["id"], body) is body else (409, {})
            case "PATCH", ["feedback", id]:
                self.feedback[id] |= body
                return 200, {}
            case "GET", ["api", "v2", "traces", id, "runs"] if self.current:
                runs, cursor = page([run for run in self.runs.values() if run["trace_id"] == id], request.get("cursor"))
                return 200, {"items": [_selected(run, request.query["selects"]) for run in runs], "next_cursor": cursor}
            case "POST", ["api", "v2", "traces", "query"] if self.current:
                runs, cursor = page(self._roots(body["min_start_time"], body["max_start_time"]), body.get("cursor"))
                return 200, {
                    "items": [{"root_run": _selected(run, body["selects"])} for run in runs],
                    "next_cursor": cursor,
                }
            case "POST", ["runs", "query"] if not self.current:
                of_trace = [run for run in self.runs.values() if run["trace_id"] == body.get("trace")]
                runs, cursor = page(
                    self._roots(body.get("start_time"), None) if body.get("is_root") else of_trace, body.get("cursor")
                )
                return 200, {"runs": runs, "cursors": {"next": cursor}}
        return 404, {"detail": "Not found"}

    def tag(self, key, value):
        for run in self.runs.values():
            run["extra"]["metadata"][key] = value

    def copies(self):
        scores = (
            (each["key"], each["value"] if each["score"] is None else each["score"]) for each in self.feedback.values()
        )
        return len(self._roots(None, None)), sorted(scores)

    def _is_recent(self, run):
        return abs(self.now - datetime.fromisoformat(run["start_time"])) <= timedelta(days=1)

    def _roots(self, since, until):
        return [
            run
            for run in self.runs.values()
            if run["id"] == run["trace_id"] and within(run["start_time"], since, until)
        ]


def _selected(run, selects):
    parents = [run["parent_run_id"]] if "parent_run_id" in run else []
    whole = run | {"run_type": run["run_type"].upper(), "status": "SUCCESS", "parent_run_ids": parents}
    return {key: value for key, value in (whole | run["extra"]).items() if key.upper() in selects}
