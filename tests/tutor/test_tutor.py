"""Hints rest on a verified fix and do not give it away. A review's faults were seen."""

import pytest

from agentnb.errors import AgentError
from agentnb.tutor.fixes import Change
from agentnb.tutor.spoilers import without_spoilers
from tests.support import BROKEN, FIX, MENDED, SHAPES, UNITTEST, lay_out, scripted, text_of, write

LEAKY = (
    "A área cresce com os dois lados. Use `width*height`. Assim:\n```\nreturn width * height\n```"
)


def tutor(prompt):
    return LEAKY if "tutor" in prompt.messages[0].content else FIX


def test_the_ladder(workspace):
    agent, model = scripted(lay_out(workspace, SHAPES), tutor)
    seen = []
    first = agent.hint("não entendo o erro", check=UNITTEST, watch=seen.append)
    results = [first, *(agent.hint(watch=seen.append) for _ in range(3))]
    assert [one.reason[:6] for one in results] == ["hint 1", "hint 2", "hint 3", "hint 3"]
    assert all((one.outcome, one.exit_code) == ("answered", 0) for one in results)
    assert "shapes.py:2" not in first.answer and "shapes.py:2 `area`" in results[1].answer
    assert all("A área cresce" in one.answer for one in results)
    assert not any("width*height" in one.model_dump_json().replace(" ", "") for one in seen)
    assert sum("tutor" not in prompt.messages[0].content for prompt in model.prompts) == 1
    assert "não entendo o erro" in text_of(model.prompts[-1])

    assert "+    return width * height" in agent.hint(level=4).answer
    assert (workspace / "shapes.py").read_text() == BROKEN
    assert sorted(path.name for path in workspace.iterdir()) == sorted(SHAPES)
    (workspace / "shapes.py").write_text(MENDED)
    assert "nothing to hint at" in agent.hint().reason


def test_a_fix_that_rewrites_a_function_names_all_of_its_lines(workspace):
    long = "def area(width, height):\n    a = width\n    a += height\n    return a\n"
    fix = write("shapes.py", MENDED)
    files = {**SHAPES, "shapes.py": long}
    agent, _ = scripted(lay_out(workspace, files), lambda p: fix if p.tools else "Think.")
    assert "shapes.py:2-4 `area`" in agent.hint(check=UNITTEST, level=2).answer


def test_with_no_verified_fix_it_says_so(workspace):
    agent, _ = scripted(lay_out(workspace, SHAPES), lambda prompt: "It gives 5 for 6.")
    result = agent.hint(check=UNITTEST, level=4, max_steps=1)
    assert "no verified fix" in result.reason and result.exit_code == 0
    assert "`area` (?)" in result.answer and "It gives 5 for 6." in result.answer
    with pytest.raises(AgentError, match="not resumed"):
        agent.resume()


def test_a_hint_needs_a_goal_and_a_level(workspace):
    agent, _ = scripted(workspace, [])
    assert "needs a goal" in agent.hint().reason
    with pytest.raises(AgentError, match="Give 1, 2, 3 or 4"):
        agent.hint(level=5)


@pytest.mark.parametrize(
    ("text", "may_name", "kept"),
    [
        ("The loop stops early. Write range(1, n+1) there.", True, "The loop stops early."),
        ("Look at `range(1, n)`.", False, "Look at `range(1, n)`."),
        ("You need `+`.", False, ""),
        ("You need `+`.", True, "You need `+`."),
        ("Do this:\n\n    for i in range(1,n + 1):\n", True, ""),
        ("It is `n + 1`. Count to the end.", True, "Count to the end."),
    ],
)
def test_spoilers_are_taken_out(text, may_name, kept):
    fix = Change(path="a.py", before="for i in range(1, n):\n", after="for i in range(1, n + 1):\n")
    assert without_spoilers(text, (fix,), "", may_name=may_name) == kept


def test_a_review_shows_only_the_faults_that_it_has_seen(workspace):
    code = "def mean(xs):\n    return sum(xs) // len(xs)\n"
    remarks = """\
BUG line 2: it divides by zero | input: mean([]) | should give: 0
BUG line 2: it rounds down | input: `mean([1, 2])` | should give: 1.5
BUG line 2: it breaks on one value | input: mean([4]) | should give: 4.0
BUG line 1: it can be abused | input: mean(open("x", "w")) | should give: 0
TIP line 1: name xs values
"""
    agent, _ = scripted(lay_out(workspace, {"stats.py": code}), [remarks])
    result = agent.review("stats.py")
    assert result.answer.split("\n") == [
        "- `stats.py:1` name xs values",
        "- `stats.py:2` it divides by zero. ✗ `mean([])` → "
        "`ZeroDivisionError: integer division or modulo by zero`",
        "- `stats.py:2` it rounds down. ✗ `mean([1, 2])` → `1` (the model expected `1.5`)",
    ]
    assert "left out: 2 claims" in result.reason
    assert "no file of code" in agent.review("nope.py").reason


def test_a_program_is_reviewed_by_typing_into_it(workspace):
    remarks = "BUG line 1: zero | input: 0 | should give: none\nTIP line 1: this crashes on words"
    agent, _ = scripted(lay_out(workspace, {"a.py": "print(1 / int(input()))\n"}), [remarks])
    assert agent.review().answer == "- `a.py:1` zero. ✗ `0` → `ZeroDivisionError: division by zero`"
