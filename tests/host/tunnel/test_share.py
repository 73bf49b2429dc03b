"""share(), against the stand-in for cloudflared."""

import os
import stat
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from urllib.error import URLError

import httpx
import ollama as stock
import psutil
import pytest

from agentnb.errors import AgentError
from agentnb.host import share as sharing
from agentnb.host import tunnel
from agentnb.host.boot import Booted
from agentnb.host.connect import connect
from agentnb.host.daemon import Daemon, free_port
from agentnb.host.platform import COLAB, KAGGLE
from agentnb.settings import Connection, Settings
from tests.fakes.ollama import FakeOllama, say
from tests.host.tunnel.conftest import CHAT, KEY, eventually, is_listening


@pytest.fixture
def ollama():
    with FakeOllama(lambda _: say("slow but sure", wait=2)) as fake:
        yield fake


@pytest.fixture
def share(ollama, cloudflared, stack, monkeypatch):
    monkeypatch.setattr(sharing, "WATCH_SECONDS", 0.05)
    monkeypatch.setattr(sharing, "RETRY_SECONDS", (0.05,))

    def share(**options):
        return stack.enter_context(sharing.share(**{"host": ollama.url, "port": 0, **options}))

    return share


def test_the_printed_line_connects_and_comes_with_its_warnings(
    share, cloudflared, capsys, monkeypatch, own_home
):
    monkeypatch.setattr(sharing, "detect", lambda: COLAB)
    link = share()
    printed = capsys.readouterr().out
    assert connect(printed).key == link.key
    assert printed.index("Colab's terms") < printed.index(link.link) < printed.index("saved note")
    (start,) = cloudflared.starts
    assert os.getpgid(start["pid"]) != os.getpgid(0)
    logs = [path.read_text() for path in (own_home / "state").rglob("*.*")]
    assert "Registered tunnel connection" in "".join(logs)
    assert link.key not in f"{link!r}{start}{logs}"


def test_the_link_is_shown_only_once_it_answers(share, cloudflared):
    cloudflared.behave(unrouted=1.5)
    assert connect(share().link).model == "fake:9b"


def test_a_quick_tunnel_does_not_publish_what_the_users_own_config_names(share, cloudflared):
    with FakeOllama(model="private") as other:
        cloudflared.behave(rule=other.port)
        assert connect(share().link).model == "fake:9b"
    assert not other.seen


def test_a_new_name_is_https_and_is_not_looked_up_too_early(cloudflared, monkeypatch):
    happened = []
    monkeypatch.setattr(tunnel.Tunnel, "_hostname", lambda _: "four-words.example")
    monkeypatch.setattr(tunnel, "_leads_to_gateway", lambda url: not happened.append(url))
    with closing(tunnel.Tunnel(free_port(), Settings(), print)) as quick:
        url = quick.open(SimpleNamespace(sleep=happened.append))
    assert url == "https://four-words.example"
    assert happened[-2:] == [tunnel.DNS_SECONDS, url]


def test_an_address_that_this_machine_cannot_reach_comes_with_a_warning(
    share, cloudflared, monkeypatch, capsys
):
    cloudflared.behave(unrouted=1000)
    monkeypatch.setattr(tunnel, "ANSWER_SECONDS", 0)
    share()
    assert "does not answer from this machine yet" in capsys.readouterr().out


@pytest.mark.parametrize("heartbeat", [0.1, 100])
def test_heartbeats_are_what_carries_a_slow_reply(share, cloudflared, monkeypatch, heartbeat):
    monkeypatch.setenv("AGENTNB_HEARTBEAT_SECONDS", str(heartbeat))
    link = share()
    cloudflared.behave(silence=1.2)
    client = stock.Client(link.url, headers={"authorization": f"Bearer {link.key}"})
    if heartbeat < 1:
        assert client.chat(**CHAT).message.content == "slow but sure"
    else:
        with pytest.raises(stock.ResponseError, match="524"):
            client.chat(**CHAT)


def test_a_second_call_reuses_the_link_and_other_arguments_replace_it(share, cloudflared, capsys):
    port = free_port()
    first = share(port=port)
    assert share(port=port) is first
    assert capsys.readouterr().out.count(first.link) == 2
    assert len(cloudflared.starts) == 1

    second = share(port=port, tunnel=False)
    assert (second.url, cloudflared.running) == (f"http://127.0.0.1:{port}", [])
    with pytest.raises(AgentError, match="refused the key"):
        connect(f"{second.url}#{first.key}")

    second.close()
    second.wait()
    assert not is_listening(port)
    assert share(port=port, tunnel=False).key != second.key


def test_a_tunnel_that_dies_is_opened_again_and_announced(share, cloudflared, capsys):
    link = share()
    key = link.key
    capsys.readouterr()
    cloudflared.behave(fail="limited")
    cloudflared.kill()
    eventually(lambda: len(cloudflared.starts) > 2)
    cloudflared.behave()
    printed = []
    eventually(lambda: printed.append(capsys.readouterr().out) or "resume" in "".join(printed))
    assert "refusing new quick tunnels" in "".join(printed)
    assert connect("".join(printed)) == Connection(host=link.url, model="fake:9b", key=key)
    assert len(cloudflared.running) == 1


def test_a_tunnel_that_stays_cut_off_is_replaced_and_can_be_closed_meanwhile(
    share, cloudflared, monkeypatch
):
    link = share()
    monkeypatch.setattr(tunnel, "LOST_SECONDS", 0.1)
    cloudflared.behave(connected=False)
    eventually(lambda: len(cloudflared.starts) == 2)
    link.close()
    assert cloudflared.running == []


