"""A verdict is about the files that are left, and what a command replaces is copied first."""

import json
import os
import sys
import threading
from contextlib import contextmanager

import pytest

from agentnb import register_tool
from agentnb.state.checkpoints.merge import ConflictError, merge_lines
from agentnb.tools.shell import shell
from agentnb.watch import log
from agentnb.watch.log import Log, Scope
from tests.state.machine import contents, texts
from tests.state.test_interleaving import PAUSE
from tests.support import bash, call, lay_out, of_type, scripted, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can tell who wrote.")


@contextmanager
def saving_in_pauses(workspace, *saves):
    """The user makes the next of these saves each time that a command pauses."""
    waiting, ended, mark = list(saves), threading.Event(), workspace / ".cache/waits"
    mark.parent.mkdir()

    def user():
        while not ended.wait(0.002):
            if mark.exists():
                lay_out(workspace, waiting.pop(0) if waiting else {})
                mark.unlink()

    thread = threading.Thread(target=user)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def said(result):
    return " ".join(notice.text for notice in of_type(result, "notice"))


def test_a_program_saved_during_the_last_check_is_checked(workspace):
    agent, _ = scripted(workspace, [write("a.txt", "good")])
    with saving_in_pauses(workspace, {"a.txt": "bad"}):
        result = agent.run("go", check=f"grep -q good a.txt && {{ {PAUSE}; }}", max_steps=1)
    assert (result.outcome, texts(workspace)) == ("stopped", {"a.txt": "bad"})
    assert not any(check.passed for check in of_type(result, "check"))


@pytest.mark.parametrize(("saves", "outcome"), [(1, "verified"), (9, "stopped")])
def test_a_save_after_the_last_check_is_checked_or_takes_the_verdict_back(
    workspace, saves, outcome
):
    texts_to_save = [f"good {n}" for n in range(saves)]

    def watch(event):
        if event.type == "check" and event.passed and texts_to_save:
            lay_out(workspace, {"a.txt": texts_to_save.pop()})

    agent, _ = scripted(workspace, [write("a.txt", "good")])
    result = agent.run("go", check="grep -q good a.txt", watch=watch)
    assert (result.outcome, len(of_type(result, "check")) > 2) == (outcome, True)


@pytest.mark.parametrize(("saved", "outcome"), [("lab.ipynb", "verified"), ("a.txt", "error")])
def test_a_file_that_is_saved_during_every_check_counts_only_if_it_is_read(
    workspace, saved, outcome
):
    agent, _ = scripted(lay_out(workspace, {"a.txt": "0"}), [write("b.txt", "")])
    with saving_in_pauses(workspace, *({saved: str(n)} for n in range(1, 9))):
        result = agent.run("go", check=f"cat a.txt b.txt && {{ {PAUSE}; }}")
    assert result.outcome == outcome, result.reason


def test_an_autosave_costs_one_more_measurement_and_not_one_for_each_try(workspace):
    agent, _ = scripted(lay_out(workspace, {"n": "1"}), [write("n", n) for n in "9234"])
    with saving_in_pauses(workspace, *({"lab.ipynb": str(n)} for n in range(99))):
        result = agent.run("go", maximize=f"{PAUSE}; cat n", max_steps=4)
    assert (result.outcome, result.score, texts(workspace)["n"]) == ("improved", 9, "9")
    assert [check.score for check in of_type(result, "check")] == [1, 9, 2, 3, 4]
    assert said(result).count("runs again") == 1


def test_a_save_of_dotenv_during_a_command_stays(workspace):
    agent, _ = scripted(workspace, [bash(PAUSE), "Done."])
    with saving_in_pauses(workspace, {".env": "A=1\n"}):
        agent.run("go")
    assert (workspace / ".env").read_text() == "A=1\n"


