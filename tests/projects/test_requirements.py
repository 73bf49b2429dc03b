import pytest

from agentnb import AgentError
from agentnb.projects.requirements import files_to_make, listed_in
from tests.projects.notes import APP, EXPORT, PAGE, SPEC, WHOLE
from tests.support import TINY, fence, lay_out, of_type, scripted, text_of, write


@pytest.mark.parametrize(
    "text",
    [
        "Make it:\n1. add items\n2. list them\n3. quit\n\nUse Python 3. Thanks.",
        "Make it:\r\n1) add items\r\n2) list\r\n   them\r\n3) quit\r\n",
        "Make it so: (1) add items; (2) list them; (3) quit",
        "## Requisitos\nRF01: add items\nRF02: list them\nRF03: quit\n## Entrega\nSexta.",
        "Make it:\n- [ ] add items\n- [ ] list them\n- [ ] quit\n```\n- not this\n- nor this\n```",
        "Files:\n- app.py\n- db.py: the tables\n\nIt must:\n* add items\n* list them\n* quit",
        "**1.** add items\n**2.** list them\n**3.** quit",
    ],
)
def test_a_list_is_read_however_it_is_typed(text):
    assert listed_in(text) == ["add items", "list them", "quit"]


@pytest.mark.parametrize(
    "text", ["It takes 1. That is wrong.", "Use 3.11 or 3.12. Then fix it.", "- one thing"]
)
def test_prose_is_no_list(text):
    assert listed_in(text) == []


def test_only_source_files_that_are_absent_are_to_be_made():
    text = (
        "With Node.js, write server.js and public/index.html. Keep data in notes.json, read "
        "input.txt, and do not create setup.py. Link index.html from `README.md`. See old.py."
    )
    assert files_to_make(text, ["src/old.py"]) == ["server.js", "public/index.html", "README.md"]


def writes(files):
    return [write(path, text) for path, text in files.items()]


def standings(agent):
    return {one.number or one.text: one.standing for one in agent.parts()}


def test_what_is_missing_is_sent_back_and_then_named(workspace):
    files = {"app.py": APP, "templates/index.html": PAGE}
    agent, model = scripted(workspace, [writes(files), "Done.", "It is all done."])
    result = agent.run(SPEC)
    told = model.prompts[-1].messages[-1].content
    assert "3. GET /export" in told and "README.md" in told and "POST /add" not in told
    end = result.events[-1]
    assert result.outcome == "answered"
    assert "2 shown to work, 2 written but unproven, 2 missing" in result.reason
    assert [part.passed for part in end.parts] == [False, False, False, True, True, False]
    assert [name[0] for name in end.unproven] == ["1", "2"]
    assert any("README.md" in doubt for doubt in end.doubts)


def test_a_new_project_is_asked_for_file_by_file_and_then_for_what_it_lacks(workspace):
    replies = [f"{APP}```", f"{PAGE}```", " Notes\n\n```sh\nflask run\n```\n", " GET / -> 200"]
    agent, model = scripted(workspace, [*replies, fence(EXPORT)], profile=TINY)
    result = agent.run(SPEC)
    assert len(model.prompts) == 5 and not any(prompt.tools for prompt in model.prompts)
    assert "list_notes" in text_of(model.prompts[1])
    assert "missing" not in standings(agent).values(), result.reason
    assert (workspace / "README.md").read_text().endswith("flask run\n```\n")


def test_for_prose_the_model_proposes_the_list(workspace):
    plan = " It greets by name.\n2. It says farewell.\nFiles: greet.py\n"
    code = "def greet(name):\n    return name\n\n\ndef farewell():\n    return 'bye'\n```"
    agent, _ = scripted(workspace, [plan, code], profile=TINY)
    agent.run("I would like a small friendly program for my class. " * 5)
    assert standings(agent) == {1: "written", 2: "written", "greet.py": "works"}


def test_the_list_lasts_can_be_edited_and_guards_a_follow_up(workspace, tmp_path):
    store = tmp_path / "store"
    agent, _ = scripted(workspace, [writes(WHOLE), "Done."], store=store)
    agent.run(SPEC)
    agent.edit_parts(drop=1)
    with pytest.raises(AgentError, match="no item 9"):
        agent.edit_parts(drop=9)

    elsewhere = tmp_path / "other" / workspace.name
    titled = f"{APP}TITLE = 1\n"
    replies = [write("app.py", titled), "Done.", write("app.py", titled + EXPORT)]
    later, model = scripted(elsewhere, replies, store=store, state=tmp_path / "other-state")
    later.continue_from()
    later.run("Also give each note a title")
    assert all(text.strip() in text_of(model.prompts[0]) for text in WHOLE.values())
    assert "3. GET /export" in model.prompts[2].messages[-1].content
    assert list(standings(later))[:3] == [2, 3, 4]
    later.undo()
    assert list(standings(later))[:3] == [2, 3, "app.py"]


def test_a_follow_up_may_come_as_a_block_and_leaves_finished_parts_finished(workspace):
    old = "def count():\n    return 0\n\n\ndef grow():\n    return 1\n"
    new = f"{old}\n\ndef reset():\n    return 0\n"
    replies = [write("a.py", old), "Done.", f"Here it is:\n{fence(new)}", "Done."]
    agent, _ = scripted(workspace, replies)
    agent.run("In a.py:\n1. The count starts at zero.\n2. It can grow.")
    agent.run("Also add reset(n), which sets the count to zero")
    assert all(one.strip() in (workspace / "a.py").read_text() for one in new.split("\n\n\n"))
    assert standings(agent) == {1: "written", 2: "written", 3: "written", "a.py": "works"}


LIBRARY = "In text.py:\n1. shout(s) gives capitals\n2. whisper(s) gives small letters\n"
TEST = "from text import *\n\n\ndef test_1_shout():\n    assert shout('a') == 'A'\n"
OTHER = "\n\ndef test_whisper():\n    assert whisper('A') == 'a'\n"
CODE = "def shout(s):\n    return s.upper()\n\n\ndef whisper(s):\n    return s.lower()\n"


@pytest.mark.parametrize(("tests", "outcome"), [(TEST, "answered"), (TEST + OTHER, "verified")])
def test_tests_first_verifies_only_if_each_requirement_has_a_test(workspace, tests, outcome):
    def reply(prompt):
        is_proposal = "write only tests" in text_of(prompt)
        return write("test_text.py", tests) if is_proposal else write("text.py", CODE)

    agent, model = scripted(workspace, reply, mode="ask")
    assert agent.run(LIBRARY, write_tests=True).outcome == "waiting"
    result = agent.resume(approve=True)
    assert result.outcome == outcome, result.reason
    if outcome == "answered":
        assert "untested: 2" in result.reason
        assert any("no test of their own:\n2. whisper" in text_of(one) for one in model.prompts)
        assert any("have no test:\n2." in one.text for one in of_type(result, "notice"))


def test_what_a_rename_left_is_sent_back_and_then_is_a_doubt(workspace):
    files = {"shop.py": "def cost():\n    return 1\n", "page.html": "{{ cost() }}", "a.md": "cost"}
    replies = [write("shop.py", "def price():\n    return 1\n"), "Done.", write("a.md", "price")]
    agent, model = scripted(lay_out(workspace, files), replies)
    result = agent.run("Rename cost to price")
    assert "a.md:1, page.html:1" in model.prompts[2].messages[-1].content
    assert result.events[-1].doubts == ("`cost` became `price`, but is still in page.html:1.",)
