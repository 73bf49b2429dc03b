"""Git in and out: starting from a URL, committing, and a patch in a pipe."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agentnb import AgentError
from tests.support import bash, call, lay_out, scripted, write

LINES = "".join(f"line {n}\n" for n in range(20))
EDIT = call("edit_file", path="a.txt", old="line 1\n", new="the agent's\n")


def git(folder, *words, **options):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *map(str, words)]
    return subprocess.run(
        command, cwd=folder, check=True, capture_output=True, **options
    ).stdout.decode()


@pytest.fixture
def repository(workspace):
    git(lay_out(workspace, {"a.txt": LINES, "old.txt": "old\n"}), "init", "-b", "main")
    git(workspace, "add", ".")
    git(workspace, "commit", "-m", "Begin")
    return workspace


def committed(agent, *message, **options):
    said = []
    agent.commit(*message, watch=lambda notice: said.append(notice.text), **options)
    return said


def test_only_the_agents_changes_are_committed_and_no_hook_runs(repository):
    lay_out(
        repository,
        {"a.txt": LINES.replace("line 18", "mine"), "essay.md": "mine", "staged.txt": ""},
    )
    git(repository, "add", "staged.txt")
    lay_out(repository, {".git/hooks/pre-commit": "#!/bin/sh\nexit 1\n"})
    again = call("edit_file", path="a.txt", old="agent's", new="agent's second")
    agent, _ = scripted(
        repository, [[EDIT, bash("rm old.txt"), write("é.txt", "new\n")], "Done.", again]
    )
    agent.run("change things")
    assert (
        committed(agent)[0] == "Committing a.txt, old.txt, é.txt. Hooks will not run: pre-commit."
    )
    agent.run("once more")
    committed(agent, "Second")
    assert git(repository, "log", "--format=%s") == "Second\nchange things\nBegin\n"
    assert git(repository, "show", "HEAD:a.txt") == LINES.replace(
        "line 1\n", "the agent's second\n"
    )
    assert git(repository, "status", "--short") == " M a.txt\nA  staged.txt\n?? essay.md\n"
    with pytest.raises(AgentError, match="changed nothing since"):
        committed(agent)


def test_nothing_is_committed_past_a_failing_guard_or_on_the_users_own_work(repository):
    agent, _ = scripted(
        repository, [EDIT, "Done.", call("edit_file", path="b.txt", old="mine", new="ours")]
    )
    agent.run("change it")
    assert committed(agent, guard="false")[-1] == "Not committed: `false` fails."
    lay_out(repository, {"b.txt": "mine\n"})
    agent.run("change that")
    with pytest.raises(AgentError, match=r"In b\.txt the agent's change rests on yours"):
        committed(agent)
    assert git(repository, "log", "--format=%s") == "Begin\n"


def test_a_workspace_from_a_url_keeps_its_history_when_the_machine_is_lost(repository, tmp_path):
    (origin := tmp_path / "course.git").mkdir()
    git(origin, "clone", "--bare", repository, ".")
    place = {"store": tmp_path / "store", "state": tmp_path / "state"}
    agent, _ = scripted(origin.as_uri(), [[EDIT, bash("rm old.txt")]], **place)
    agent.run("change it")
    git("course", "switch", "-c", "work")
    committed(agent, "Mine")
    Path("course/draft.txt").write_text("not committed")
    agent.save()
    for folder in ("course", place["state"]):
        shutil.rmtree(folder)
    scripted(origin.as_uri(), [], **place)
    assert git("course", "log", "--format=%s") == "Mine\nBegin\n"
    assert git("course", "status", "--short", "--branch") == "## work\n?? draft.txt\n"


def test_a_url_that_cannot_be_cloned_is_one_clear_line(tmp_path):
    with pytest.raises(AgentError, match=r"git clone failed.*Check the address"):
        scripted((tmp_path / "none.git").as_uri(), [])


def test_a_diff_in_a_pipe_is_a_whole_patch(repository, tmp_path):
    git(tmp_path, "clone", repository, "twin")
    made = r"seq 200000 > big.csv; printf 'caf\351\r\n' > latin.txt; "
    made += "head -c 999 /dev/urandom > b.bin; rm old.txt"
    scripted(repository, [[EDIT, bash(made), write("n.ipynb", "x = 1")]])[0].run("make things")
    patch = subprocess.run(
        [sys.executable, "-m", "agentnb", "diff"], cwd=repository, capture_output=True
    )
    git(tmp_path / "twin", "apply", input=patch.stdout)
    ours, twins = (
        {p.name: p.read_bytes() for p in one.glob("?*.*")}
        for one in (repository, tmp_path / "twin")
    )
    assert (ours, len(ours)) == (twins, 5)
