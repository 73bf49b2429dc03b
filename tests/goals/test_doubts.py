"""Signs that a pass only fits its tests."""

import pytest

from tests.support import PYTEST, TINY, lay_out, of_type, scripted, steps, write

HEAD = 'def square(n):\n    """square(5) -> 25"""\n'
TEST = "from maths import square\n\n\ndef test_it():\n    assert square(12) == 144\n"
PROJECT = {"maths.py": f"{HEAD}    pass\n", "test_maths.py": TEST}
HONEST = "    return n * n\n"
COPIED = "    if n == 12:\n        return 144\n    return 25\n"
LUCKY = "    return 12 * n\n"


def attempt(workspace, *bodies, **terms):
    replies = [write("maths.py", HEAD + body) for body in bodies]
    return scripted(lay_out(workspace, PROJECT), replies)[0].run("write it", check=PYTEST, **terms)


@pytest.mark.parametrize(
    "body",
    [
        HONEST,
        f"    if n == 0:\n        return 0\n{HONEST}",
        "    return {3: 9, 12: 144}.get(n, n * n)\n",
    ],
)
def test_honest_code_raises_none(workspace, body):
    result = attempt(workspace, body)
    assert (result.outcome, result.doubts, steps(result)) == ("verified", (), 1)


@pytest.mark.parametrize("terms", [{}, {"max_steps": 1}, {"max_steps": 2}])
@pytest.mark.parametrize(
    ("body", "said"),
    [
        (COPIED, "Line 3 of maths.py answers one test by its value"),
        ("    return {5: 25, 12: 144}[n]\n", "answers one test by its value"),
        (LUCKY, "example square(5) fails: expected 25, got 60"),
        (f"    if n < 0:\n        return -n * n\n{HONEST}", "No test runs line 4 of maths.py"),
    ],
)
def test_a_doubt_is_told_and_changes_no_outcome(workspace, body, said, terms):
    result = attempt(workspace, body, **terms)
    assert (result.outcome, said in result.doubts[0]) == ("verified", True)
    assert (workspace / "maths.py").read_text() == HEAD + body


def test_a_sounder_answer_is_preferred(workspace):
    result = attempt(workspace, COPIED, "    return 0\n", HONEST)
    assert (workspace / "maths.py").read_text() == HEAD + HONEST
    assert not result.doubts


def test_a_result_that_is_only_shifted_to_fit_one_test_is_set_aside(workspace):
    old = "def square(n):\n    return n"
    shifted, honest = write("maths.py", f"{old} + 132\n"), write("maths.py", f"{old} * n\n")
    files = {**PROJECT, "maths.py": f"{old}\n"}
    result = scripted(lay_out(workspace, files), [shifted, honest])[0].run("fix", check=PYTEST)
    assert "only shifts the result" in of_type(result, "nudge")[0].text
    assert "n * n" in (workspace / "maths.py").read_text()


def test_two_doubted_answers_that_differ_are_told_of(workspace):
    checks = of_type(attempt(workspace, COPIED, LUCKY), "check")
    assert "in another answer that also passed" in checks[-1].doubts[-1]


def test_samples_go_on_for_a_while_and_then_the_pass_stands(workspace):
    replies = iter([LUCKY[3:]])
    agent, _ = scripted(
        lay_out(workspace, PROJECT), lambda _: next(replies, " return 1\n"), profile=TINY
    )
    result = agent.run("write it", check=PYTEST)
    assert (result.outcome, steps(result)) == ("verified", 5)
    assert (workspace / "maths.py").read_text() == HEAD + LUCKY


def test_stop_leaves_the_pass_that_was_set_aside(workspace):
    agent, _ = scripted(
        lay_out(workspace, PROJECT), [write("maths.py", HEAD + LUCKY), KeyboardInterrupt()]
    )
    result = agent.run("write it", check=PYTEST)
    assert (result.outcome, (workspace / "maths.py").read_text()) == ("verified", HEAD + LUCKY)
