"""A stand-in for cloudflared and Cloudflare's edge together, all on loopback.

`FakeCloudflared(folder)` writes an executable named `cloudflared`; put `.path` first on PATH. It
logs what the real one logs and serves its metrics routes, and its "public" address is a port that
relays to the origin and, as the edge does, gives up on a connection that is silent for too long.
Run as a program, this file uses the standard library only.
"""

import argparse
import asyncio
import contextlib
import json
import os
import re
import signal
import sys
import time
from pathlib import Path

PUBLIC_HOST = b"tunnel.invalid"  # Ollama refuses such a Host, unless the gateway rewrites it.
CONNECTOR = "3f2b8c1e-7a4d-4e59-9b60-0c5d1e2f3a4b"
FAILURES = {
    "offline": 'failed to request quick Tunnel: Post "https://api.trycloudflare.com/tunnel": '
    "context deadline exceeded",
    "limited": "quick tunnel provisioning failed with status 429: error code: 1015",
    "crash": "panic: runtime error: invalid memory address or nil pointer dereference",
}


class FakeCloudflared:
    def __init__(self, folder, **behaviour):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.program = self.folder / "cloudflared"
        self.program.write_text(
            f'#!/bin/sh\nexec "{sys.executable}" -I -S "{__file__}" "{self.folder}" "$@"\n'
        )
        self.program.chmod(0o755)
        self.path = f"{self.folder}{os.pathsep}{os.environ['PATH']}"
        self.behave(**behaviour)

    def behave(self, *, silence=125, fail=None, connected=True, unrouted=0, named=None, rule=None):
        """`fail` is a key of FAILURES. For its first `unrouted` seconds the address answers 530.
        `named` is the dashboard's side of a named tunnel: {"token", "port", "origin"}.
        `rule` is the port in an ingress rule of the default config.yml, which wins over --url."""
        draft = self.folder / "draft"
        behaviour = {"silence": silence, "fail": fail, "connected": connected, "rule": rule}
        draft.write_text(json.dumps({**behaviour, "unrouted": unrouted, "named": named}))
        draft.replace(self.folder / "behaviour.json")

    @property
    def starts(self):
        """{"pid", "argv"} of each time it was started."""
        record = self.folder / "starts.jsonl"
        lines = record.read_text().splitlines() if record.exists() else []
        return [json.loads(line) for line in lines]

    @property
    def running(self):
        import psutil

        alive = []
        for start in self.starts:
            with contextlib.suppress(psutil.Error):
                if str(self.folder) in psutil.Process(start["pid"]).cmdline():
                    alive.append(start["pid"])
        return alive

    def kill(self):
        for pid in self.running:
            os.kill(pid, signal.SIGKILL)


def log(message):
    stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    print(f"{stamp} {message}", file=sys.stderr, flush=True)


def answer(writer, status, body, media_type="text/plain"):
    head = f"HTTP/1.1 {status} \r\ncontent-type: {media_type}\r\ncontent-length: {len(body)}"
    writer.write(f"{head}\r\nconnection: close\r\n\r\n{body}".encode())


def connection(handle):
    async def closing(reader, writer):
        with contextlib.suppress(OSError, EOFError), contextlib.closing(writer):
            await handle(await reader.readuntil(b"\r\n\r\n"), reader, writer)

    return closing


