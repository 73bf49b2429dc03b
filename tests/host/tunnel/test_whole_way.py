"""The command line, through the stand-in for cloudflared and the gateway, to a model."""

import json
import subprocess
import sys

import ollama as stock
import openai
import pytest

from agentnb.host.connect import read_link
from agentnb.host.share import share
from agentnb.settings import ollama_name
from tests.fakes.ollama import FakeOllama, call, say
from tests.host.tunnel.conftest import AGENTNB

BUGGY = "def add(a, b):\n    return a - b\n"
CHECK = f'"{sys.executable}" check.py'


@pytest.fixture
def agentnb(workspace):
    (workspace / "calc.py").write_text(BUGGY)
    (workspace / "check.py").write_text("from calc import add\n\nassert add(2, 3) == 5\n")

    def run(*words):
        return subprocess.run(
            [*AGENTNB, *words], cwd=workspace, capture_output=True, text=True, timeout=600
        )

    return run


def events(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_slow_model_is_waited_for_and_its_work_verified(
    agentnb, serve, cloudflared, stack, monkeypatch, workspace, own_home
):
    fix = call("edit_file", path="calc.py", old="a - b", new="a + b")
    fix.wait = 4
    ollama = stack.enter_context(FakeOllama([fix]))
    monkeypatch.setenv("AGENTNB_HEARTBEAT_SECONDS", "0.2")
    cloudflared.behave(silence=3)
    line = serve(ollama.url).next_line()
    assert agentnb("connect", line).returncode == 0

    done = agentnb("run", "Fix add.", "--check", CHECK, "--json")
    assert (done.returncode, events(done)[-1]["outcome"]) == (0, "verified")
    assert "a + b" in (workspace / "calc.py").read_text()
    assert len(ollama.requests) == 1
    kept = [path.read_bytes() for path in (own_home / "state").rglob("*") if path.is_file()]
    assert read_link(line)[1].encode() not in b"".join([*kept, done.stdout.encode()])


def test_a_run_whose_tunnel_dies_goes_on_after_connect_and_resume(
    agentnb, serve, cloudflared, stack, workspace
):
    def cut_off():
        yield "Now I will "
        cloudflared.kill()

    replies = [
        call("write_file", path="notes.txt", content="add subtracts"),
        say(cut_off(), ending="stall"),
        call("edit_file", path="calc.py", old="a - b", new="a + b"),
    ]
    ollama = stack.enter_context(FakeOllama(replies))
    server = serve(ollama.url)
    agentnb("connect", server.next_line())

    broken = agentnb("run", "Fix add.", "--check", CHECK, "--json")
    end = events(broken)[-1]
    assert (broken.returncode, end["outcome"]) == (1, "error")
    assert all(word in end["reason"] for word in ("tunnel", "agentnb connect", "agentnb resume"))
    assert ollama.client_left.wait(20)

    assert agentnb("connect", server.next_line()).returncode == 0
    resumed = events(agentnb("resume", "--json"))[-1]
    assert (resumed["run"], resumed["outcome"]) == (end["run"], "verified")
    history = json.dumps(ollama.requests[-1]["messages"])
    assert "add subtracts" in history
    assert "Now I will" not in history


@pytest.mark.real_model
def test_a_real_model_works_through_the_tunnel(
    tiny_model, agentnb, cloudflared, stack, monkeypatch, workspace
):
    monkeypatch.setenv("AGENTNB_HEARTBEAT_SECONDS", "0.5")
    monkeypatch.setenv("AGENTNB_CONTEXT", str(tiny_model.context))
    cloudflared.behave(silence=10)
    link = stack.enter_context(share(host=tiny_model.host, port=0))
    assert agentnb("connect", link.link).returncode == 0

    limits = ["--max-steps", "2", "--max-seconds", "180", "--model", tiny_model.model]
    done = agentnb("run", "Fix the bug in calc.py.", "--check", CHECK, "--json", *limits)
    *steps, end = events(done)
    checks = [step for step in steps if step["type"] == "check"]
    assert any(step["type"] == "reply" for step in steps)
    assert (end["outcome"], done.returncode) in [("verified", 0), ("stopped", 2)]
    if end["outcome"] == "verified":
        assert checks[-1]["passed"]
        assert (workspace / "calc.py").read_text() != BUGGY

    native = stock.Client(link.url, headers={"authorization": f"Bearer {link.key}"})
    model = ollama_name(tiny_model.model)
    chat = {"model": model, "messages": [{"role": "user", "content": "Say hello."}]}
    options = {"num_predict": 4, "num_ctx": tiny_model.context}
    assert list(native.chat(**chat, options=options, keep_alive=0, stream=True))[-1].done
    assert any(loaded.model.startswith(model) for loaded in native.ps().models)
    compatible = openai.OpenAI(base_url=f"{link.url}/v1", api_key=link.key, max_retries=0)
    assert compatible.chat.completions.create(**chat, max_tokens=4).choices[0].finish_reason
    parts = compatible.chat.completions.create(**chat, max_tokens=4, stream=True)
    assert list(parts)[-1].choices[0].finish_reason
