import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing

import pytest

from agentnb.host.gateway import Gateway
from tests.fakes.cloudflared import FakeCloudflared
from tests.fakes.ollama import FakeOllama

AGENTNB = [sys.executable, "-m", "agentnb"]
KEY = "a-key-of-some-length-1234"
BEARER = {"authorization": f"Bearer {KEY}"}
CHAT = {"model": "fake:9b", "messages": [{"role": "user", "content": "hi"}]}


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def guarded(stack):
    """Makes a fake Ollama and the gateway before it."""

    def make(replies=(), *, heartbeat=60, context=None, **traits):
        ollama = stack.enter_context(FakeOllama(replies, **traits))
        gateway = Gateway(ollama.url, KEY, heartbeat=heartbeat, context=context)
        return ollama, stack.enter_context(closing(gateway))

    return make


@pytest.fixture
def cloudflared(tmp_path, monkeypatch):
    fake = FakeCloudflared(tmp_path / "bin")
    monkeypatch.setenv("PATH", fake.path)
    yield fake
    fake.kill()


class Serving(subprocess.Popen):
    def next_line(self):
        """The next `agentnb connect` line that it prints."""
        return next(line for line in self.stdout if line.startswith("agentnb connect"))


@pytest.fixture
def serve(stack, cloudflared):
    """Starts `agentnb serve`, with the stand-in for cloudflared."""

    def start(host, port=0):
        command = [*AGENTNB, "serve", "--host", host, "--port", str(port)]
        server = Serving(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        stack.enter_context(server)
        stack.callback(server.terminate)
        watchdog = threading.Timer(600, server.kill)  # So that no read waits for ever.
        stack.callback(watchdog.cancel)
        watchdog.start()
        return server

    return start
