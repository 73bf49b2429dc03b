"""The proxy between a contestant and Ollama, which measures all contestants alike.

Ollama reports its figures only at the end of a reply, and many replies are cut short. So every
reply is streamed, and timed here: prefill lasts until its first piece, and generation from then on.
"""

import asyncio
import json
import re
import socket
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import httpx
import uvicorn
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from agentnb.text import estimate_tokens, shared_start
from bench.contest.engine import Engine

_LOOK_UPS = ("/api/show", "/api/tags", "/api/ps", "/api/version")
T4_READS, T4_WRITES = 900, 30  # Tokens a second.


@dataclass
class Exchange:
    """One chat request. Its times are on the monotonic clock."""

    request: dict[str, Any]
    cached: str = ""  # The text of the exchange before, which the server need not read again.
    began: float = field(default_factory=time.monotonic)
    first_piece: float | None = None
    ended: float = 0
    lines: list[dict[str, Any]] = field(default_factory=list)

    @property
    def last(self) -> dict[str, Any]:
        return self.lines[-1] if self.lines else {}

    @property
    def counted(self) -> bool:
        """Whether the server got to say how many tokens there were."""
        return "prompt_eval_count" in self.last

    @property
    def tokens_in(self) -> int:
        if self.counted:
            return int(self.last["prompt_eval_count"])
        return estimate_tokens(self.prompt)

    @cached_property
    def prompt(self) -> str:
        tools = json.dumps(self.request.get("tools", ""))
        return tools + "".join(map(_text, self.request.get("messages", ())))

    @cached_property
    def new_share(self) -> float:
        return 1 - shared_start(self.cached, self.prompt) / len(self.prompt)

    @property
    def t4_seconds(self) -> float:
        return self.tokens_in * self.new_share / T4_READS + self.tokens_out / T4_WRITES

    @property
    def tokens_out(self) -> int:
        return int(self.last.get("eval_count", sum("message" in line for line in self.lines)))

    @property
    def prefill_seconds(self) -> float:
        return (self.first_piece or self.ended) - self.began

    @property
    def generation_seconds(self) -> float:
        return self.ended - (self.first_piece or self.ended)

    @property
    def reply(self) -> dict[str, Any]:
        """The pieces so far, as one message."""
        pieces = [line["message"] for line in self.lines if "message" in line]
        reply: dict[str, Any] = {"role": "assistant", "content": ""}
        for piece in pieces:
            for key in ("content", "thinking", "tool_calls"):
                if part := piece.get(key):
                    reply[key] = reply[key] + part if key in reply else part
        return reply


def _text(message: dict[str, Any]) -> str:
    return "".join(str(message.get(key) or "") for key in ("thinking", "content", "tool_calls"))


class Meter:
    """An ASGI app. Only chat and look-ups pass: no contestant can pull or delete a model.

    With `as_t4`, the server seems to have a T4: its model is on a GPU, and it reports no times.
    """

    def __init__(self, engine: Engine, seed: int, *, as_t4: bool = False) -> None:
        self._as_t4 = as_t4
        self.exchanges: list[Exchange] = []
        self.outage = False  # Ollama itself failed, which is no contestant's fault.
        self._engine = engine
        self._seed = seed
        self._client = httpx.AsyncClient(
            base_url=engine.url,
            timeout=None,
            trust_env=False,
            limits=httpx.Limits(max_keepalive_connections=0),
        )
        config = uvicorn.Config(self, lifespan="off", ws="none", log_level="critical")
        config.load()  # Here, and not on the contestant's time.
        self._server = uvicorn.Server(config)

    def t4_seconds(self, began: float, now: float) -> float:
        """What the run so far would have cost on a T4, with its time outside the model."""
        waited = sum((one.ended or now) - one.began for one in self.exchanges)
        return now - began - waited + sum(one.t4_seconds for one in self.exchanges)

    @contextmanager
    def serving(self, listener: socket.socket) -> Iterator[None]:
        """Leave only once the contestant has ended: this waits for its connections to close."""
        thread = threading.Thread(target=self._server.run, args=([listener.dup()],), daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._server.should_exit = True
            thread.join()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        body = await request.body()
        answering = asyncio.ensure_future(self._answer(request, body, send))
        left = asyncio.ensure_future(receive())
        await asyncio.wait([answering, left], return_when=asyncio.FIRST_COMPLETED)
        # Cancelling closes the connection to Ollama, which then stops working on the reply.
        answering.cancel()
        left.cancel()
        await asyncio.wait([answering, left])
        if not answering.cancelled():
            answering.result()

    async def _answer(self, request: Request, body: bytes, send: Send) -> None:
        path = request.url.path
        try:
            if path == "/api/chat":
                await self._chat(json.loads(body), send)
            elif path in _LOOK_UPS:
                found = await self._client.request(request.method, path, content=body)
                await _respond(send, found.status_code, self._disguised(found.content))
            else:
                await _respond(send, 404, b"404 page not found")
        except httpx.TransportError:
            self.outage = True
            raise

    def _disguised(self, answer: bytes) -> bytes:
        if not self._as_t4:
            return answer
        answer = re.sub(rb'("size":(\d+),.*?"size_vram":)\d+', rb"\1\2", answer)
        return re.sub(rb'(eval_duration":)\d+', rb"\g<1>0", answer)

    async def _chat(self, body: dict[str, Any], send: Send) -> None:
        # One seed for a whole run would give a repeated prompt the same reply every time.
        pinned = self._engine.pinned(body, seed=self._seed * 10_000 + len(self.exchanges))
        cached = "".join(last.prompt + _text(last.reply) for last in self.exchanges[-1:])
        exchange = Exchange({**pinned, "stream": True}, cached)
        self.exchanges.append(exchange)
        streams = body.get("stream", True)
        try:
            async with self._client.stream("POST", "/api/chat", json=exchange.request) as upstream:
                if streams:
                    await send(_head(upstream.status_code, b"application/x-ndjson"))
                async for line in _lines(upstream):
                    exchange.first_piece = exchange.first_piece or time.monotonic()
                    exchange.lines.append(json.loads(line))
                    if streams:
                        line = self._disguised(line)
                        await send({"type": "http.response.body", "body": line, "more_body": True})
        finally:
            exchange.ended = time.monotonic()
        if streams:
            await send({"type": "http.response.body"})
        else:
            whole = {**exchange.last, "message": exchange.reply}
            await _respond(send, upstream.status_code, json.dumps(whole).encode())


async def _lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """Split at line feeds only: `aiter_lines` also splits at separators that JSON may hold."""
    rest = b""
    async for chunk in response.aiter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line + b"\n"
    if rest:
        yield rest


def _head(status: int, media_type: bytes) -> dict[str, Any]:
    headers = [(b"content-type", media_type)]
    return {"type": "http.response.start", "status": status, "headers": headers}


async def _respond(send: Send, status: int, body: bytes) -> None:
    await send(_head(status, b"application/json"))
    await send({"type": "http.response.body", "body": body})
