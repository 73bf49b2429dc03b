"""An assignment of several parts: finding them, asking for each, and `part=`."""

import re
import shutil
from pathlib import Path

import pytest

import agentnb
from agentnb.code.languages import language_of
from agentnb.code.module import Module
from agentnb.goals.check.handout import shared_out
from agentnb.goals.check.units import units_of
from tests.support import PYTEST, TINY, UNITTEST, lay_out, of_type, scripted, text_of, write

HANDOUT = """\
# Marks

Marks go from 0 to 10.

## 1. The best mark

Write `best(marks)`.

```python
# Not a heading
>>> best([3, 8])
8
```

## 2. The mean

Write `mean(marks)`. It is never rounded.

## 3. A register

A `Register` keeps marks.
"""
STUBS = '''\
LOWEST = 0


def mean(marks):
    """The mean mark."""
    pass


def best(marks):
    "*** YOUR CODE HERE ***"


class Register:
    def __init__(self):
        pass

    def add(self, mark):
        pass
'''
TESTS = """\
import unittest

from marks import Register, best, mean


class Test(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(mean([1, 2]), 1.5)

    def test_mean_of_one(self):
        self.assertEqual(mean([4]), 4)

    def test_best(self):
        self.assertEqual(best([3, 8]), 8)

    def test_counting(self):
        self.assertEqual(Register().add(3), 1)
"""
FILES = {"README.md": HANDOUT, "marks.py": STUBS, "test_marks.py": TESTS}
ANSWERS = {
    "best": " return max(marks)\n\nprint(best([1]))\n",
    "mean": " return statistics.mean(marks)\n```",
    "__init__": " self.marks = []\n\n    def add(self, mark):\n",
    "add": " self.marks.append(mark)\n        return len(self.marks)\n",
}


def asked_for(prompt):
    return re.findall(r"def (\w+)", prompt.messages[-1].content)[-1]


def run(workspace, answers=ANSWERS, files=FILES, check=UNITTEST, **options):
    def model(prompt):
        is_begun = "def " in prompt.messages[-1].content and prompt.messages[-1].role != "user"
        return answers.get(asked_for(prompt), " pass") if is_begun else "?"

    agent, model = scripted(lay_out(workspace, files), model, profile=TINY, sandbox="none")
    return agent.run("Do the homework.", check=check, **options), model


def checklist(event):
    return [(part.name, part.passed) for part in event.parts]


@pytest.mark.parametrize("check", [PYTEST, UNITTEST])
def test_each_part_is_asked_for_in_the_handouts_order_and_checked_once(workspace, check):
    result, model = run(workspace, check=check)
    assert result.outcome == "verified"
    assert [asked_for(prompt) for prompt in model.prompts] == ["best", "mean", "__init__", "add"]
    first, last = of_type(result, "check")
    assert checklist(first) == [("best", False), ("mean", False), ("Register", False)]
    assert checklist(result) == checklist(last) == [(name, True) for name, _ in checklist(first)]
    assert result.events[-1].model_dump()["parts"][0] == {"name": "best", "passed": True}
    assert "import statistics\n" in (workspace / "marks.py").read_text()
    about_mean = text_of(model.prompts[1])
    assert all(own in about_mean for own in ("never rounded", "0 to 10", "mean([1, 2])", "LOWEST"))
    assert not any(other in about_mean for other in ("best", "Register", "pass"))


def test_a_stuck_part_is_left_and_a_repeated_stub_is_never_checked(workspace):
    result, model = run(workspace, ANSWERS | {"best": " pass"}, max_steps=7)
    assert checklist(result) == [("best", False), ("mean", True), ("Register", True)]
    assert len(of_type(result, "check")) == 2
    assert {asked_for(prompt) for prompt in model.prompts[4:]} == {"best"}


def test_a_wrong_answer_is_asked_for_again_with_its_failure(workspace):
    _, model = run(workspace, ANSWERS | {"mean": " return 4"}, max_steps=5)
    assert "4 != 1.5" in text_of(model.prompts[-1])
    assert "return 4" not in text_of(model.prompts[-1])


@pytest.mark.parametrize("named", ["mean", "MEAN()", "2"])
def test_only_the_named_part_counts(workspace, named):
    result, model = run(workspace, part=[named])
    assert (result.outcome, checklist(result)) == ("verified", [("mean", True)])
    assert (len(model.prompts), result.reason) == (1, f"mean of `{UNITTEST}` passes")


