"""A loopback endpoint that records each request and answers from a script, as OpenAI or as Anthropic."""

import contextlib
import json
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

PASS = json.dumps({"reason": "It is right.", "score": 1, "pass": True})
FAIL = json.dumps({"reason": "It is wrong.", "score": 0, "pass": False})


class Raw(NamedTuple):
    """A whole response. The body is JSON, bytes, or a generator of bytes that is sent without a length."""

    status: int
    body: Any = b""
    headers: dict = {}


class Said(NamedTuple):
    text: str | None
    cut_off: bool = False
    usage: dict = {}


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: Any
    port: int
    """The client's, which tells connections apart."""

    @property
    def prompt(self):
        [message] = self.body["messages"]
        return message["content"] if isinstance(message["content"], str) else message["content"][-1]["text"]


def _completion(request, said):
    if request.path.endswith("/messages"):
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": [{"type": "text", "text": said.text}] if said.text else [],
            "stop_reason": "max_tokens" if said.cut_off else "end_turn",
            "usage": {"input_tokens": 100, "output_tokens": 10} | said.usage,
        }
    message = {"role": "assistant", "content": said.text}
    return {
        "choices": [{"message": message, "finish_reason": "length" if said.cut_off else "stop"}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10} | said.usage,
    }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, json.loads(sent or "null"), self.client_address[1])
        status, body, extra = self.server.respond(request)
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        framing = {"content-length": str(len(body))} if isinstance(body, bytes) else {"connection": "close"}
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in ({"content-type": "application/json"} | framing | extra).items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

    do_GET = do_POST = answer

    def log_message(self, *args):
        """Silent."""


class MockModel(ThreadingHTTPServer):
    """A reply is text, `Said`, `Raw`, or a function from the request to one of those. The last reply repeats."""

    request_queue_size = 256

    def __init__(self, *replies, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        self.origin = f"http://{host}:{self.server_port}"
        self.requests = []
        self._lock = threading.Lock()
        self.say(*replies or [PASS])

    def say(self, *replies):
        self._replies = list(replies)

    def spec(self, **more):
        """As a judge's `model`."""
        return {"provider": "openai", "model": "mock", "baseUrl": f"{self.origin}/v1"} | more

    def respond(self, request):
        with self._lock:
            self.requests.append(request)
            reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Raw):
            return reply
        return Raw(200, _completion(request, reply if isinstance(reply, Said) else Said(reply)))

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


def with_tls(server, folder):
    """Returns the server, and its certificate for the name localhost."""
    key, certificate = folder / "key", folder / "certificate"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    extra = ["-addext", "subjectAltName=DNS:localhost", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *extra], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    return server, certificate


def a_judge(model, id="right", **settings):
    return {"id": id, "kind": "model", "rubric": f"Is it {id}?", "model": model.spec(**settings)}


def failing(*words):
    """A reply that fails the runs in which the agent said one of these."""
    return lambda request: FAIL if any(word in request.prompt for word in words) else PASS
