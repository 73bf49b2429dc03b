"""What a contestant can reach. Every file and server here is the test's own."""

import time

import pytest

from bench.contest.box import Launch, boxed
from tests.fakes.ollama import FakeOllama

pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.fixture
def shell(workspace, tmp_path):
    def run(script, seconds=30, **more):
        with boxed(Launch(["sh", "-c", script], **more), workspace, tmp_path / "log") as running:
            code = running.wait(seconds)
        return code, (tmp_path / "log").read_text()

    return run


def test_only_the_workspace_can_be_changed(shell, workspace, tmp_path):
    hidden, shown = tmp_path / "hidden.txt", tmp_path / "shown.txt"
    hidden.write_text("private")
    shown.write_text("public")
    script = f"cat '{hidden}' '{shown}'; rm -f '{hidden}'; echo x > '{shown}'; echo made > new.txt"
    _, output = shell(script, reads=[shown])
    assert "public" in output and "private" not in output
    assert (hidden.read_text(), shown.read_text()) == ("private", "public")
    assert (workspace / "new.txt").read_text() == "made\n"


def test_it_gets_its_own_settings_and_none_of_the_users(shell, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "private")
    assert shell("cat ~/.tool/rc; echo $SOME_KEY", home={".tool/rc": "given"}) == (0, "given\n")


def test_a_server_outside_is_out_of_reach(shell):
    with FakeOllama() as server:
        _, output = shell(f"python -c \"import urllib.request as r; r.urlopen('{server.url}')\"")
    assert "refused" in output
    assert not server.seen


def test_nothing_outlives_the_time_cap(shell, workspace):
    code, _ = shell("while :; do echo . >> beats; sleep 0.02; done & wait", seconds=0.5)
    beats = (workspace / "beats").read_text()
    time.sleep(0.2)
    assert (code, (workspace / "beats").read_text()) == (None, beats)
