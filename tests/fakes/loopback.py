"""A scripted HTTP server on loopback, and the replies that any fake model server can give."""

import json
import re
import select
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat


@dataclass
class Say:
    """A model's reply, which each fake puts in its own wire format."""

    text: str | Iterable[str] = ""  # An iterable gives the pieces, and may be endless.
    thinking: str | Iterable[str] = ""
    calls: list = field(default_factory=list)
    wait: float = 0  # Silence before the headers, as while a model loads.
    pace: float = 0  # Seconds between pieces.
    ending: str = "stop"  # Or "length"; "missing" (no last line); "drop"; "stall".
    error: str | dict | None = None  # Sent inside the 200, in place of the ending.


@dataclass
class Raw:
    """An HTTP answer, as given. A dict is sent as JSON, and an iterable of bytes in chunks."""

    status: int = 200
    body: str | bytes | dict | Iterable[bytes] = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    method: str
    path: str
    headers: dict  # With names in lower case.
    body: dict


def say(text="", **details):
    return Say(text, **details)


def call(name, /, **arguments):
    return Say(calls=[{"name": name, "arguments": arguments}])


def calls(*several, text="", **details):
    return Say(text, calls=[one for reply in several for one in reply.calls], **details)


def silence():
    """Not a byte, until the client leaves."""
    return Say(wait=float("inf"))


def html(status=200, title="Error"):
    page = f"<!DOCTYPE html>\n<html><head><title>{title}</title></head>\n<body></body></html>"
    return Raw(status, page, {"Content-Type": "text/html"})


def pieces(text):
    return re.findall(r"\S+\s*|\s+", text) if isinstance(text, str) else text


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        fake = self.server.fake
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = {}
        with suppress(ValueError):
            body = json.loads(sent)
        seen = Seen(self.command, self.path, headers, body)
        fake.seen.append(seen)
        try:
            self.send(fake.answer(seen, self))
        except ConnectionError:
            self.close_connection = True
            fake.client_left.set()

    do_GET = do_POST = do_HEAD = do_DELETE = do_PUT = serve

    def send(self, raw):
        body, headers = raw.body, raw.headers
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **headers}
        body = body.encode() if isinstance(body, str) else body
        whole = isinstance(body, bytes)
        length = {"Content-Length": len(body)} if whole else {"Transfer-Encoding": "chunked"}
        self.send_response(raw.status)
        for name, value in {**headers, **length}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD":
            return
        if whole:
            self.wfile.write(body)
            return
        for chunk in body:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def pause(self, seconds):
        """Like a real server, it notices a client that leaves in the meantime."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            gone, _, _ = select.select([self.connection], [], [], min(left, 0.05))
            if gone or self.server.fake.closing:
                raise ConnectionAbortedError

    def break_off(self, ending):
        if ending == "stall":
            self.pause(float("inf"))
        if ending == "drop":
            raise ConnectionAbortedError

    def log_message(self, *_):
        pass


class QuietServer(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


class FakeServer:
    """`replies` is an iterable, or one function of the request's body; so may each reply be.

    `requests` holds the bodies of the chat requests, and `seen` every request.
    """

    def __init__(self, replies=(), *, port=0):
        self.replies = repeat(replies) if callable(replies) else iter(replies)
        self.requests = []
        self.seen = []
        self.client_left = threading.Event()
        self.closing = False
        self._turn = threading.Lock()
        self._server = QuietServer(("127.0.0.1", port), Exchange)
        self._server.fake = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing = True
        self._server.shutdown()
        self._server.server_close()

    def answer(self, seen, exchange):
        raise NotImplementedError

    def next_reply(self, body, exchange):
        with self._turn:
            self.requests.append(body)
            reply = next(self.replies, "I have nothing more to do.")
        reply = reply(body) if callable(reply) else reply
        reply = Say(reply) if isinstance(reply, str) else reply
        reply = calls(*reply) if isinstance(reply, list) else reply
        if isinstance(reply, Say):
            exchange.pause(reply.wait)
        return reply
