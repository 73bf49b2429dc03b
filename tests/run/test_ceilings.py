"""The five ceilings, starting over, and stopping."""

import itertools

import pytest

from agentnb.models.protocol import Completion, ModelError
from tests.support import (
    FIX,
    SHAPES,
    UNITTEST,
    bash,
    call,
    lay_out,
    of_type,
    scripted,
    steps,
    text_of,
    write,
)


def returning(expression):
    return write("shapes.py", f"def area(width, height):\n    return {expression}\n")


def ceiling(result):
    assert (result.outcome, result.exit_code) == ("stopped", 2)
    return result.events[-1].ceiling


def test_tokens(workspace):
    agent, model = scripted(lay_out(workspace, SHAPES), lambda _: "Hmm.")
    assert ceiling(agent.run("fix", check=UNITTEST, max_tokens=10)) == "tokens"
    assert len(model.prompts) == 1


def test_time_ends_a_command_in_flight(workspace):
    agent, _ = scripted(workspace, [bash("sleep 600; touch late", timeout=600)])
    assert ceiling(agent.run("wait", max_seconds=1)) == "time"
    assert not (workspace / "late").exists()


def test_time_ends_a_check_in_flight(workspace):
    assert ceiling(scripted(workspace, [])[0].run("x", check="sleep 600", max_seconds=1)) == "time"


def test_an_endless_loop_fails_the_check_and_the_run_goes_on(workspace, monkeypatch):
    monkeypatch.setenv("AGENTNB_CHECK_SECONDS", "2")
    agent, model = scripted(lay_out(workspace, {"a.sh": "sleep 600"}), [write("a.sh", "true")])
    assert agent.run("fix a.sh", check="sh a.sh").outcome == "verified"
    assert "timed out" in text_of(model.prompts[0])


@pytest.mark.parametrize("check", [None, UNITTEST])
def test_a_cycle_of_calls_gets_a_nudge_and_then_a_stop(workspace, check):
    cycle = [call("read_file", path="shapes.py"), call("grep_search", pattern="area", path=".")]
    agent, _ = scripted(lay_out(workspace, SHAPES), itertools.cycle(cycle))
    result = agent.run("fix", check=check)
    assert ceiling(result) == "repeats"
    assert "did that before" in of_type(result, "nudge")[0].text
    assert steps(result) < 10


def test_talk_without_work_is_no_progress(workspace):
    agent, _ = scripted(lay_out(workspace, SHAPES), lambda _: "It is fixed.")
    assert ceiling(agent.run("fix", check=UNITTEST)) == "no progress"


def test_the_same_command_after_each_new_edit_is_no_repeat(workspace):
    replies = [[returning(f"{n}"), bash(UNITTEST)] for n in range(7, 13)]
    agent, _ = scripted(lay_out(workspace, SHAPES), [*replies, FIX])
    result = agent.run("fix", check=UNITTEST)
    assert (result.outcome, of_type(result, "started_over")) == ("verified", [])


def test_a_stall_starts_over_warmer_on_the_best_attempt(workspace):
    worse = [returning(zero) for zero in ("0", "0 * width", "0 * height", "0 * 0")]
    agent, model = scripted(lay_out(workspace, SHAPES), [*worse[:3], FIX])
    result = agent.run("fix", check=UNITTEST)
    (over,) = of_type(result, "started_over")
    assert over.commit == of_type(result, "checkpoint")[0].commit
    first, fresh = model.prompts[0], model.prompts[-1]
    assert fresh.messages == first.messages
    assert fresh.temperature > first.temperature
    assert "+    return 0 * width" in agent.diff(step=2)  # Nothing is discarded.


def test_a_stop_leaves_the_best_attempt(workspace):
    agent, _ = scripted(lay_out(workspace, SHAPES), [returning("6"), returning("0")])
    result = agent.run("fix", check=UNITTEST, max_steps=2)
    assert ceiling(result) == "steps"
    assert "return 0" not in (workspace / "shapes.py").read_text()


def test_stop_keeps_the_run_and_nothing_runs_twice(workspace):
    agent, model = scripted(workspace, [[bash("echo a >> log"), bash("echo b >> log")], "Done."])
    result = agent.run("go", watch=lambda event: event.type == "tool_result" and agent.stop())
    assert (result.outcome, result.exit_code) == ("stopped", 130)
    assert agent.resume().outcome == "answered"
    assert (workspace / "log").read_text() == "a\n"
    assert "Not run" in text_of(model.prompts[-1])


def test_an_interrupt_is_a_stop(workspace):
    agent, _ = scripted(lay_out(workspace, SHAPES), [KeyboardInterrupt(), FIX])
    assert agent.run("fix", check=UNITTEST).exit_code == 130
    assert agent.resume().outcome == "verified"


def test_a_dead_engine_keeps_the_run(workspace):
    agent, _ = scripted(lay_out(workspace, SHAPES), [ModelError("It is gone."), FIX])
    result = agent.run("fix", check=UNITTEST)
    assert (result.outcome, result.reason, result.exit_code) == ("error", "It is gone.", 1)
    assert agent.resume().outcome == "verified"


def test_a_view_that_fails_leaves_a_run_that_resumes(workspace):
    agent, _ = scripted(lay_out(workspace, SHAPES), [FIX, FIX])
    with pytest.raises(ZeroDivisionError):
        agent.run("fix", check=UNITTEST, watch=lambda event: event.type == "reply" and 1 / 0)
    assert agent.resume().outcome == "verified"


def test_a_message_typed_mid_run_steers_the_next_step(workspace):
    agent, model = scripted(lay_out(workspace, SHAPES), [call("list_dir", path="."), FIX])

    def watch(event):
        if event.type == "tool_result":
            agent.steer("multiply")

    agent.run("fix", check=UNITTEST, watch=watch)
    assert model.prompts[1].messages[-1].content == "multiply"


def test_a_reply_that_is_cut_off_does_nothing(workspace):
    cut = Completion("shapes.py\n```python\ndef area(w, h):\n    return w\n```\nand", cut_off=True)
    agent, model = scripted(lay_out(workspace, SHAPES), [cut, FIX])
    result = agent.run("fix", check=UNITTEST)
    assert [call.step for call in of_type(result, "tool_call")] == [2]
    assert "cut off" in model.prompts[1].messages[-1].content


def test_approval_pauses_and_the_ceilings_count_on(workspace):
    replies = [bash("git push"), call("list_dir", path="."), "Done."]
    agent, model = scripted(workspace, replies, mode="ask")
    result = agent.run("go", max_steps=2)
    assert (result.outcome, result.exit_code) == ("waiting", 3)
    assert agent.resume().outcome == "waiting"
    assert ceiling(agent.resume(approve=False, reason="not today")) == "steps"
    assert "not today" in text_of(model.prompts[1])
