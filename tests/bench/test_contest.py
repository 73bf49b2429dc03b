"""Contestants in the box, through the meter, against a scripted Ollama."""

import json
from dataclasses import replace

import pytest

from agentnb.errors import AgentError
from bench.contest.__main__ import main
from bench.contest.contest import Contest
from bench.contest.contestants import CONTESTANTS
from bench.contest.engine import Engine
from bench.contest.results import Ledger
from bench.startup import measure, table
from tests.bench.support import AREA, Ollama, as_json
from tests.fakes.ollama import call, say
from tests.support import MENDED

FINISH = as_json("finish")
MEND = as_json("write_file", path="shapes.py", content=MENDED)


@pytest.fixture
def contest(bubblewrap, tmp_path):
    def of(name, server, seconds=60):
        engine = Engine(server.url, server.model, 4096)
        return Contest({name: CONTESTANTS[name]}, engine, seconds, tmp_path / "out")

    return of


def test_agentnb_solves_a_task(contest):
    with Ollama([call("write_file", path="shapes.py", content=MENDED)]) as server:
        (result,) = contest("agentnb", server).run([AREA], 1)
    assert (result.solved_hidden, result.said_done, result.requests) == (True, True, 1)
    assert 0 < result.check_seconds < result.harness_seconds


def test_the_plain_loop_resends_everything_and_is_told_of_bad_calls(contest):
    bad = ["Sure!", as_json("fly"), as_json("read_file", name="x"), as_json("read_file", path="x")]
    with Ollama([*bad, MEND, as_json("run", command=AREA.check), FINISH], tools=False) as server:
        (result,) = contest("plain", server).run([AREA], 1)
    assert (result.solved_hidden, result.said_done, result.requests) == (True, True, 7)
    answers = [message["content"] for message in server.requests[-1]["messages"][3::2]]
    assert [answer.startswith("Error") for answer in answers] == [True] * 4 + [False] * 2
    assert answers[-1].endswith("Exit code: 0")
    sizes = [len(json.dumps([body["messages"], None])) // 4 for body in server.requests]
    assert result.tokens_in == sum(sizes)
    assert {body["options"]["num_ctx"] for body in server.requests} == {4096}
    assert len({body["options"]["seed"] for body in server.requests}) == 7


def test_a_run_that_is_out_of_time_claims_nothing(contest):
    with Ollama([say("half a reply", ending="stall")]) as server:
        (result,) = contest("plain", server, seconds=1.5).run([AREA], 1)
        assert server.client_left.wait(5)
    assert (result.exit_code, result.said_done, result.uncounted_requests) == (None, False, 1)


def test_a_contest_goes_on_where_it_stopped_and_is_reported(contest, tmp_path):
    tasks, out = [AREA, replace(AREA, name="again")], tmp_path / "out"
    with Ollama([MEND, FINISH, FINISH]) as server:
        assert next(contest("plain", server).run(tasks, 1)).solved
        assert [result.task for result in contest("plain", server).run(tasks, 1)] == ["again"]
        assert list(contest("plain", server).run(tasks, 1)) == []
        with pytest.raises(AgentError, match="another --out"):
            list(contest("plain", server, seconds=5).run(tasks, 1))
    assert [result.false_done for result in Ledger(out).read()] == [False, True]

    assert main(["--report", "--out", str(out)]) == 0
    totals = json.loads((out / "results.json").read_text())["totals"]["plain"]["all"]
    assert (totals["runs"], totals["solved"], totals["false_done"]) == (2, 1, 1)
    assert "1/2" in (out / "summary.md").read_text()
    assert (out / "chart.png").read_bytes().startswith(b"\x89PNG")


EDITED = "Tokens: 1.2k sent, 28 received.\nApplied edit to shapes.py\n"
FAILED = f"{EDITED}1 failed in 0.03s\nAdded 16 lines of output to the chat.\n"


@pytest.mark.parametrize(
    ("name", "output", "claims"),
    [
        ("aider", f"{FAILED}{EDITED}2 passed in 0.01s\n", True),
        ("aider", f"{FAILED}Only 3 reflections allowed, stopping.\n", False),
        ("aider", f"{FAILED}Sorry.\n\nTokens: 1.7k sent, 1 received.\n", False),
        ("aider", "All done!\n\nTokens: 1.2k sent, 3 received.\n", False),
        ("mini-swe-agent", "```\n\nExit:\n\nSaved trajectory to 'last.json'\n", True),
        ("mini-swe-agent", "\nExit:\nRepeatedFormatError\nSaved trajectory\n", False),
    ],
)
def test_a_peer_that_gives_up_claims_nothing(name, output, claims):
    assert CONTESTANTS[name].says_done(output) == claims


def test_startup_is_timed_and_compared_with_the_quickest_peer(bubblewrap):
    samples = measure(["plain"], AREA, repeats=1)
    assert 0 < samples["plain"][0] < 30
    peers = {"aider": [4.0], "mini-swe-agent": [5.0], "agentnb": [0.5, 1.0, 3.0]}
    assert "| agentnb | 1.00 | 0.50 to 3.00 | 0.25 |" in table(samples | peers)
