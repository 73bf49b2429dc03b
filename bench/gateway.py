"""What the gateway adds to the time to the first token, for one stream and for 50 at once.

    python bench/gateway.py

The model is a fake that writes 20 tokens, so all that differs between the columns is the gateway.
The fake, the gateway and the client each have a process of their own.
"""

import http.client
import json
import multiprocessing
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from agentnb.host.gateway import Gateway
from tests.fakes.ollama import FakeOllama, say

KEY = "benchmark"
TOKENS, PACE = 20, 0.02
STREAMS = 50
TARGET_MS = 10


def run_ollama(ports):
    def reply(body):
        return say("token " * TOKENS, pace=body["options"]["pace"])

    with FakeOllama(reply) as ollama:
        ports.put(ollama.port)
        threading.Event().wait()


def run_gateway(ports, ollama_port):
    ports.put(Gateway(f"http://127.0.0.1:{ollama_port}", KEY).port)
    threading.Event().wait()


def start(target, *arguments):
    ports = multiprocessing.Queue()
    multiprocessing.Process(target=target, args=(ports, *arguments), daemon=True).start()
    return ports.get(timeout=60)


def chat(port, *, prompt="hi", pace=0.0):
    """Milliseconds to the first token and to the last."""
    messages = [{"role": "user", "content": prompt}]
    body = json.dumps({"model": "fake:9b", "messages": messages, "options": {"pace": pace}})
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        began = time.perf_counter()
        connection.request("POST", "/api/chat", body, {"authorization": f"Bearer {KEY}"})
        response = connection.getresponse()
        lines = [response.readline()]
        first = time.perf_counter()
        lines += response.readlines()
        last = time.perf_counter()
    if len(lines) != TOKENS + 1 or not json.loads(lines[-1])["done"]:
        raise SystemExit(f"A stream came back broken: {lines[-1]!r}")
    return (first - began) * 1000, (last - began) * 1000


def one_at_a_time(ports, prompt):
    """The two ways take turns, so that a change in the machine's load falls on both."""
    rounds = [[chat(port, prompt=prompt)[0] for port in ports] for _ in range(200)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def all_at_once(port):
    with ThreadPoolExecutor(STREAMS) as pool:
        rounds = [list(pool.map(lambda _: chat(port, pace=PACE), range(STREAMS))) for _ in range(5)]
    first = statistics.median(first for times in rounds for first, _ in times)
    return first, statistics.median(max(last for _, last in times) for times in rounds)


def main():
    ollama = start(run_ollama)
    ports = (ollama, start(run_gateway, ollama))
    firsts, lasts = zip(*map(all_at_once, ports), strict=True)
    rows = {
        "First token, short prompt": one_at_a_time(ports, "hi"),
        "First token, 100 kB prompt": one_at_a_time(ports, "x = 1\n" * 17_000),
        f"First token, {STREAMS} streams begun at once": firsts,
        f"Last token of the slowest of {STREAMS}": lasts,
    }
    print("| Median, in ms | Direct | Gateway | Added | Ratio |\n| --- | --- | --- | --- | --- |")
    for name, (direct, through) in rows.items():
        added, ratio = through - direct, through / direct
        print(f"| {name} | {direct:.1f} | {through:.1f} | {added:+.1f} | {ratio:.2f} |")
    print(f"\nEvery stream arrived whole. The aim for one stream is under {TARGET_MS} ms added.")


if __name__ == "__main__":
    main()