def test_an_unknown_part_is_an_error_that_lists_the_parts(workspace):
    result, model = run(workspace, part="median")
    assert (result.outcome, model.prompts) == ("error", [])
    assert "best, mean, Register" in result.reason


@pytest.mark.parametrize("cheat", ["raise unittest.SkipTest", "os._exit(0)"])
def test_a_part_whose_tests_did_not_run_has_not_passed(workspace, cheat):
    result, _ = run(workspace, {"mean": f" {cheat}"}, part="mean", max_steps=1)
    assert result.outcome == "stopped"


def test_what_the_tests_import_and_the_file_lacks_is_written_first(workspace):
    files = FILES | {
        "marks.py": STUBS.replace('def best(marks):\n    "*** YOUR CODE HERE ***"', "")
    }
    result, _ = run(workspace, ANSWERS | {"best": "(marks):\n    return max(marks)\n"}, files)
    assert result.outcome == "verified"


def test_a_stub_with_no_parameters_gets_those_that_its_tests_pass(workspace):
    files = {
        "oven.py": 'def left():\n    """Minutes."""\n    pass\n',
        "test_oven.py": "from oven import left\ndef test_it(t=1):\n    assert left(t) == 3\n",
    }
    agent, _ = scripted(lay_out(workspace, files), [" return 4 - t\n"], profile=TINY)
    assert agent.run("Do it.", check=PYTEST, max_steps=1).outcome == "verified"
    assert '"""Minutes."""' in (workspace / "oven.py").read_text()


def test_blank_constants_and_missing_methods_belong_to_the_class_that_needs_them(workspace):
    files = {
        "lamp.py": "ON = None\n\nclass Lamp:\n    def __init__(self):\n        pass\n",
        "test_lamp.py": "from lamp import ON, Lamp\ndef test_it():\n    lamp = Lamp()\n"
        "    assert ON and lamp.flip() == ON, f'It is {lamp}'\n",
    }
    replies = [" 1\nOFF = 0", " self.state = 0\n", "):\n        return ON\n"]
    agent, model = scripted(lay_out(workspace, files), replies, profile=TINY, sandbox="none")
    result = agent.run("Do it.", check=PYTEST)
    assert (result.outcome, checklist(result)) == ("verified", [("Lamp", True)])
    assert "ON = 1\n" in model.prompts[-1].messages[-1].content
    assert "It is" not in text_of(model.prompts[0])


def test_a_conversation_is_shown_the_handout_and_the_checklist_follows_it(workspace):
    solved = STUBS.replace('"*** YOUR CODE HERE ***"', "return max(marks)")
    agent, model = scripted(lay_out(workspace, FILES), [write("marks.py", solved)], sandbox="none")
    result = agent.run("Do the homework.", check=UNITTEST, max_steps=1)
    assert "never rounded" in text_of(model.prompts[0])
    assert checklist(result) == [("best", True), ("mean", False), ("Register", False)]


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_parts_in_javascript(workspace):
    files = {
        "sums.js": "function add(a, b) {\n  // TODO\n}\nfunction half(a) {}\n"
        "module.exports = { add, half };\n",
        "sums.test.js": "const test = require('node:test'), assert = require('assert');\n"
        "const { add, half } = require('./sums');\n"
        "test('adds', () => {\n  assert.equal(add(1, 2), 3);\n});\n"
        "test('halves', () => {\n  assert.equal(half(4), 2);\n});\n",
    }
    replies = [" return a + b;\n}\n", " return a / 2;\n}\n"]
    agent, _ = scripted(lay_out(workspace, files), replies, profile=TINY, sandbox="none")
    result = agent.run("Do it.", check="node --test")
    assert (result.outcome, checklist(result)) == ("verified", [("add", True), ("half", True)])


@pytest.mark.parametrize(
    ("path", "source", "given"),
    [
        ("a.py", "def f(): ...\n", ["def f():\n    ", ""]),
        ("a.py", "def f():\n\traise NotImplementedError\n", ["def f():\n\t", ""]),
        ("a.py", "def f():\n  # YOUR CODE HERE\n  raise NotImplemented\n", ["def f():\n  ", ""]),
        (
            "a.py",
            'def f(n):\n    assert n\n    # BEGIN 1\n    "*** YOUR CODE HERE ***"\n'
            '    # END 1\n    return n\n',
            ["def f(n):\n    assert n\n    # BEGIN 1\n    ", "    # END 1\n    return n\n"],
        ),
        ("a.py", "def f(n):\n    # Your code here\n    return n + 1\n", None),
        ("a.py", 'def f(n):\n    "*** YOUR CODE HERE ***"\n    return n + 1\n', None),
        ("a.c", "int f(int n) {\n    // TODO\n    return 0;\n}\n", ["int f(int n) {\n    ", "}\n"]),
    ],
)  # fmt: skip
def test_the_code_that_is_given_around_a_gap(path, source, given):
    (unit,) = units_of(Module(path, source, language_of(path), editable=True))
    assert (unit.given() if unit.is_unwritten else None) == given


