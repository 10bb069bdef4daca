"""Anthropic's and OpenAI's APIs on a container's loopback. Its model asks for one edit, and then says it is done.

The model's name can ask for a refusal in place of that, as in `status-429`.
"""

import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "made-up-key-0123456789"
FIXED = "def add(a, b):\n    return a + b\n"
DONE = "Fixed add."
REFUSALS = {
    "full-context": {
        "anthropic": (400, "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum"),
        "openai": (400, "context_length_exceeded", "Your input exceeds the context window of this model."),
    },
    "spent-quota": {
        "anthropic": (400, "invalid_request_error", "You have reached your specified API usage limits."),
        "openai": (429, "insufficient_quota", "You exceeded your current quota."),
    },
    "unknown": {
        "anthropic": (404, "not_found_error", "model: unknown"),
        "openai": (400, "model_not_found", "The requested model 'unknown' does not exist."),
    },
}


def anthropic(body):
    results = json.dumps(body["messages"]).count('"tool_result"')
    path = "/tmp/everdict-work/add.py"
    calls = [("Read", {"file_path": path}), ("Edit", {"file_path": path, "old_string": "a - b", "new_string": "a + b"})]
    if results < len(calls) and body.get("tools"):
        name, arguments = calls[results]
        block = {"type": "tool_use", "id": f"toolu_{results}", "name": name, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use"
    else:
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}, "end_turn"
    usage = {"input_tokens": 100, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 0, "output_tokens": 1}
    message = {"id": f"msg_{results}", "type": "message", "role": "assistant", "model": body["model"], "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 50}}
    yield {"type": "message_stop"}


def openai(body):
    if any(item.get("type") == "function_call_output" for item in body["input"]):
        item = {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]}
    else:
        arguments = json.dumps({"cmd": "sed -i 's/a - b/a + b/' add.py"})
        item = {"type": "function_call", "call_id": "call_1", "name": "exec_command", "arguments": arguments}
    usage = {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 900}, "output_tokens": 50}
    usage |= {"output_tokens_details": {"reasoning_tokens": 20}, "total_tokens": 1050}
    yield {"type": "response.created", "response": {"id": "r"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "r", "usage": usage}}


class Api(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if KEY not in (self.headers["x-api-key"], self.headers.get("authorization", "").removeprefix("Bearer ")):
            return self.refuse(401, "authentication_error")
        if body["model"] == "status-429":
            return self.refuse(429, "rate_limit_error")
        if body["model"] in REFUSALS:
            return self.refuse(*REFUSALS[body["model"]]["anthropic" if "/messages" in self.path else "openai"])
        stream = anthropic(body) if "/messages" in self.path else openai(body)
        text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in stream)
        return self.reply(200, "text/event-stream", text)

    def refuse(self, status, kind, message=None):
        error = {"type": kind, "code": kind, "message": message or kind}
        self.reply(status, "application/json", json.dumps({"type": "error", "error": error}))

    def reply(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 8099), Api)
    # The command ends once the port is open, and its child serves.
    if os.fork() == 0:
        server.serve_forever()
