"""A notebook's machine comes with no bubblewrap."""

import os
import shutil

import pytest

import agentnb
from agentnb.settings import Settings
from agentnb.ui.doctor import examine
from tests.fakes.ollama import FakeOllama, call
from tests.fakes.platforms import colab

TOOLS = ("bash", "sh", "touch", "ln", "git")


@pytest.mark.skipif(not shutil.which("bwrap") or os.geteuid(), reason="needs root and bubblewrap")
@pytest.mark.parametrize("has_package", [True, False])
def test_boot_gets_a_sandbox_where_it_can_and_tries_it(
    become, tmp_path, monkeypatch, capsys, has_package
):
    (programs := tmp_path / "programs").mkdir()
    for name in TOOLS:
        (programs / name).symlink_to(shutil.which(name))
    install = f"[ $2 = install ] && ln -s {shutil.which('bwrap')} {programs}/bwrap"
    (programs / "apt-get").write_text(f"#!/bin/sh\n{install if has_package else 'exit 100'}\n")
    (programs / "apt-get").chmod(0o755)
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.setenv("AGENTNB_SANDBOX", "auto" if has_package else "bubblewrap")
    become(colab)
    with FakeOllama() as fake:
        monkeypatch.setenv("OLLAMA_HOST", fake.url)
        agentnb.boot(fake.model, save=False)
    said = "Sandbox: bubblewrap, tried and working." if has_package else "it is not installed"
    assert said in "".join(capsys.readouterr())


def test_the_full_examination_tries_each_part_and_tells_no_secret(
    become, workspace, tmp_path, monkeypatch
):
    become(colab)
    monkeypatch.setenv("_AGENTNB_NOTEBOOK", '{"echoes": true}')
    with FakeOllama([call("read_file", path="todo.txt")], key="dummy-key-123456") as fake:
        link = f"{fake.url}#dummy-key-123456"
        settings = Settings.load(
            workspace=workspace, host=link, model=fake.model, store=str(tmp_path / "store")
        )
        found = {finding.topic: finding for finding in examine(settings, full=True)}
    assert all(found[topic].ok for topic in ("tool call", "speed", "round trip", "widget"))
    assert "CUDA" in found["gpu"].detail  # The card is only pretended, so it may fail.
    assert "dummy-key" not in str(found)
