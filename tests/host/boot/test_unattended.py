"""The goal kernel's patch has to rebuild the work exactly: nothing else of the machine is kept."""

import subprocess
from pathlib import Path

import pytest

from agentnb import Agent, AgentError
from agentnb.ui.unattended import leave_output, working_copy
from tests.fakes.ollama import FakeOllama, call

WORK = r"""
printf 'a = 2\r\n# men\372\r\n' > 'año 1.py'; printf '\000\001' > model.bin; seq 40000 > long.txt
rm old.txt; chmod +x run.sh; touch empty; mkdir -p new/deep; echo hi > new/deep/-x
"""


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        path.relative_to(folder): (path.read_bytes(), path.stat().st_mode & 0o100) for path in files
    }


def test_the_patch_is_exact_for_long_binary_and_foreign_files(workspace):
    (workspace / "año 1.py").write_bytes(b"a = 1\r\n# men\xfa\r\n")
    (workspace / "old.txt").write_text("old")
    (workspace / "run.sh").write_text("true\n")
    copy = working_copy(f' "{workspace}" ')
    with FakeOllama([call("execute_bash", command=WORK)]) as ollama:
        agent = Agent(copy, mode="auto", host=ollama.url, model=ollama.model)
        result = agent.run("Do it.", check="test -f model.bin")
    leave_output(copy, result)
    subprocess.run(["git", "apply", Path("changes.patch").absolute()], cwd=workspace, check=True)

    assert result.outcome == "verified"
    assert contents(workspace) == contents(copy)


def test_a_read_only_dataset_becomes_a_writable_copy(workspace):
    (workspace / "a.py").touch(0o444)
    assert (working_copy(str(workspace)) / "a.py").stat().st_mode & 0o200


def test_a_git_url_is_cloned(workspace):
    (workspace / "a.py").write_text("a = 1\n")
    git = ["git", "-C", workspace, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    assert (working_copy(workspace.as_uri()) / "a.py").read_text() == "a = 1\n"


@pytest.mark.parametrize(
    ("source", "message"), [("missing", "Is it attached"), ("file:///missing", "Can't clone")]
)
def test_a_source_that_is_not_there(source, message):
    with pytest.raises(AgentError, match=message):
        working_copy(source)
