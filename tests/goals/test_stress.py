"""Trying a program that passes its examples on inputs that the model makes up."""

import pytest

from agentnb.goals.examples import stress
from agentnb.goals.examples.goal import ONE_EXAMPLE
from agentnb.verify.doubts.review import ALREADY
from tests.support import fence, lay_out, of_type, scripted

TASK = "Print the largest.\nTime limit: 0.5 s\nInput\n```\n2\n1 5\n```\nOutput\n```\n5\n```\n"
READ = "input()\nxs = list(map(int, input().split()))\n"
RIGHT = f"{READ}print(max(xs))\n"
QUADRATIC = f"{READ}print([x for x in xs if all(x >= y for y in sorted(xs))][0])\n"
GENERATOR = """\
def make_input(largest):
    xs = [random.randint(1, 3) for _ in range(50000 if largest else random.randint(1, 3))]
    return f"{len(xs)}\\n" + " ".join(map(str, xs))
"""


def stressed(workspace, program, slow=QUADRATIC, generator=GENERATOR, task=TASK, **options):
    files = {"task.md": task, "a.py": program}
    agent, _ = scripted(lay_out(workspace, files), [fence(slow), fence(generator)])
    result = agent.run("check it", examples="task.md", stress=True, **options)
    assert result.outcome == "verified"
    assert {path.name: path.read_text() for path in workspace.iterdir()} == files
    doubts = tuple(one for one in result.doubts if one != ALREADY)
    return doubts, of_type(result, "notice")[-1].text


@pytest.fixture(autouse=True)
def few_inputs(monkeypatch):
    monkeypatch.setattr(stress, "SMALL_INPUTS", 6)


def test_a_right_program_is_not_doubted(workspace):
    doubts, said = stressed(workspace, RIGHT)
    assert (doubts, "6 small inputs" in said, "within 1 s" in said) == ((), True, True)


def test_a_difference_is_shown_with_its_smallest_input(workspace):
    (doubt,), _ = stressed(workspace, f"{READ}print(max(xs[1:], default=0))\n")
    assert r"On the input '1\n1\n', a.py" in doubt
    assert "expected '1', got '0'" in doubt


def test_a_slow_program_is_doubted(workspace):
    (_, doubt), _ = stressed(workspace, QUADRATIC, slow="print(0)\n")
    assert ("a.py needs over 1 s" in doubt, "allows 0.5 s" in doubt) == (True, True)


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ({"slow": f"{READ}print(min(xs))\n"}, "slow solution fails the examples"),
        ({"generator": "def make_input(largest):\n    return '1 2 3'\n"}, "made no input like"),
        ({"generator": "def make_input(\n"}, "made no input like"),
    ],
)
def test_the_models_own_mistakes_neither_add_a_doubt_nor_lift_one(workspace, answers, words):
    doubts, said = stressed(workspace, RIGHT, **answers)
    assert (doubts, words in said) == ((ONE_EXAMPLE,), True)


def test_a_solution_class_is_tried_too(workspace):
    task = "Return it doubled.\n<pre>Input: n = 2\nOutput: 4</pre>\n"
    solution = "class Solution:\n    def f(self, n): return n * {}\n"
    generator = "def make_input(largest):\n    return f'n = {random.randint(2, 3)}'\n"
    (doubt,), _ = stressed(workspace, solution.format("n"), solution.format(2), generator, task)
    assert "expected 6, got 9" in doubt


def test_no_request_goes_past_a_ceiling(workspace):
    doubts, said = stressed(workspace, RIGHT, max_steps=1)
    assert (doubts, said) == ((ONE_EXAMPLE,), "Skipped, since the run has reached a ceiling.")
