"""The link in the processes that really hold it: `agentnb serve`, and a Jupyter kernel."""

import signal
import subprocess
from functools import partial

import pytest

from agentnb.host.connect import connect
from agentnb.host.daemon import free_port
from tests.fakes.ollama import FakeOllama
from tests.host.tunnel.conftest import KEY, eventually, is_listening


@pytest.fixture
def on_hangup():
    """Sets what a child inherits for SIGHUP, which pytest itself ignores under nohup."""
    before = signal.getsignal(signal.SIGHUP)
    yield partial(signal.signal, signal.SIGHUP)
    signal.signal(signal.SIGHUP, before)


@pytest.mark.parametrize(
    ("number", "exit_code"), [(signal.SIGINT, 130), (signal.SIGTERM, 0), (signal.SIGHUP, 0)]
)
def test_serve_ends_cleanly_and_takes_cloudflared_with_it(
    stack, serve, cloudflared, monkeypatch, on_hangup, number, exit_code
):
    on_hangup(signal.SIG_DFL)
    monkeypatch.setenv("AGENTNB_KEY", KEY)
    server = serve(stack.enter_context(FakeOllama()).url)
    assert connect(server.next_line()).key == KEY
    server.send_signal(number)
    assert server.wait(30) == exit_code
    assert "Traceback" not in server.stdout.read()
    assert cloudflared.running == []


def test_serve_under_nohup_outlives_a_hangup(stack, serve, on_hangup):
    on_hangup(signal.SIG_IGN)
    server = serve(stack.enter_context(FakeOllama()).url)
    line = server.next_line()
    server.send_signal(signal.SIGHUP)
    with pytest.raises(subprocess.TimeoutExpired):
        server.wait(1)
    assert connect(line).model == "fake:9b"


def test_serve_can_be_ended_while_the_tunnel_is_still_opening(stack, serve, cloudflared):
    cloudflared.behave(connected=False)
    server = serve(stack.enter_context(FakeOllama()).url)
    eventually(lambda: cloudflared.running)
    server.terminate()
    assert server.wait(30) == 0
    assert cloudflared.running == []


def test_serve_on_a_port_in_use_says_so_in_one_line(stack, serve):
    ollama = stack.enter_context(FakeOllama())
    server = serve(ollama.url, port=ollama.port)
    assert server.wait(60) == 1
    (line,) = server.stdout.read().splitlines()
    assert f"Port {ollama.port} is in use" in line


@pytest.mark.slow
def test_a_shared_link_outlives_an_interrupt_but_not_its_kernel(stack, cloudflared):
    from jupyter_client.manager import start_new_kernel

    ollama, port = stack.enter_context(FakeOllama()), free_port()
    kernel, client = start_new_kernel()
    stack.callback(client.stop_channels)
    stack.callback(lambda: kernel.has_kernel and kernel.shutdown_kernel(now=True))
    printed = []

    def interrupt_once_waiting(message):
        printed.append(message["content"].get("text", ""))
        if "waiting" in printed[-1]:
            kernel.interrupt_kernel()

    reply = client.execute_interactive(
        "from agentnb.host.share import share\n"
        f"link = share(host={ollama.url!r}, port={port})\n"
        "print('waiting', flush=True); link.wait()",
        output_hook=interrupt_once_waiting,
        timeout=120,
    )
    assert reply["content"]["ename"] == "KeyboardInterrupt"
    assert connect("".join(printed)).model == ollama.model
    assert len(cloudflared.starts) == 1
    kernel.shutdown_kernel()
    eventually(lambda: not cloudflared.running and not is_listening(port))