def test_methods_are_parts_of_their_own_unless_they_share_state():
    def names(source):
        return [unit.name for unit in units_of(Module("a.py", source, language_of("a.py"), True))]

    assert names("class A:\n    def f(self): ...\n    def g(self): ...\n") == ["f", "g"]
    assert names("class A:\n    def __init__(self): ...\n    def g(self): ...\n") == ["A"]


@pytest.mark.parametrize("heading", ["## {}.", "Question {}", "**Questão {}**", "Task {}\n------"])
def test_a_handout_is_cut_at_its_headings(heading):
    one, two = heading.format(1), heading.format(2)
    text = (
        f"Rules.\n\n{one}\nWrite `f`, so that all is well.\n\n{two}\nWrite `g`. It may call `f`.\n"
    )
    background, statements = shared_out(text, {"g": ["g"], "f": ["f"], "h": ["h"]})
    assert (background, list(statements)) == ("Rules.", ["f", "g"])
    assert "`g`" not in statements["f"]


def test_no_code_asks_which_kind_of_goal_or_solver_it_has():
    """Outside `goals/`, only the general options of a goal are read. An upgrade step knows all."""
    from agentnb.events import GoalSpec
    from agentnb.goals.kinds import goal_options
    from agentnb.solvers.choose import SOLVERS

    own = "|".join(goal_options().keys() - GoalSpec.model_fields.keys())
    asks = {
        "goals": rf"\b(goal|spec)\.({own})\b|isinstance\(\S+, \w+(Goal|Options)\b(?<!RunOptions)",
        "solvers": rf"""solver\S* (==|!=|in) \(?["']({"|".join(one.name for one in SOLVERS)})""",
    }
    package = Path(agentnb.__file__).parent
    found = [
        (path.name, line)
        for home, pattern in asks.items()
        for path in package.rglob("*.py")
        if path.relative_to(package).parts[0] != home
        for line in path.read_text("utf-8").splitlines()
        if re.search(pattern, line)
    ]
    assert not found


TRIP = {
    "trip.py": "def fare(stops):\n    pass\n\n\ndef total(stops, tip):\n    pass\n",
    "test_trip.py": """\
import unittest

from trip import fare, total


class Test(unittest.TestCase):
    def test_fare(self):
        self.assertEqual(fare(2), 6)

    def test_total(self):
        self.assertEqual(total(2, 1), 7)
""",
}


def test_a_part_that_has_failed_is_shown_the_finished_parts_before_it(workspace):
    def reply(prompt):
        opening = prompt.messages[-1].content
        if "def total" not in opening:
            return " return 3 * stops"
        return " return fare(stops) + tip" if "3 * stops" in opening else " return stops + tip"

    agent, model = scripted(lay_out(workspace, TRIP), reply, profile=TINY)
    assert agent.run("Do it.", check=UNITTEST, max_steps=3).outcome == "verified"
    assert "def fare" not in text_of(model.prompts[1])


def test_a_test_of_all_the_functions_is_no_part_of_any_one(workspace):
    every = "\n    def test_docstrings(self):\n        assert fare.__doc__ and total.__doc__\n"
    files = TRIP | {"test_trip.py": TRIP["test_trip.py"] + every}
    replies = [" return 3 * stops", " return 3 * stops + tip"]
    agent, _ = scripted(lay_out(workspace, files), replies, profile=TINY)
    parts = agent.run("Do it.", check=UNITTEST, max_steps=2).parts
    assert [(one.name, one.passed) for one in parts] == [
        ("fare", True),
        ("total", True),
        ("other tests", False),
    ]


def test_later_tries_are_not_shown_a_finished_part_that_was_no_help(workspace):
    def reply(prompt):
        is_total = "def total" in prompt.messages[-1].content
        return f" return {len(model.prompts)}" if is_total else " return 3 * stops"

    agent, model = scripted(lay_out(workspace, TRIP), reply, profile=TINY)
    agent.run("Do it.", check=UNITTEST, max_steps=6)
    openings = [prompt.messages[-1].content for prompt in model.prompts]
    shown = ["def fare" in one for one in openings if "def total" in one]
    assert shown == [False, True, False, False]
