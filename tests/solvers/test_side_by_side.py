"""Whole runs on a llama-server with several slots."""

import re
import threading
from itertools import count

import pytest

from agentnb.agent import Agent
from tests.fakes.llama import FakeLlama
from tests.support import SHAPES, UNITTEST, lay_out, of_type

SUMS = {
    "README.md": "## 1. `double`\nTwice.\n## 2. `quadruple`\nUse `double`.\n## 3. `half`\nHalf.\n",
    "sums.py": "".join(
        f"def {name}(x):\n    pass\n\n\n" for name in ("double", "quadruple", "half")
    ),
    "test_sums.py": "import unittest\nfrom sums import *\nclass Test(unittest.TestCase):\n"
    "    def test_double(self):\n        assert double(3) == 6\n"
    "    def test_quadruple(self):\n        assert quadruple(3) == 12\n"
    "    def test_half(self):\n        assert half(3) == 1.5\n",
}
BODIES = {
    "double": " return x + x",
    "quadruple": " return double(double(x))",
    "half": " return x / 2",
}


def asked_for(body):
    return re.findall(r"def (\w+)", body["prompt"])[-1]


def run(workspace, fake, **options):
    agent = Agent(workspace, provider="openai", host=fake.url, mode="auto", sandbox="none")
    return agent.run("Do it.", check=UNITTEST, **options)


def test_independent_parts_are_written_together_and_one_that_builds_on_another_waits(workspace):
    together = threading.Barrier(2, timeout=30)

    def reply(body):
        if asked_for(body) != "quadruple":
            together.wait()
        return BODIES[asked_for(body)]

    with FakeLlama(reply) as fake:
        result = run(lay_out(workspace, SUMS), fake)
    assert result.outcome == "verified"
    assert [event.part for event in of_type(result, "request")] == ["double", "half", "quadruple"]
    assert len(fake.completions) == 3
    assert "return x + x" in fake.completions[2]["prompt"]


@pytest.mark.parametrize("slots", [1, 4])
def test_the_ceiling_of_steps_holds_within_a_round(workspace, slots):
    with FakeLlama(lambda body: BODIES[asked_for(body)], slots=slots) as fake:
        result = run(lay_out(workspace, SUMS), fake, max_steps=1)
    assert len(of_type(result, "request")) == 1
    assert [part.passed for part in result.parts] == [True, False, False]


def test_a_sample_that_has_failed_once_is_written_several_times_from_one_reading(workspace):
    with FakeLlama(lambda body: "?") as fake:
        result = run(lay_out(workspace, SHAPES), fake, max_steps=12)
    assert fake.completions[0]["n"] == 1
    assert 4 in [sent["n"] for sent in fake.completions]
    assert len(fake.completions) < len(of_type(result, "request"))


def test_idle_slots_write_the_next_tries_of_a_part_that_has_failed(workspace):
    halves = iter(
        [" return x", " return x - 1", " return x - 2", " return x // 2", " return x / 2"]
    )

    def reply(body):
        return next(halves) if asked_for(body) == "half" else BODIES[asked_for(body)]

    with FakeLlama(reply) as fake:
        result = run(lay_out(workspace, SUMS), fake)
    assert result.outcome == "verified"
    assert [sent["n"] for sent in fake.completions if asked_for(sent) == "half"] == [1, 4]
    assert [event.part for event in of_type(result, "request")].count("half") == 5


def test_parts_that_have_failed_share_the_slots(workspace):
    def reply(body):
        return " return 12" if asked_for(body) == "quadruple" else f" return {next(numbers)}"

    numbers = count(100)
    with FakeLlama(reply) as fake:
        result = run(lay_out(workspace, SUMS), fake, max_steps=7)
    assert len(of_type(result, "request")) == 7
    assert [sent["n"] for sent in fake.completions] == [1, 1, 1, 2, 2]