@pytest.mark.parametrize(("ignored", "size"), [("data/", 100), ("", 12_000_000)])
def test_what_a_script_overwrites_comes_back_though_ignored_or_large(workspace, ignored, size):
    script = "import glob; open(glob.glob('d*/*')[0], 'w').write('gone')"
    files = {".gitignore": ignored, "data/survey.csv": b"1,2\n" * (size // 4), "clean.py": script}
    before = contents(lay_out(workspace, files))
    scripted(workspace, [bash("python -S clean.py"), "Done."])[0].run("go")
    assert (workspace / "data/survey.csv").read_text() == "gone"
    scripted(workspace, [])[0].undo()
    assert contents(workspace) == before


def test_a_file_that_there_is_no_room_to_copy_is_read_only(workspace):
    (huge := workspace / "huge.bin").touch()
    os.truncate(huge, log.MAX_COPY_BYTES + 1)
    result = scripted(workspace, [bash("sh -c 'echo > h*'; rm h*"), "Done."])[0].run("go")
    assert huge.stat().st_size == log.MAX_COPY_BYTES + 1
    assert "no room for a copy: huge.bin" in of_type(result, "tool_result")[0].output


@pytest.mark.parametrize("by_function", [False, True])
def test_an_ignored_and_large_model_is_the_best_candidates(workspace, by_function):
    def train():
        (workspace / "model.pkl").write_text((workspace / "n").read_text() + "\0" * 11_000_000)
        return int((workspace / "n").read_text())

    command = "cp n model.pkl; truncate -s 11000001 model.pkl; cat n"
    lay_out(workspace, {"n": "1", ".gitignore": "*.pkl"})
    agent, _ = scripted(workspace, [write("n", "9"), write("n", "2")])
    result = agent.run("go", maximize=train if by_function else command, max_steps=2)
    assert (result.outcome, (workspace / "model.pkl").read_text()[0]) == ("improved", "9")


def test_what_a_python_tool_writes_is_the_agents_and_a_save_meanwhile_is_not(workspace):
    @register_tool
    def export():
        """Export."""
        user = threading.Thread(target=lay_out, args=(workspace, {"essay.md": "mine"}))
        user.start()
        user.join()
        (workspace / "out.csv").write_text("1")

    agent, _ = scripted(workspace, [call("export"), "Done."], tools=[export])
    agent.run("go")
    agent.undo()
    assert texts(workspace) == {"essay.md": "mine"}


def test_with_no_way_to_watch_a_change_is_kept_and_named(workspace, monkeypatch):
    monkeypatch.setattr(shell, "WATCH_METHODS", [])
    acts = [write("a", "1"), bash(f"echo 2 > b; {PAUSE}"), "Done."]
    agent, _ = scripted(workspace, acts, sandbox="none")
    with saving_in_pauses(workspace, {"essay.md": "mine"}):
        agent.run("go")
    note = agent.undo().note
    assert (texts(workspace), "b, essay.md" in note) == ({"b": "2\n", "essay.md": "mine"}, True)
    agent.recover(*note.partition("agentnb recover ")[2].split()[:2])
    assert texts(workspace) == {"essay.md": "mine"}


@pytest.mark.parametrize(
    ("mine", "goal", "merged"),
    [
        ("a|b|note|", "a|B|", "a|B|note|"),
        ("A|b|", "a|B|", "A|B|"),
        ("note|a|b|", "b|", "note|b|"),
        ("a|B|note|", "a|B|", None),
        ("a|b|one|", "a|b|two|", None),
        ("a|b|note|", "a|B", None),
        ("a|X|", "", None),
    ],
)
def test_edits_to_different_lines_are_both_made(mine, goal, merged):
    versions = [text.replace("|", "\n").encode() for text in (mine, "a|b|", goal)]
    if merged:
        assert merge_lines(*versions) == merged.replace("|", "\n").encode()
    else:
        with pytest.raises(ConflictError):
            merge_lines(*versions)


def test_a_file_that_is_emptied_before_it_counts_as_open_is_still_being_written(workspace):
    file = lay_out(workspace, {"a.csv": "old"}) / "a.csv"
    with (workspace.parent / "log").open("ab+", buffering=0) as stream:
        log = Log(stream.fileno(), Scope(str(workspace)))
        log.before_write(str(file))
        file.write_text("")
        log.settle(set)
        file.write_text("gone")
        log.end()
    lines = (workspace.parent / "log").read_text().splitlines()
    (written,) = (json.loads(line.removeprefix("old")) for line in lines if '"written"' in line)
    assert written[3][0] == len("gone")
