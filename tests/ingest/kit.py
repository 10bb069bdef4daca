"""Small traces, and a scriptable HTTP server."""

import io
import json
import re
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from everdict.schemas.base import parse
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import ExportItem
from ingest.files import read_traces

TRACE = "ab" * 16
START = datetime(2026, 1, 1, tzinfo=UTC)
ZERO = int(START.timestamp()) * 10**9


def _value(value):
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    return {"stringValue": value if isinstance(value, str) else json.dumps(value)}


def pairs(attributes):
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def span(number, attributes=(), parent=1, *, trace=TRACE, zero=ZERO, **more):
    """Span 1 is the root and lasts a second. Span n starts after n milliseconds."""
    return {
        "traceId": trace,
        "spanId": f"{trace[-8:]}{number:08x}",
        "parentSpanId": f"{trace[-8:]}{parent:08x}" if number > 1 and parent else "",
        "name": f"span {number}",
        "startTimeUnixNano": str(zero + (number * 10**6 if number > 1 else 0)),
        "endTimeUnixNano": str(zero + (number * 10**6 + 500_000 if number > 1 else 10**9)),
        "attributes": pairs(dict(attributes)),
        **more,
    }


def chat(text=None, prompt=10, completion=2, **more):
    said = {"gen_ai.output.messages": [{"role": "assistant", "parts": [{"type": "text", "content": text}]}]}
    tokens = {"gen_ai.usage.input_tokens": prompt, "gen_ai.usage.output_tokens": completion}
    return {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", **tokens, **(said if text else {}), **more}


def tool(name="search", **args):
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.arguments": args}


def agent(answer="Paris", root=(), **where):
    """Children first, as exporters send them."""
    steps = [chat(), tool(q="capital"), chat(answer, 20, 3)]
    return [*(span(number, step, **where) for number, step in enumerate(steps, 2)), span(1, root, **where)]


def export(spans, resource=()):
    return {"resourceSpans": [{"resource": {"attributes": pairs(dict(resource))}, "scopeSpans": [{"spans": spans}]}]}


def protobuf(document):
    import base64

    from google.protobuf.json_format import Parse
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    def as_base64(found):
        return f'{found[1]}"{base64.b64encode(bytes.fromhex(found[2])).decode()}"'

    text = re.sub(r'(Id": )"([0-9a-f]+)"', as_base64, json.dumps(document))
    return Parse(text, ExportTraceServiceRequest()).SerializeToString()


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(*contents, mapping=None):
    texts = (each if isinstance(each, str | bytes) else json.dumps(each) for each in contents)
    files = [(f"file{n}", io.BytesIO(text.encode() if isinstance(text, str) else text)) for n, text in enumerate(texts)]
    return list(read_traces(files, mapping and parse(SpanAttrMapping, mapping)))


def one(*contents, mapping=None):
    [trace] = read(*contents, mapping=mapping)
    return trace


def of_kind(trace, kind):
    return [event for event in trace.events if event.kind == kind]


def gist(trace):
    """The answer, the tools called, and the tokens in and out."""
    usage = trace.usage
    tokens = (usage.prompt_tokens, usage.completion_tokens) if usage else (None, None)
    return trace.answer, [call.name for call in of_kind(trace, "tool_call")], *tokens


GIST = ("Paris", ["search"], 30, 5)


def item(key="card/a#0", value=1.0, **more):
    scores = [
        {"graderId": "answer-match", "metric": "answer_match", "value": value, "pass": bool(value)},
        {"graderId": "j", "metric": "judge:j", "status": "unmeasured", "reason": "grader_error"},
    ]
    fields = {"key": key, "caseId": "a", "startedAt": START, "events": one(export(agent())).events, "scores": scores}
    return parse(ExportItem, fields | {"task": "Capital of France?"} | more)


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    def json(self):
        return json.loads(self.body)

    def get(self, name, default=None):
        return self.query.get(name, [default])[0]


class Server:
    """`answer` returns a status, a body and optionally headers. `faults` come first, by path, one a request."""

    def __init__(self, answer=None):
        self.requests, self.faults = [], {}
        self.answer = answer or self.answer
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
                owner.requests.append(
                    request := Request(self.command, url.path, parse_qs(url.query), self.headers, body)
                )
                fault = next((due.pop(0) for end, due in owner.faults.items() if due and url.path.endswith(end)), None)
                status, content, *headers = fault or owner.answer(request)
                data = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(status)
                usual = {"Content-Length": len(data), "Content-Type": "application/json"}
                for name, value in (usual | dict(*headers)).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_PATCH = serve

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *details):
        self._server.shutdown()
        self._server.server_close()
