"""The three routes of GitHub's API that list, create and edit a pull request's comments."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "made-up-token"


class Comments(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.all = []
        self.read_only = False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, number, body, author="Bot"):
        self.all.append({"id": len(self.all) + 1, "number": number, "body": body, "user": {"type": author}})

    def on(self, number):
        return [comment for comment in self.all if comment["number"] == number]

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = {name: int(value) for name, [value] in parse_qs(url.query).items()}
        size = min(query.get("per_page", 30), 100)
        start = (query.get("page", 1) - 1) * size
        self._reply(200, self.server.on(int(url.path.split("/")[-2]))[start : start + size])

    def do_POST(self):
        if body := self._body():
            self.server.add(int(self.path.split("/")[-2]), body)
            self._reply(201, {})

    def do_PATCH(self):
        if body := self._body():
            self.server.all[int(self.path.split("/")[-1]) - 1]["body"] = body
            self._reply(200, {})

    def _body(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
        if self.server.read_only or self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self._reply(403, {"message": "Resource not accessible by integration"})
        return body

    def _reply(self, status, document):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *arguments):
        pass
