import json
import shutil
from pathlib import Path

import pytest

from agentnb.host.connect import connect
from agentnb.host.daemon import free_port
from agentnb.settings import Connection, Settings
from agentnb.ui import doctor
from agentnb.ui.cli import main
from tests.fakes import groq
from tests.fakes.ollama import FakeOllama, Raw
from tests.host.tunnel.conftest import KEY


@pytest.fixture
def ollama(stack, monkeypatch):
    fake = stack.enter_context(FakeOllama(others={"plain": {"tools": False}}))
    monkeypatch.setenv("OLLAMA_HOST", fake.url)
    return fake


def findings(**given):
    """The last finding of each topic. Whatever fails must say how to mend it."""
    found = list(doctor.examine(Settings.load(**{"sandbox": "none", **given})))
    assert all(finding.mend for finding in found if not finding.ok)
    assert not any(key in str(found) for key in (KEY, groq.KEY))
    return {finding.topic: finding for finding in found}


def failed(found):
    return {topic for topic, finding in found.items() if not finding.ok}


def test_a_sound_set_up_has_no_failure_and_costs_no_tokens(ollama, cloudflared):
    ollama.loaded["fake:9b"] = 16384
    found = findings(sandbox="auto")
    topics = [
        "settings",
        "git",
        "ollama",
        "model",
        "gpu",
        "sandbox",
        "store",
        "disk",
        "cloudflared",
    ]
    assert (list(found), failed(found)) == (topics, set())
    assert found["model"].detail == "fake:9b, 16,384 tokens of context, native tool calls."
    assert found["gpu"].detail == "All of the model is on the GPU."
    assert str(cloudflared.program) in found["cloudflared"].detail
    assert (ollama.requests, cloudflared.starts) == ([], [])


@pytest.mark.parametrize(("on_gpu", "words"), [(0, "on the CPU"), (60, "Only 60%")])
def test_a_weak_model_or_a_slow_place_is_advice(ollama, on_gpu, words):
    loaded = {"name": "plain:latest", "size": 100, "size_vram": on_gpu}
    ollama.routes["/api/ps"] = Raw(200, {"models": [loaded]})
    found = findings(model="plain")
    assert not failed(found)
    assert "as text" in found["model"].detail
    assert words in found["gpu"].detail
    assert found["gpu"].mend


def test_a_missing_model_is_named_with_those_at_hand(ollama):
    finding = findings(model="absent:1b")["ollama"]
    assert not finding.ok
    assert "absent:1b" in finding.detail
    assert "fake:9b" in finding.mend


def test_a_link_is_examined_until_it_dies(guarded):
    _, gateway = guarded()
    connect(f"{gateway.url}#{KEY}")
    assert findings()["link"].ok
    Connection(host=gateway.url, model="fake:9b", key=KEY + "0").save()
    assert "refused the key" in findings()["link"].detail
    gateway.close()
    assert "agentnb serve" in findings()["link"].mend


def test_groq_is_asked_only_if_chosen_and_a_fallback_hides_no_fault(ollama, stack, monkeypatch):
    fake = stack.enter_context(groq.FakeGroq())
    monkeypatch.setenv("GROQ_BASE_URL", fake.url)
    monkeypatch.setenv("GROQ_API_KEY", groq.KEY)
    assert "groq" not in findings(provider="ollama")
    assert fake.seen == []

    assert "openai/gpt-oss-120b" in findings(provider="groq")["groq"].detail
    assert failed(findings(provider="ollama,groq", host=f"127.0.0.1:{free_port()}")) == {"ollama"}
    retired = findings(provider="groq,ollama", model="llama-3.1-8b-instant")["groq"]
    assert not retired.ok
    assert retired.mend.startswith("Set GROQ_MODEL to one of: openai/gpt-oss-120b")
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    assert findings(provider="groq")["groq"].detail == "Groq refused GROQ_API_KEY."
    assert fake.requests == []


def test_an_openai_compatible_server(stack):
    fake = stack.enter_context(groq.FakeOpenAI())
    assert findings(provider="openai", host=fake.url)["openai"].ok
    assert not findings(provider="openai", host=fake.url, model="absent")["openai"].ok
    assert not findings(provider="openai", host=f"127.0.0.1:{free_port()}")["openai"].ok


def test_a_mistyped_setting_is_pointed_out(ollama, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", "elsewhere")
    monkeypatch.setenv("AGENTNB_MAXSTEPS", "3")
    Path(".env").write_text(f"export grok_api_key='{KEY}'\r\nDEBUG=1\r\n", encoding="utf-8-sig")
    found = doctor.examine(Settings.load(sandbox="none"))
    assert [one.mend for one in found if "is no setting" in one.detail] == [
        "Did you mean AGENTNB_MAX_STEPS?",
        "Did you mean GROQ_API_KEY?",
    ]


def test_each_fault_of_a_bare_machine_is_found(ollama, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("AGENTNB_TUNNEL_TOKEN", KEY)
    (tmp_path / "file").touch()
    found = findings(sandbox="bubblewrap", state=tmp_path / "file/state")
    assert failed(found) == {"git", "sandbox", "disk", "cloudflared"}


def test_a_store_is_examined_without_being_made(ollama, tmp_path):
    (tmp_path / "file").touch()
    assert findings(store=str(tmp_path / "new"))["store"].ok
    assert not (tmp_path / "new").exists()
    for store, words in [
        (tmp_path / "file", "Can't use"),
        ("drive", "not mounted"),
        ("s3:", "not a"),
    ]:
        finding = findings(store=str(store))["store"]
        assert not finding.ok
        assert words in finding.detail


def test_a_missing_workspace_and_a_full_disk(ollama, monkeypatch, tmp_path):
    usage = shutil.disk_usage(tmp_path)._replace(free=2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    found = doctor.examine(Settings.load(workspace=tmp_path / "absent"))
    assert [one.topic for one in found if not one.ok] == ["settings", "disk"]
    assert not (tmp_path / "absent").exists()


def test_the_command_exits_with_1_only_for_a_failure(ollama, capsys):
    assert main(["doctor", "--json"]) == 0
    assert all(json.loads(line)["ok"] for line in capsys.readouterr().out.splitlines())
    assert main(["doctor", "--model", "absent:1b"]) == 1
