"""A model server on loopback whose every answer the test chooses."""

import itertools
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tools.real_clients import dialects


class Call(NamedTuple):
    tool: str
    id: str
    arguments: dict | str


class Request:
    """One request of the agent's, held open until the test answers it."""

    def __init__(self, number, body):
        self.number = number
        self.body = body
        self.answers = queue.Queue()

    @property
    def text(self):
        return "\n".join(_strings(self.body))

    @property
    def is_a_step_of_the_agent(self):
        """Codex may list its tools among its input, and offers them also when it only wants a formatted title."""
        if "input" in self.body:
            return "format" not in (self.body.get("text") or {})
        return bool(self.body.get("tools"))

    def say(self, text):
        self.answers.put((text, None))

    def call(self, tool, arguments):
        call = Call(tool, f"call_{self.number}", arguments)
        self.answers.put((None, call))
        return call.id


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = queue.Queue()
        self.numbers = itertools.count(1)
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        dialect = next((found for ending, found in dialects.BY_PATH.items() if path.endswith(ending)), None)
        if dialect is None:
            self.send_error(404)
            return
        request = Request(next(self.server.numbers), json.loads(body))
        if request.is_a_step_of_the_agent:
            self.server.requests.put(request)
        else:
            request.say("{}")  # The client wants a title or the like for itself.
        events = dialect(request, *request.answers.get())
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        """Keep the access log out of the test's output."""


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
