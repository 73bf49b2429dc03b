"""The cost of talking to a model and reading it: `python -m bench.models`, from the root."""

import threading
import time
from contextlib import suppress
from functools import partial
from timeit import repeat

import httpx

from agentnb.halt import Halt, Halted
from agentnb.models.text_calls import rescue
from agentnb.tools.patch import parse_patch
from agentnb.tools.registry import ToolError
from tests.fakes.ollama import FakeOllama, say, silence
from tests.models.support import TOOLS, ask, on_ollama

SIZE = 50_000
# Each is an opening, and then a piece to repeat: whatever might make a parser go back and retry.
AWKWARD = [
    ("", "Plain words, and more. "),
    ("", '<tool_call>{"name": "read_file", "arguments": {"path": "a"}}</tool_call>\n'),
    *(("", piece) for piece in ("{", '{"', '{"a"}', "{'a':1,}", "[", "`", "`a", "```\n", "~")),
    *(("", piece) for piece in ("\n", " ", "a", "a(", "to=a ", "<|", "<think>", "</think>")),
    ("", "\nread_file(path=1)"),
    ("", "<function=a>"),
    ("", "<function=a><parameter=b>"),
    ("<function=a><parameter=b>", "</parameter> "),
    ("<function=a>", " "),
    ("```python\n", "``` a\n"),
    ("```python\n", " "),
    ('{"a": "', "\\"),
    ('{"a": ', '"""\\'),
    ("{'a': ", "'' "),
]
AWKWARD_PATCHES = [
    (opening, piece)
    for opening in ("", "--- a/f\n+++ b/f\n", "*** Update File: f\n", "f\n<<<<<<< SEARCH\n")
    for piece in ("\n", " ", "@", "a.", "--- a\n", "+x\n", " x\n\n", "@@ a\n", "=======\n")
]


def best(work):
    return min(repeat(work, number=1, repeat=3))


def read_patch(text):
    with suppress(ToolError):
        parse_patch(text)


def parsing(title, parse, inputs):
    print(f"{title}: time for 8 times the text, over time for the text (8 is linear)")
    for opening, piece in inputs:
        small, large = (
            best(partial(parse, opening + piece * (size // len(piece))))
            for size in (SIZE, 8 * SIZE)
        )
        print(f"  {large / small:5.1f}  {large * 1000:7.1f} ms  {(opening + piece)[:40]!r}")


def streaming():
    with FakeOllama(lambda body: say(f"{n} " for n in range(2000))) as fake:
        body = {"model": fake.model, "messages": [{"role": "user", "content": "Hello"}]}
        with httpx.Client(trust_env=False) as client:
            bare = best(partial(client.post, f"{fake.url}/api/chat", json=body))
        ours = best(partial(ask, on_ollama(fake)))
    print(f"2,000 tokens: {ours * 1000:.0f} ms, {ours / bare:.1f} times httpx with no parsing")


def halting():
    halt, stopped = Halt(), []

    def stop():
        stopped.append(time.perf_counter())
        halt.stop()

    with FakeOllama([silence()]) as fake:
        threading.Timer(1, stop).start()
        with suppress(Halted):
            ask(on_ollama(fake), halt=halt)
        fake.client_left.wait()
        seconds = time.perf_counter() - stopped[0]
    print(f"From Stop until a silent server sees the connection close: {seconds * 1000:.0f} ms")


if __name__ == "__main__":
    parsing("Calls in text", partial(rescue, tools=TOOLS), AWKWARD)
    parsing("Patches", read_patch, AWKWARD_PATCHES)
    streaming()
    halting()
