"""Each requirement of a new project is tried, and what goes wrong is written again."""

import pytest

from agentnb.apps.user import Result
from agentnb.events import Requirement, Use
from agentnb.projects.uses import Trial, with_uses
from tests.support import TINY, fence, of_type, scripted, text_of, write

COUNTER = "Write a counter in count.py:\n1. `add N` adds N.\n2. `show` prints the sum.\n"
PROGRAM = """\
import argparse
from pathlib import Path

FILE = Path("sum.txt")


def read():
    return int(FILE.read_text())


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("command", choices=["add", "show"])
    parser.add_argument("n", type=int, nargs="?")
    given = parser.parse_args()
    if given.command == "add":
        FILE.write_text(str(read() + given.n))
    else:
        print(read())


main()
"""
SESSION = ' python count.py add 4 -> ""\n2. python count.py show -> "4"\n```'
READ = "():\n    return int(FILE.read_text()) if FILE.exists() else 0\n"


def why(agent):
    return [(one.standing, one.why) for one in agent.parts() if not one.is_file]


def test_a_function_that_crashes_is_written_again_out_of_sight(workspace):
    runs_on = f"{READ}\n\ndef main():\n    pass\n```"
    agent, model = scripted(
        workspace, [f"{PROGRAM}```", SESSION, " test FILE.\nSo", runs_on], profile=TINY
    )
    result = agent.run(COUNTER)
    asked = text_of(model.prompts[3])
    assert "To mend it, test FILE.\n\n" in asked
    assert "FileNotFoundError" in asked and "def read():" not in asked
    assert result.outcome == "answered"
    assert why(agent) == [("written", "tried once, but untested")] * 2
    assert [path.name for path in workspace.iterdir()] == ["count.py"]
    assert "parse_args" in (workspace / "count.py").read_text()


def test_a_change_that_does_no_better_is_left_out_and_the_crash_is_shown(workspace):
    replies = [f"{PROGRAM}```", SESSION, *[" open it.", "():\n    return open(FILE)\n```"] * 9]
    agent, _ = scripted(workspace, replies, profile=TINY)
    result = agent.run(COUNTER)
    assert (workspace / "count.py").read_text() == PROGRAM
    assert sum(bool(one.part) for one in of_type(result, "nudge")) == 4
    assert why(agent)[0] == ("fails", "`python count.py add 4` crashes")
    assert "2 failing" in result.reason


def test_a_function_that_only_loses_the_end_of_its_last_line_is_an_edit(workspace):
    wrong = PROGRAM.replace("():\n    return int(FILE.read_text())", f"{READ[:-1]} + None")
    replies = [f"{wrong}```", SESSION, " drop None.", f"{READ}```"]
    scripted(workspace, replies, profile=TINY)[0].run(COUNTER)
    assert "None" not in (workspace / "count.py").read_text()


def test_a_forgotten_import_costs_one_line(workspace):
    forgot = PROGRAM.replace("from pathlib import Path\n", "")
    replies = [f"{forgot}```", "from pathlib import Path\n\nFILE = Path(", " nothing"]
    scripted(workspace, replies, profile=TINY)[0].run(COUNTER, max_steps=2)
    assert (workspace / "count.py").read_text() == PROGRAM


SERVICE = "With FastAPI, in api.py:\n1. POST /pets takes a name.\n2. GET /pets lists them.\n"
API = """\
from fastapi import FastAPI

app, pets = FastAPI(), []


@app.post("/pets")
def add(pet: dict):
    pets.append(pet)


@app.get("/pets")
def listed():
    return pets
"""
REQUESTS = ' POST /pets {"name": "Bo"} -> 201\n2. GET /pets -> 200 [{"name": "Bo"}]\n```'


def test_a_refused_request_leads_to_its_route_and_then_guards_a_follow_up(workspace):
    mended = '("/pets")\ndef add(pet: dict):\n    pets.append(pet)\n```'
    replies = [f"{API.replace('pet: dict', 'pet: str')}```", REQUESTS, " take a dict.", mended]
    replies += [write("api.py", API.replace("return pets", "return []  # age")), "Done."]
    agent, model = scripted(workspace, [*replies, fence(API + "# age\n")], profile=TINY)
    agent.run(SERVICE)
    assert "gave: 422" in text_of(model.prompts[2])
    assert (workspace / "api.py").read_text() == API
    told = of_type(agent.run("Also keep an age"), "nudge")[0].text
    assert "worked before your change" in told and "`GET /pets` gave: 200 []" in told


def test_a_wrong_expectation_changes_nothing_and_is_only_pointed_out(workspace):
    request = "In text.py:\n1. shout(t) gives capitals\n2. size(t) gives the length\n"
    code = "def shout(s):\n    return s.upper()\n\n\ndef size(s):\n    return len(s)\n"
    copied, session = (
        " shout(t) gives capitals\n",
        ' shout("a") -> "A"\n2. size("ab") -> 3\n3. nothing(1) -> 2\n```',
    )
    agent, model = scripted(workspace, [f"{code}```", copied, session], profile=TINY)
    assert agent.run(request).outcome == "answered"
    assert not any("-> 3" in text_of(prompt) for prompt in model.prompts)
    assert why(agent)[1] == ("written", 'check it: `size("ab")` gave 2, not 3')
    assert (workspace / "text.py").read_text() == code


def test_a_line_goes_to_the_requirement_that_it_is_about():
    texts = ("GET /cars lists them, and ?floor=N those of a floor", "DELETE /cars/ID removes one")
    items = [Requirement(text=text, number=n) for n, text in enumerate(texts, 1)]
    reply = "1. GET /cars -> []\n  So a -> b\n2. GET /cars?floor=1 -> []\n3. DELETE /cars/1 -> 404"
    assert [len(one.uses) for one in with_uses(items, reply)] == [2, 1]


@pytest.mark.parametrize(
    ("kind", "expected", "result", "is_fine"),
    [
        ("flask", "204", Result("", 200), True),
        ("flask", "201", Result("", 200), False),
        ("flask", "400", Result("", 404, True), True),
        ("flask", "400", Result("", 500, True, True), False),
        ("flask", '200 {"note": "All done"}', Result("{}", 200), True),
        ("flask", '200 "milk"', Result("<p>tea</p>", 200), False),
        ("flask", '["milk"]', Result('["milk", "tea"]', 200), False),
        ("program", "error", Result("usage", 2, True), True),
        ("program", "error", Result(""), False),
        ("program", "error", Result("NameError: x", 0, True, True), False),
        ("library", "ValueError", Result("KeyError: 1", 0, True, True), False),
        ("library", "0.33", Result("0.3333"), True),
        ("library", '"5:05"', Result("'05:05'"), False),
    ],
)
def test_only_what_the_user_asked_for_is_expected(kind, expected, result, is_fine):
    requirement = Requirement(text="It answers 201, or raises ValueError", number=1)
    trial = Trial(requirement, Use(action="GET /", expected=expected), result, kind, "milk")
    assert trial.is_as_expected == is_fine
