"""Real `agentnb` processes, killed or left behind on a machine that is gone."""

import pytest

from tests.state.kills import trial
from tests.state.student import PARTS, Student

DONE = dict.fromkeys(PARTS, "done\n")


@pytest.mark.parametrize("seed", [0, 1, 2], ids=["once", "with its machine", "twice"])
def test_a_run_killed_at_a_random_instant_comes_back_whole(tmp_path, seed):
    assert trial(tmp_path, seed).faults == []


def test_a_command_that_was_cut_short_is_announced_and_not_run_again(tmp_path):
    with Student(tmp_path) as student:
        student.command_seconds = 20
        process = student.begin()
        student.wait_for(process, lambda event: event["type"] == "tool_result")
        student.kill(process, after_events=2)
        cut_short, student.command_seconds = student.shown[-1], 0
        events = student.ask("resume", "--yes")
    assert (cut_short["type"], cut_short["name"]) == ("tool_started", "execute_bash")
    (result,) = (event for event in events if event.get("id") == cut_short["id"])
    assert "outcome is unknown" in result["output"]
    assert any("cut short" in event["text"] for event in events if event["type"] == "notice")
    assert (events[-1]["outcome"], student.commands_run_twice()) == ("verified", [])


def finish_on_a_new_machine(student):
    stopped = student.finish(student.begin("--max-steps", "2"))
    assert [event["type"] for event in stopped[-2:]] == ["saved", "finished"]
    assert (stopped[-2]["ok"], stopped[-1]["outcome"]) == (True, "stopped")
    student.lose_machine()
    finished = student.ask("resume", "--yes")[-1]
    assert (finished["outcome"], finished["run"]) == ("verified", stopped[-1]["run"])
    assert (finished["step"], student.texts()) == (len(PARTS), DONE)
    assert (student.workspace / "notes/0.md").read_text() == "About one\n"
    assert student.commands_run_twice() == []


def test_a_folder_is_all_that_a_new_machine_needs(tmp_path):
    with Student(tmp_path) as student:
        finish_on_a_new_machine(student)


def test_a_kaggle_dataset_is_all_that_a_new_machine_needs(tmp_path, kaggle):
    with Student(tmp_path, store="kaggle:student/agent-state") as student:
        finish_on_a_new_machine(student)
    assert kaggle.private
