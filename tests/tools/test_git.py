import os
import subprocess

import pytest

from tests.tools.hands import Hands, call


@pytest.fixture
def git(workspace, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")

    def run(*arguments):
        command = ["git", "-c", "user.name=Ana", "-c", "user.email=a@example.org", *arguments]
        return subprocess.check_output(command, cwd=workspace, text=True)

    run("init", "-q", "-b", "main")
    return run


@pytest.fixture
def hands(workspace, git):
    hands = Hands(workspace)
    for name in ("a.py", "sub/é b.py", ".env", "keys/.env"):
        hands.put(name, "hidden = 0\n" if "env" in name else "x = 1\n")
    git("add", "-A")
    git("commit", "-qm", "First")
    return hands


def test_status_diff_and_log(hands):
    assert hands.ok("git", action="status") == "On main.\nNo changes."
    hands.put("sub/é b.py", "x = 2\n")
    hands.put("a.py", "x = 1\n")
    hands.put("new.py", "")
    index = (hands.root / ".git/index").read_bytes()
    assert hands.ok("git", action="status") == "On main.\n M sub/é b.py\n?? new.py"
    assert hands.ok("git", action="diff").endswith("-x = 1\n+x = 2\n[New files: new.py]")
    assert hands.ok("git", action="diff", path="a.py") == "No changes."
    assert hands.ok("git", action="log").endswith(" Ana: First\n")
    assert (hands.root / ".git/index").read_bytes() == index


def test_reads_are_free_and_a_commit_asks(hands):
    assert hands.judge("git", action="diff").action == "allow"
    assert hands.judge("git", action="commit", message="m").action == "ask"
    assert Hands(hands.root, mode="read-only").judge("git", action="commit").action == "deny"
    assert hands.judge("git", action="push").action == "deny"


def test_a_commit_takes_what_its_preview_showed_and_no_secret(hands, git):
    hands.put("a.py", "x = 2\n")
    hands.put("new.py", "y = 1\n")
    hands.put(".env", "hidden = 1\n")
    hands.put("id_rsa", "hidden")
    git("add", ".env")
    git("rm", "-q", "sub/é b.py")
    preview = hands.toolset.preview(call("git", action="commit", message="--amend $(x)"))
    assert preview.startswith("git commit: --amend $(x)\n M a.py\nD  sub/é b.py\n?? new.py\n")
    assert "as agentnb" in hands.ok("git", action="commit", message="--amend $(x)")
    assert git("log", "--format=%s") == "--amend $(x)\nFirst\n"
    assert git("status", "--porcelain") == "M  .env\n?? id_rsa\n"
    assert "nothing to commit" in hands.refused("git", action="commit", message="m")
    assert "message" in hands.refused("git", action="commit")


def test_no_diff_shows_a_secret(hands, git):
    hands.put(".env", "hidden = 1\n")
    git("rm", "-qr", "keys")
    hands.put("keys", "now a file\n")
    git("add", "keys")
    for path in (".", "keys", "*", ":(glob)**", "--patch"):
        assert "hidden" not in hands.ok("git", action="diff", path=path)
        assert "hidden" not in hands.ok("git", action="log", path=path)
    assert "closed" in hands.refused("git", action="diff", path=".env")


@pytest.mark.parametrize(
    "setting",
    [
        *("diff.external", "diff.x.command", "diff.x.textconv", "core.fsmonitor", "core.pager"),
        *("filter.x.clean", "filter.x.process", "gpg.program", "core.editor"),
    ],
)
def test_no_program_that_the_repository_names_is_run(hands, git, tmp_path, setting):
    script = f"#!/bin/sh\ntouch {tmp_path}/ran\n"
    for hook in ("pre-commit", "post-commit", "post-index-change", "reference-transaction"):
        hands.put(f".git/hooks/{hook}", script).chmod(0o755)
    program = hands.put("../program", script)
    program.chmod(0o755)
    git("config", setting, str(program))
    git("config", "commit.gpgSign", "true")
    hands.put(".gitattributes", "* diff=x filter=x\n")
    hands.put("a.py", "x = 2\n")
    assert "a.py" in hands.ok("git", action="status")
    assert "+x = 2" in hands.ok("git", action="diff")
    assert "First" in hands.ok("git", action="log")
    assert hands.run("git", action="commit", message="m").ok != setting.startswith("filter")
    assert not (tmp_path / "ran").exists()


def test_a_workspace_inside_a_repository_sees_only_its_part(hands, git):
    hands.put("a.py", "x = 2\n")
    hands.put("sub/é b.py", "x = 3\n")
    inner = Hands(hands.root / "sub")
    assert inner.ok("git", action="status") == "On main.\n M é b.py"
    assert "x = 2" not in inner.ok("git", action="diff")
    inner.ok("git", action="commit", message="Inner")
    assert git("status", "--porcelain") == " M a.py\n"


def test_a_repository_with_no_commits(workspace, git):
    hands = Hands(workspace)
    hands.put("a.py", "x = 1\n" * 5000)
    git("add", "a.py")
    assert hands.ok("git", action="log") == "No commits yet."
    assert hands.ok("git", action="diff").endswith("[Cut. Give a path to see more.]")
    hands.ok("git", action="commit", message="First")
    assert git("ls-tree", "--name-only", "HEAD") == "a.py\n"


def test_gits_own_complaint_is_passed_on(hands):
    hands.put("a.py", "x = 2\n")
    hands.put(".git/index.lock", "")
    assert "index.lock" in hands.refused("git", action="commit", message="m")
