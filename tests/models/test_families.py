"""The models that are recommended get what their cards and renderers ask for."""

import pytest

from agentnb import Agent
from agentnb.models import server
from tests.fakes.ollama import FakeOllama, call, say
from tests.support import lay_out

GOAL = "grep -qx right answer.txt"
QWEN = {"model": "qwen3.5:9b", "family": "qwen35", "thinking": True}
RIGHT = call("write_file", path="answer.txt", content="right\n")


def run(workspace, replies, traits=QWEN, **terms):
    with FakeOllama(replies, **traits) as fake:
        seen = []
        result = Agent(workspace, host=fake.url, model=fake.model).run(
            "go", watch=seen.append, **terms
        )
    return result, fake.requests, seen


@pytest.mark.parametrize(
    ("traits", "terms", "sampling"),
    [
        (QWEN, {}, (0.6, 0.95, 20)),
        (QWEN, {"check": GOAL}, (0.7, 0.8, 20)),
        ({"model": "gemma4:12b", "family": "gemma4", "thinking": True}, {}, (1.0, 0.95, 64)),
    ],
)
def test_the_cards_sampling_is_sent(workspace, traits, terms, sampling):
    options = run(workspace, [RIGHT], traits, **terms)[1][0]["options"]
    names = ("temperature", "top_p", "top_k", "presence_penalty")
    assert tuple(options[name] for name in names) == (*sampling, 0)


def test_a_failed_check_does_not_end_the_turn_and_thinking_goes_back(workspace):
    wrong = say(
        thinking="Perhaps this.", calls=call("write_file", path="answer.txt", content="no").calls
    )
    _, requests, _ = run(workspace, [wrong, RIGHT], check=f"cat answer.txt; {GOAL}")
    *_, reply, result = requests[1]["messages"]
    assert (reply["thinking"], result["role"], "fails" in result["content"]) == (
        "Perhaps this.",
        "tool",
        True,
    )


def test_a_call_inside_the_thinking_is_told_of(workspace):
    thought = 'I will. <tool_call>{"name": "list_dir", "arguments": {"path": "."}}</tool_call>'
    _, requests, _ = run(workspace, [say(thinking=thought), "Done."])
    *_, reply, nudge = requests[1]["messages"]
    assert ("(nothing)" in reply["content"], "was not made" in nudge["content"]) == (False, True)


def test_code_that_the_cap_cuts_off_is_gone_on_with(workspace):
    lines = [f"x{n} = {n}\n" for n in range(1500)]
    start = say("big.py\n```python\n" + "".join(lines[:1400]), ending="length")
    result, _, _ = run(workspace, [start, say("".join(lines[1400:]) + "```"), "Done."])
    assert ((workspace / "big.py").read_text(), result.events[-1].step) == ("".join(lines), 2)


def test_a_call_that_the_cap_cuts_off_is_asked_for_in_parts(workspace):
    _, requests, _ = run(workspace, [say(ending="length"), "Done."])
    assert "append=true" in requests[1]["messages"][-1]["content"]


def test_the_servers_abort_of_a_repeating_reply_is_no_outage(workspace):
    result, _, seen = run(
        workspace, [say("Well" + " no" * 31, ending="missing"), RIGHT], check=GOAL
    )
    assert (result.outcome, [one for one in seen if one.type == "notice"]) == ("verified", [])


def test_a_silent_server_is_shown_to_be_so(workspace, monkeypatch):
    monkeypatch.setattr(server, "USUAL_SILENCE", 0.5)
    monkeypatch.setattr(server, "LONG_SILENCE", 0.5)
    _, _, seen = run(workspace, [say("Late.", wait=1.5)])
    wait = next(one for one in seen if one.type == "countdown")
    assert (wait.is_silence, "start the model again" in wait.reason) == (True, True)


def test_a_picture_goes_to_a_model_with_vision(workspace):
    lay_out(workspace, {"a.png": b"\x89PNG\0"})
    _, requests, _ = run(
        workspace, [call("read_file", path="a.png"), "Seen."], QWEN | {"vision": True}
    )
    assert requests[1]["messages"][-1]["images"] == ["iVBORwA="]