class Edge:
    def __init__(self, folder):
        self.folder = folder
        self.started = time.monotonic()

    @property
    def behaviour(self):
        return json.loads((self.folder / "behaviour.json").read_text())

    async def run(self, options):
        named = self.behaviour["named"] if options.run else None
        if options.run and os.environ.get("TUNNEL_TOKEN") != (named or {}).get("token", ""):
            sys.exit("Provided Tunnel token is not valid.\nSee 'cloudflared tunnel run --help'.")
        if shown := [name for name in os.environ if "TUNNEL_" in name]:
            values = {**os.environ, "TUNNEL_TOKEN": "*****"}
            log(f"INF Environmental variables map[{' '.join(f'{n}:{values[n]}' for n in shown)}]")
        if not named:
            log("INF Requesting new quick Tunnel on trycloudflare.com...")
        if self.behaviour["fail"]:
            sys.exit(FAILURES[self.behaviour["fail"]])
        self.origin = named["origin"] if named else int(options.url.rpartition(":")[2])
        if self.behaviour["rule"] and not (named or options.config):
            self.origin = self.behaviour["rule"]
        port = named["port"] if named else 0
        public = await asyncio.start_server(connection(self.relay), "127.0.0.1", port)
        self.hostname = "" if named else f"127.0.0.1:{public.sockets[0].getsockname()[1]}"
        if not named:
            created = "Your quick Tunnel has been created! Visit it at"
            log(f"INF |  {created} (it may take some time to be reachable):  |")
            log(f"INF |  {'http://' + self.hostname:<88}  |")
        await asyncio.start_server(connection(self.metrics), *options.metrics.split(":"))
        log(f"INF Starting metrics server on {options.metrics}/metrics")
        if self.behaviour["connected"]:
            log(
                f"INF Registered tunnel connection connIndex=0 connection={CONNECTOR} event=0 "
                f"ip=127.0.0.1 location=sin11 protocol={options.protocol}"
            )
        await public.serve_forever()

    async def metrics(self, head, reader, writer):
        status, body = 200, {"hostname": self.hostname}
        if head.startswith(b"GET /ready "):
            ready = int(self.behaviour["connected"])
            status = 200 if ready else 503
            body = {"status": status, "readyConnections": ready, "connectorId": CONNECTOR}
        answer(writer, status, json.dumps(body))

    async def relay(self, head, reader, writer):
        behaviour = self.behaviour
        if not behaviour["connected"] or time.monotonic() - self.started < behaviour["unrouted"]:
            return answer(writer, 530, "error code: 1033")
        try:
            origin_reader, origin_writer = await asyncio.open_connection("127.0.0.1", self.origin)
        except OSError:
            log('ERR  error="Unable to reach the origin service."')
            return answer(writer, 502, "<!DOCTYPE html><title>Bad gateway</title>", "text/html")
        head = re.sub(rb"(?im)^(host|connection):.*\n", b"", head)[:-2]
        origin_writer.write(head + b"host: %s\r\nconnection: close\r\n\r\n" % PUBLIC_HOST)
        upload = asyncio.create_task(self.upload(reader, origin_writer))
        answered = False
        try:
            while chunk := await asyncio.wait_for(origin_reader.read(2**16), behaviour["silence"]):
                answered = True
                writer.write(chunk)
                await writer.drain()
        except asyncio.TimeoutError:
            if not answered:
                answer(writer, 524, "<!DOCTYPE html><title>A timeout occurred</title>", "text/html")
        finally:
            upload.cancel()

    async def upload(self, reader, origin_writer):
        with contextlib.suppress(OSError), contextlib.closing(origin_writer):
            while chunk := await reader.read(2**16):
                origin_writer.write(chunk)
                await origin_writer.drain()


def main(folder, *argv):
    parser = argparse.ArgumentParser("cloudflared")
    parser.add_argument("--version", action="version", version="cloudflared version 2026.8.2")
    parser.add_argument("tunnel", choices=["tunnel"])
    parser.add_argument("--no-autoupdate", action="store_true")
    for name in ("--protocol", "--grace-period", "--metrics", "--url", "--config"):
        parser.add_argument(name)
    named = argv[-1] == "run"
    options = parser.parse_args(argv[:-1] if named else argv, argparse.Namespace(run=named))
    with Path(folder, "starts.jsonl").open("a") as starts:
        print(json.dumps({"pid": os.getpid(), "argv": argv}), file=starts)
    asyncio.run(Edge(Path(folder)).run(options))


if __name__ == "__main__":
    main(*sys.argv[1:])