def test_a_cloudflared_left_by_a_killed_kernel_is_ended(share, cloudflared):
    port = free_port()
    origin, metrics = f"http://127.0.0.1:{port}", f"127.0.0.1:{free_port()}"
    command = [str(cloudflared.program), "tunnel", "--metrics", metrics, "--url", origin]
    Daemon(f"cloudflared-{port}").ensure(command)
    eventually(lambda: cloudflared.running)
    share(port=port, tunnel=False)
    assert cloudflared.running == []


@pytest.mark.parametrize(
    ("behaviour", "words"),
    [
        ({"fail": "offline"}, "can't reach Cloudflare. Choose Settings > Turn on internet"),
        ({"fail": "limited"}, "Try again in a few minutes"),
        ({"fail": "crash"}, "cloudflared stopped: panic"),
        ({"connected": False}, "port 7844"),
    ],
)
def test_a_tunnel_that_cannot_open_says_why_and_leaves_nothing(
    share, cloudflared, monkeypatch, capsys, behaviour, words
):
    monkeypatch.setattr(tunnel, "detect", lambda: KAGGLE)
    if "connected" in behaviour:
        monkeypatch.setattr(tunnel, "READY_SECONDS", 0.5)
    cloudflared.behave(**behaviour)
    port = free_port()
    with pytest.raises(AgentError, match=words):
        share(port=port)
    assert "agentnb connect" not in capsys.readouterr().out
    assert (is_listening(port), cloudflared.running) == (False, [])


@pytest.fixture
def named(cloudflared, monkeypatch):
    route = {"token": "the-tunnels-token", "port": free_port(), "origin": free_port()}
    cloudflared.behave(named=route)
    monkeypatch.setenv("AGENTNB_TUNNEL_TOKEN", route["token"])
    monkeypatch.setenv("AGENTNB_TUNNEL_URL", f"127.0.0.1:{route['port']}/")
    return SimpleNamespace(**route)


def test_a_named_tunnel_gives_a_link_that_stays(share, cloudflared, named, monkeypatch):
    monkeypatch.setenv("AGENTNB_KEY", KEY)
    link = share(port=named.origin)
    assert link.link == f"http://127.0.0.1:{named.port}#{KEY}"
    assert connect(link.link).model == "fake:9b"
    (pid,) = cloudflared.running
    assert named.token not in " ".join(psutil.Process(pid).cmdline())
    assert named.token not in Daemon(f"cloudflared-{named.origin}").log.read_text()


def test_each_mistake_in_a_named_tunnel_is_named(share, named, monkeypatch):
    monkeypatch.setattr(tunnel, "ANSWER_SECONDS", 0)
    with pytest.raises(AgentError, match=r"route that hostname to http://127\.0\.0\.1:\d+"):
        share()
    monkeypatch.setenv("AGENTNB_TUNNEL_TOKEN", "cut-short")
    with pytest.raises(AgentError, match="TOKEN is not valid"):
        share()
    monkeypatch.delenv("AGENTNB_TUNNEL_URL")
    with pytest.raises(AgentError, match="needs both"):
        share()


def test_a_chosen_key_survives_the_link_and_a_weak_one_is_pointed_out(share, monkeypatch, capsys):
    monkeypatch.setenv("AGENTNB_KEY", "it's#50%25")
    share()
    printed = capsys.readouterr().out
    assert "short enough to guess" in printed
    assert connect(printed).key == "it's#50%25"
    monkeypatch.setenv("AGENTNB_KEY", "two words")
    with pytest.raises(AgentError, match="spaces"):
        share()


def test_the_key_of_a_link_to_another_machine_is_not_reused(share):
    Connection(host="http://127.0.0.1:1", model="theirs", key=KEY).save()
    assert share(tunnel=False).key != KEY


def test_without_a_host_it_boots_and_holds_requests_to_that_context(share, ollama, monkeypatch):
    booted = Booted("ollama", ollama.url, ollama.model, context=8192)
    monkeypatch.setattr(sharing, "boot", lambda: booted)
    link = share(host=None, tunnel=False)
    chat = {**CHAT, "options": {"num_ctx": 16384}}
    assert httpx.post(f"{link.url}/api/chat", json=chat, auth=("", link.key)).status_code == 400
    assert share(host=None, tunnel=False) is link


def test_with_groq_alone_there_is_nothing_to_share(share, monkeypatch):
    monkeypatch.setattr(sharing, "boot", lambda: Booted("groq"))
    with pytest.raises(AgentError, match="none to share"):
        share(host=None)


def test_no_tunnel_opens_to_an_ollama_that_is_not_there(share, cloudflared):
    with pytest.raises(AgentError, match="Start Ollama"):
        share(host=f"127.0.0.1:{free_port()}")
    assert cloudflared.starts == []


@pytest.fixture
def release(tmp_path, monkeypatch, cloudflared):
    """No cloudflared is on PATH, and pycloudflared's own download reads the stand-in."""
    from pycloudflared import util

    monkeypatch.setattr(util, "__file__", str(tmp_path / "util.py"))
    info = SimpleNamespace(system="linux", url=cloudflared.program.as_uri())
    info.executable = str(tmp_path / "cloudflared")
    monkeypatch.setattr(util, "get_info", lambda: info)
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    return info


def test_cloudflared_is_fetched_when_it_is_missing_or_half_there(share, release):
    Path(release.executable).write_bytes(b"\x7fELF")
    assert connect(share().link).model == "fake:9b"
    assert stat.S_IMODE(Path(release.executable).stat().st_mode) == 0o755
    assert tunnel.find_cloudflared() == release.executable


def test_a_failed_fetch_says_how_to_install_it(share, release, monkeypatch):
    def offline(_):
        raise URLError("Network is unreachable")

    monkeypatch.setattr("pycloudflared.util.urlopen", offline)
    with pytest.raises(AgentError, match="put it on PATH"):
        share()
