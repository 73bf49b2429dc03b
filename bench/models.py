"""The cost of a stream, and how soon Stop ends one: `python -m bench.models`, from the root."""

import threading
import time
from contextlib import suppress
from functools import partial
from timeit import repeat

import httpx

from agentnb.cancel import Cancelled, CancelToken
from tests.fakes.ollama import FakeOllama, say, silence
from tests.models.support import ask, on_ollama


def best(work):
    return min(repeat(work, number=1, repeat=3))


def streaming():
    with FakeOllama(lambda body: say(f"{n} " for n in range(2000))) as fake:
        body = {"model": fake.model, "messages": [{"role": "user", "content": "Hello"}]}
        with httpx.Client(trust_env=False) as client:
            bare = best(partial(client.post, f"{fake.url}/api/chat", json=body))
        ours = best(partial(ask, on_ollama(fake)))
    print(f"2,000 tokens: {ours * 1000:.0f} ms, {ours / bare:.1f} times httpx with no parsing")


def halting():
    cancel, stopped = CancelToken(), []

    def stop():
        stopped.append(time.perf_counter())
        cancel.stop()

    with FakeOllama([silence()]) as fake:
        threading.Timer(1, stop).start()
        with suppress(Cancelled):
            ask(on_ollama(fake), cancel=cancel)
        fake.client_left.wait()
        seconds = time.perf_counter() - stopped[0]
    print(f"From Stop until a silent server sees the connection close: {seconds * 1000:.0f} ms")


if __name__ == "__main__":
    streaming()
    halting()
