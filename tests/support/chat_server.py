"""A model server on loopback that answers as a test tells it to, and remembers what it was asked."""

import json
import re
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HANG = object()
DROP = object()
PATIENCE = 120
"""Seconds after which a wait counts as a failure. It is long because nothing waits it out unless it is broken."""


@dataclass(frozen=True)
class Received:
    path: str
    headers: dict
    raw: bytes
    body: dict
    time: float

    @property
    def text(self):
        """The words of the first message, without its pictures."""
        content = self.body["messages"][0]["content"]
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


@dataclass(frozen=True)
class Response:
    status: int
    body: dict | str
    headers: dict = field(default_factory=dict)


def says(content, finish="stop", refusal=None):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    return {
        "choices": [{"index": 0, "finish_reason": finish, "message": message}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107},
    }


def fails(status, message="down", code=None, headers=None):
    return Response(status, {"error": {"message": message, "code": code}}, headers or {})


def steady(request):
    """An option that follows from every byte of the messages, so a mix-up of prompts or frames shows in the scores."""
    keys = re.findall(r"^\(\w+\)", request.text, re.M)
    return says(keys[zlib.crc32(json.dumps(request.body["messages"]).encode()) % len(keys)])


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


class ChatServer(ThreadingHTTPServer):
    """`respond` turns a request into a body, a status, a `Response`, `HANG` or `DROP`."""

    request_queue_size = 128

    def __init__(self, respond=steady):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.received = []
        self.pages = {}
        self.closing = threading.Event()
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"

    @property
    def requests(self):
        return [request.body for request in self.received]

    def script(self, *steps):
        """Give these responses in turn, and then repeat the last. A step may itself be a function of the request."""
        remaining, lock = list(steps), threading.Lock()

        def respond(request):
            with lock:
                step = remaining.pop(0) if len(remaining) > 1 else remaining[0]
            return step(request) if callable(step) else step

        self.respond = respond

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(raw := self.rfile.read(length)) < length:
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(self.path, headers, raw, json.loads(raw), time.monotonic())
        self.server.received.append(request)
        step = self.server.respond(request)
        if step is HANG:
            self.server.closing.wait()
        elif step is not DROP:
            self._send(
                fails(step) if isinstance(step, int) else Response(200, step) if isinstance(step, dict) else step
            )

    def do_GET(self):
        page = self.server.pages.get(self.path)
        self._send(Response(200, page) if page else fails(404))

    def _send(self, response):
        data = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        self.send_response(response.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **response.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        # Tests kill the client on purpose.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass


def saved_replies(run):
    """Every whole line under replies/, read without the code under test."""
    texts = [path.read_text() for path in sorted(Path(run).glob("replies/*.jsonl"))]
    return [json.loads(line) for text in texts for line in text.split("\n")[:-1]]


def saved_scores(run):
    """scores.json without the seconds, which alone may differ between two runs with the same replies."""
    scores = json.loads((Path(run) / "scores.json").read_text())
    scores["usage"] = {name: value for name, value in scores["usage"].items() if "seconds" not in name}
    return scores


def items_by_text(run):
    items = [json.loads(line) for line in (Path(run) / "items.jsonl").read_text().splitlines()]
    found = {item["prompt"]["setting"] + item["prompt"]["text"]: item for item in items}
    assert len(found) == len(items), "two items have the same words, so a request cannot be traced to its item"
    return found
